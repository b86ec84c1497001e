package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This test uses the real sources.
func TestProgramsAreFoundAndRun(t *testing.T) {
	for name, args := range map[string][]string{
		"etcd":                    {"--version"},
		"kube-apiserver":          {"--version"},
		"kube-controller-manager": {"--version"},
		"kubectl":                 {"version", "--client"},
		"helm":                    {"version"},
		"prometheus":              {"--version"},
		"promtool":                {"--version"},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := Find(t.Context(), name)
			require.NoError(t, err)
			assert.True(t, filepath.IsAbs(path), path)
			cmd := exec.CommandContext(t.Context(), path, args...)
			cmd.Env = append(cmd.Environ(), "KUBECONFIG="+os.DevNull, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
			t.Logf("%s: %s", path, out)
		})
	}
}

// script writes a program into dir, and returns its path.
func script(t *testing.T, dir, name, body string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
	return path
}

func (s *site) assertPath(t *testing.T, name, want string) {
	t.Helper()
	got, err := s.finder.find(t.Context(), name)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestEtcdVariableBeatsTheFolderWhichBeatsPath(t *testing.T) {
	s := newSite(t)
	onPath, given := t.TempDir(), t.TempDir()
	t.Setenv("PATH", onPath)
	t.Setenv(binDirVariable, given)
	s.assertPath(t, "etcd", script(t, onPath, "etcd", ""))
	s.assertPath(t, "etcd", script(t, given, "etcd", ""))

	named := script(t, t.TempDir(), "etcd-next", "")
	t.Setenv(etcdVariable, named)
	s.assertPath(t, "etcd", named)
	s.assertPath(t, "helm", script(t, onPath, "helm", ""))
	assert.Zero(t, s.requests.Load())
}

func TestUnfitCopiesArePassedOver(t *testing.T) {
	const fit = "echo Client Version: v1.29.4"
	for name, prepare := range map[string]func(t *testing.T, dir string) (pathEntry string){
		"another version": func(t *testing.T, dir string) string {
			script(t, dir, "kubectl", "echo Client Version: v1.29.40")
			return dir
		},
		"one that fails": func(t *testing.T, dir string) string {
			script(t, dir, "kubectl", fit+"; exit 1")
			return dir
		},
		"one that is not executable": func(t *testing.T, dir string) string {
			require.NoError(t, os.Chmod(script(t, dir, "kubectl", fit), 0o644))
			return dir
		},
		"a link to gcloud's dispatcher": func(t *testing.T, dir string) string {
			sdk := t.TempDir()
			script(t, sdk, "kubectl.1.30", "")
			require.NoError(t, os.Symlink(script(t, sdk, "kubectl", fit), filepath.Join(dir, "kubectl")))
			return dir
		},
		"one in the working folder": func(t *testing.T, dir string) string {
			script(t, dir, "kubectl", fit)
			t.Chdir(dir)
			return "."
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			later := t.TempDir()
			t.Setenv("PATH", prepare(t, t.TempDir())+string(os.PathListSeparator)+later)
			t.Setenv(versionVariable, "1.29.4")
			s.assertPath(t, "kubectl", script(t, later, "kubectl", fit))
		})
	}
}

func TestBadInputIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for variable, value := range map[string]string{binDirVariable: missing, etcdVariable: missing, versionVariable: "1.34"} {
		t.Run(variable, func(t *testing.T) {
			s := newSite(t)
			t.Setenv(variable, value)
			_, err := s.finder.find(t.Context(), "etcd")
			assert.ErrorContains(t, err, variable+" ")
			assert.ErrorContains(t, err, value)
			assert.Zero(t, s.requests.Load())
		})
	}
	t.Run("an unknown program", func(t *testing.T) {
		_, err := newSite(t).finder.find(t.Context(), "kubelet")
		assert.ErrorContains(t, err, `"kubelet"`)
	})
}

func TestMicromambaComesBeforeReleases(t *testing.T) {
	s := newSite(t)
	tools := t.TempDir()
	t.Setenv("PATH", tools)

	script(t, tools, "micromamba", "echo nothing provides it; exit 1")
	_, err := s.finder.find(t.Context(), "kube-apiserver")
	require.ErrorContains(t, err, "nothing provides it")
	require.ErrorContains(t, err, "404", "both sources are accounted for")
	s.requests.Store(0)

	// The programs it installs hold the arguments it was given.
	script(t, tools, "micromamba", `PATH=/usr/bin:/bin
mkdir -p "$5/bin" && cd "$5/bin" && echo "$@" | tee kube-apiserver >kube-controller-manager && chmod +x *`)
	found, err := s.finder.find(t.Context(), "kube-apiserver")
	require.NoError(t, err)
	args, err := os.ReadFile(found)
	require.NoError(t, err)
	assert.Contains(t, string(args), "--override-channels -c conda-forge kubernetes-server="+defaultKubernetesVersion)

	t.Setenv("PATH", "")
	s.assertPath(t, "kube-controller-manager", filepath.Join(filepath.Dir(found), "kube-controller-manager"))
	assert.Zero(t, s.requests.Load())
}

func TestReleasesSupplyWhatCondaForgeLacks(t *testing.T) {
	s := newSite(t)
	tools := t.TempDir()
	t.Setenv("PATH", tools)
	script(t, tools, "micromamba", `: >"$0.ran"; exit 1`)
	ran := filepath.Join(tools, "micromamba.ran")

	s.publishListed(prometheusPath, prometheusBase+"/sha256sums.txt", tarballOf(t, "p/prometheus", "p/promtool"))
	s.assertFinds(t, "promtool", "p/promtool")
	assert.NoFileExists(t, ran)

	s.publishBare(kubectlPath, "released")
	s.assertFinds(t, "kubectl", "released")
	assert.FileExists(t, ran)
}

func TestAptSuppliesPromtoolWithListsOfItsOwnIfNeeded(t *testing.T) {
	s := newSite(t)
	tools := t.TempDir()
	t.Setenv("PATH", tools)
	script(t, tools, "apt-get", `case "$*" in
*Dir::State::Lists*update) : >lists/fresh ;;
*Dir::State::Lists*"download prometheus") [ -e lists/fresh ] && echo packaged >prometheus_1.deb ;;
*) exit 100 ;;
esac`)
	script(t, tools, "dpkg-deb", `PATH=/usr/bin:/bin
mkdir -p "$3/usr/bin" && install "$2" "$3/usr/bin/promtool"`)
	s.assertFinds(t, "promtool", "packaged\n")
	assert.ElementsMatch(t, []string{"promtool", ".complete"}, s.cached(t))
	assert.Zero(t, s.requests.Load())
}
