// Package programs finds the outside programs that the tests and the demo run.
// It reads the environment and PATH, writes only to the user's cache folder
// (and micromamba to its own), and uses the network only to fill that cache.
package programs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

const (
	binDirVariable  = "INVENTORYD_BIN_DIR"
	etcdVariable    = "ETCD"
	versionVariable = "KUBERNETES_VERSION"
)

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// Find returns the absolute path of etcd, kube-apiserver,
// kube-controller-manager, kubectl, helm, prometheus or promtool.
//
// It looks at ETCD (for etcd), in the folder INVENTORYD_BIN_DIR, on PATH and in
// the cache. What is in none of them it installs in the cache: through
// micromamba if that is on PATH and conda-forge has the program, through
// apt-get for promtool, which conda-forge lacks, and else from the makers'
// releases. When KUBERNETES_VERSION is set, Kubernetes programs of other
// versions are passed over. Any number of processes may call Find at once.
func Find(ctx context.Context, name string) (string, error) {
	f := finder{goos: runtime.GOOS, goarch: runtime.GOARCH, client: http.DefaultClient, hosts: makers}
	return f.find(ctx, name)
}

// finder holds what tests replace and the environment does not set.
type finder struct {
	goos, goarch string
	client       *http.Client
	hosts        hosts
}

func (f finder) find(ctx context.Context, name string) (string, error) {
	wanted := strings.TrimPrefix(os.Getenv(versionVariable), "v")
	version := defaultKubernetesVersion
	if wanted != "" {
		if !versionPattern.MatchString(wanted) {
			return "", fmt.Errorf("%s is %q; give a full version, such as %s", versionVariable, wanted, version)
		}
		version = wanted
	}
	p, err := f.describe(name, version)
	if err != nil {
		return "", err
	}
	if path, err := installed(ctx, p, wanted); path != "" || err != nil {
		return path, err
	}
	path, err := f.cached(ctx, p)
	if err != nil {
		return "", fmt.Errorf("get %s: %w; put it on PATH, or in a folder named by %s", name, err, binDirVariable)
	}
	return path, nil
}

// cached returns the cache's copy of p, installing it if there is none.
func (f finder) cached(ctx context.Context, p program) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root = filepath.Join(root, "inventoryd", "programs", f.goos+"-"+f.goarch)
	manager, packaged := "micromamba", entry(filepath.Join(root, "conda", p.conda.name+"-"+p.conda.version))
	install := func(tool, dir string) error { return p.conda.install(ctx, tool, dir) }
	if p.debian != "" {
		manager, packaged = "apt-get", entry(filepath.Join(root, "debian", p.name))
		install = func(tool, dir string) error { return p.debian.install(ctx, tool, p.name, dir) }
	}
	released := entry(filepath.Join(root, "release", p.release.id))
	for _, e := range []entry{packaged, released} {
		if e.has(p.name) {
			return e.path(p.name), nil
		}
	}

	tool, managerErr := exec.LookPath(manager)
	if managerErr != nil {
		managerErr = errors.New(manager + ", which can install it, is not on PATH")
	} else {
		var path string
		path, managerErr = packaged.fill(ctx, p.name, func(dir string) error { return install(tool, dir) })
		if managerErr == nil || ctx.Err() != nil {
			return path, managerErr
		}
	}
	// Packages exist for only some versions, and not for every platform.
	if p.release.unavailable != "" {
		return "", fmt.Errorf("%s, and %w", p.release.unavailable, managerErr)
	}
	path, err := released.fill(ctx, p.name, func(dir string) error { return p.release.install(ctx, f.client, dir) })
	if err != nil {
		return "", fmt.Errorf("%w, and %w", err, managerErr)
	}
	return path, nil
}
