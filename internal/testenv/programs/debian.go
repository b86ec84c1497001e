package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// debianPackage names a package that has a program in /usr/bin. It is unpacked
// and not installed, which would take root and might start a server.
type debianPackage string

func (d debianPackage) install(ctx context.Context, aptGet, name, dir string) error {
	work := filepath.Join(dir, "work")
	for _, folder := range []string{filepath.Join(dir, "bin"), filepath.Join(work, "lists", "partial")} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	defer os.RemoveAll(work)

	apt := func(args ...string) error {
		cmd := exec.CommandContext(ctx, aptGet, append([]string{"-qq"}, args...)...)
		cmd.Dir = work
		return run(cmd)
	}
	if apt("download", string(d)) != nil {
		// The system's lists are missing or stale. Lists of our own need no root.
		lists, cache := "-oDir::State::Lists="+filepath.Join(work, "lists"), "-oDir::Cache="+work
		// One broken source fails the update, and need not be the one with the package.
		updateErr := apt(lists, cache, "update")
		if err := apt(lists, cache, "download", string(d)); err != nil {
			return errors.Join(fmt.Errorf("apt-get could not download %s: %w", d, err), updateErr)
		}
	}
	packages, _ := filepath.Glob(filepath.Join(work, "*.deb"))
	if len(packages) != 1 {
		return fmt.Errorf("apt-get downloaded %d files for %s", len(packages), d)
	}
	root := filepath.Join(work, "root")
	if err := run(exec.CommandContext(ctx, "dpkg-deb", "-x", packages[0], root)); err != nil {
		return fmt.Errorf("unpack %s: %w", d, err)
	}
	return os.Rename(filepath.Join(root, "usr", "bin", name), entry(dir).path(name))
}
