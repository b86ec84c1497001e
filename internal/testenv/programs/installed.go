package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

var reportedVersion = regexp.MustCompile(`v(\d+\.\d+\.\d+)`)

// installed returns the first fitting copy of p that the user supplies, or "".
// An empty kubernetesVersion accepts any.
func installed(ctx context.Context, p program, kubernetesVersion string) (string, error) {
	if named := os.Getenv(etcdVariable); p.name == "etcd" && named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", fmt.Errorf("%s names no program: %w; correct it or unset it", etcdVariable, err)
		}
		return filepath.Abs(path)
	}

	var dirs []string
	if dir := os.Getenv(binDirVariable); dir != "" {
		// A mistyped folder would otherwise quietly test other programs.
		if _, err := os.ReadDir(dir); err != nil {
			return "", fmt.Errorf("%s names no folder: %w; correct it or unset it", binDirVariable, err)
		}
		abs, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		dirs = append(dirs, abs)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// Like os/exec, never run what merely lies in the working folder.
		if filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}

	for _, dir := range dirs {
		path := filepath.Join(dir, p.name)
		if !executable(path) || isDispatcher(path) {
			continue
		}
		if kubernetesVersion == "" || p.versionArgs == nil || versionOf(ctx, path, p.versionArgs) == kubernetesVersion {
			return path, nil
		}
	}
	return "", ctx.Err()
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// isDispatcher recognises gcloud's kubectl by the kubectl.1.NN files beside it.
// It has no one version: it asks the kubeconfig's server which of those to run,
// and for a newer server falls back on one that may be too old for it.
func isDispatcher(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(target) != "kubectl" {
		return false
	}
	siblings, _ := filepath.Glob(target + ".1.[0-9][0-9]")
	return len(siblings) > 0
}

// versionOf returns "" for a program that does not run or does not say.
func versionOf(ctx context.Context, path string, args []string) string {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	out, err := cmd.Output()
	if m := reportedVersion.FindSubmatch(out); err == nil && m != nil {
		return string(m[1])
	}
	return ""
}
