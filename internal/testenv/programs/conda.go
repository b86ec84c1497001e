package programs

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
)

// condaPackage is a package of conda-forge.
type condaPackage struct{ name, version string }

func (c condaPackage) install(ctx context.Context, micromamba, dir string) error {
	spec := c.name + "=" + c.version
	// Without --override-channels, one in the user's settings could supply it.
	cmd := exec.CommandContext(ctx, micromamba, "create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge", spec)
	if err := run(cmd); err != nil {
		return fmt.Errorf("micromamba could not install %s: %w", spec, err)
	}
	return nil
}

// run puts what a failed command printed into its error.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}
