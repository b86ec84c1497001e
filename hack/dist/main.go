// Command dist builds a release from the checkout that it runs in: an archive
// for each platform, an OCI image of the Linux ones, and their checksums. It
// needs the go command and no container engine.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	var r release
	flag.StringVar(&r.version, "version", "dev", "the release's version, and the image's tag")
	flag.StringVar(&r.out, "out", "dist", "the folder to write to")
	flag.Parse()
	if err := r.build(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

type release struct {
	version, out string
	checksums    strings.Builder
}

// binary is inventoryd for one platform.
type binary struct {
	os, arch string
	content  []byte
}

var (
	tagPattern      = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	platformPattern = regexp.MustCompile(`^(linux|darwin)/\w+$`)
)

func (r *release) check(platforms []string) error {
	if !tagPattern.MatchString(r.version) {
		return fmt.Errorf("the version %q cannot be an image's tag: use letters, digits, dots and dashes", r.version)
	}
	if len(platforms) == 0 {
		return errors.New("name at least one platform, such as linux/amd64")
	}
	for _, platform := range platforms {
		if !platformPattern.MatchString(platform) {
			return fmt.Errorf("%q is no platform: write linux/ARCH or darwin/ARCH", platform)
		}
	}
	return nil
}

func (r *release) build(platforms []string) error {
	if err := r.check(platforms); err != nil {
		return err
	}
	extras, err := r.extras()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "inventoryd-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)

	var linux []binary
	for _, platform := range platforms {
		b, err := r.compile(platform, filepath.Join(work, "inventoryd"))
		if err != nil {
			return err
		}
		name := fmt.Sprintf("inventoryd_%s_%s_%s", r.version, b.os, b.arch)
		content, err := gzipped(archive(name, append(b.files(""), extras...)))
		if err != nil {
			return err
		}
		if err := r.publish(name+".tar.gz", content); err != nil {
			return err
		}
		if b.os == "linux" {
			linux = append(linux, b)
		}
	}
	if len(linux) > 0 {
		content, err := r.image(linux, filepath.Join(work, "image"))
		if err != nil {
			return fmt.Errorf("build the image: %w", err)
		}
		if err := r.publish("inventoryd_"+r.version+"_image.oci.tar", content); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), []byte(r.checksums.String()), 0o644)
}

func (r *release) compile(platform, path string) (b binary, err error) {
	b.os, b.arch, _ = strings.Cut(platform, "/")
	cmd := exec.Command("go", "build", "-trimpath", "-o", path,
		"-ldflags=-s -w -X inventoryd.dev/inventoryd/internal/version.Version="+r.version, "./cmd/inventoryd")
	// The image has no C library.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+b.os, "GOARCH="+b.arch)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return b, fmt.Errorf("compile for %s: %w", platform, err)
	}
	b.content, err = os.ReadFile(path)
	return b, err
}

// files has the second name by which kubectl finds its plugin.
func (b binary) files(dir string) []file {
	return []file{{name: dir + "inventoryd", mode: 0o755, content: b.content}, {name: dir + "kubectl-inventoryd", link: "inventoryd"}}
}

func (r *release) publish(name string, content []byte) error {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content), name)
	fmt.Println(filepath.Join(r.out, name))
	return os.WriteFile(filepath.Join(r.out, name), content, 0o644)
}
