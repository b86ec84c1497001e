package install

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	// Neither the make or git hook that runs the tests, nor the user's git settings, may reach in.
	cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") || slices.Contains([]string{"MAKEFLAGS", "VERSION", "DESTDIR", "BINDIR"}, strings.Split(variable, "=")[0])
	})
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	return succeed(t, cmd)
}

// worksAlone runs the binary in bin from an empty folder, with nothing in its environment.
func worksAlone(t *testing.T, bin, version string) {
	binary, s := filepath.Join(bin, "inventoryd"), sharedSite(t)
	assert.Contains(t, run(t, bin, binary, "version"), "inventoryd "+version+",")

	// A socket's path is limited, and t.TempDir's has the test's name in it.
	dir, err := os.MkdirTemp("", "inv-")
	require.NoError(t, err)
	address := freeAddress(t)
	daemon := exec.Command(binary, "serve", "--kubeconfig", s.Kubeconfig, "--data-dir=data", "--namespace", s.namespace, "--shard", s.shard, "--metrics-listen", address)
	daemon.Dir, daemon.Env, daemon.Stderr = dir, []string{}, t.Output()
	exited, err := controlplane.StartChild(daemon)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		<-exited
		assert.NoError(t, os.RemoveAll(dir))
	})
	awaitProbe(t, address, "/readyz", http.StatusOK)
	s.Daemon = world.NewDaemon(t, s.Kubeconfig)
	s.Daemon.Dir = filepath.Join(dir, "data")
	c := s.cluster("")
	doesItsJob(c, "default", world.PriorityClass(world.Name(), 1))

	plugin := tool(t, "kubectl", s.Kubeconfig, "inventoryd", "receipt", c.Name, "-n", s.namespace, "--data-dir", s.Daemon.Dir)
	plugin.Dir, plugin.Env = dir, append(plugin.Env, "PATH="+bin)
	assert.Contains(t, succeed(t, plugin), "adopted")
}

// These two compile, and so run alone.

func TestInstallFromTheArchive(t *testing.T) {
	out, name := t.TempDir(), fmt.Sprintf("inventoryd_v9.8.7_%s_%s", runtime.GOOS, runtime.GOARCH)
	run(t, checkout, "make", "dist", "VERSION=v9.8.7", "DIST="+out, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	files := []string{name + ".tar.gz"}
	if runtime.GOOS == "linux" {
		files = append(files, "inventoryd_v9.8.7_image.oci.tar")
	}
	sums, err := os.ReadFile(filepath.Join(out, "SHA256SUMS"))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(out, file))
		require.NoError(t, err)
		assert.Contains(t, string(sums), fmt.Sprintf("%x  %s\n", sha256.Sum256(content), file))
	}

	run(t, out, "tar", "-xzf", files[0])
	unpacked := filepath.Join(out, name)
	const image = `image: "inventoryd:v9.8.7"`
	assert.Contains(t, succeed(t, tool(t, "helm", os.DevNull, "template", filepath.Join(unpacked, "deploy/chart"))), image)
	manifest, err := os.ReadFile(filepath.Join(unpacked, "deploy/install.yaml"))
	require.NoError(t, err)
	assert.Contains(t, string(manifest), image)
	worksAlone(t, unpacked, "v9.8.7")
}

func TestInstallFromAGitURL(t *testing.T) {
	// A repository of the files as they are now, committed or not.
	work := t.TempDir()
	origin, clone := filepath.Join(work, "origin.git"), filepath.Join(work, "clone")
	run(t, work, "git", "init", "--bare", origin)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Test"}, {"tag", "v9.8.6"}} {
		run(t, checkout, "git", append([]string{"--git-dir=" + origin, "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	run(t, work, "git", "clone", "file://"+origin, clone)
	run(t, clone, "make", "install", "PREFIX="+work)
	require.NoError(t, os.RemoveAll(clone))
	worksAlone(t, filepath.Join(work, "bin"), "v9.8.6")
}
