package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// With this variable set, the test binary is the demo.
const asDemo = "INVENTORYD_TEST_DEMO"

// pageURL starts the line that `inventoryd ui` prints.
const pageURL = "http://127.0.0.1:"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	world.Main(m)
}

func TestTheDemoLeavesNothingBehind(t *testing.T) {
	bin := t.TempDir()
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		path, err := programs.Find(t.Context(), name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	for name, interruptAt := range map[string]string{"once its page is closed": pageURL, "after SIGINT": "Its system creates"} {
		t.Run(name, func(t *testing.T) {
			users := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the user's cluster was asked for %s", r.URL) }))
			defer users.Close()
			kubeconfig, err := controlplane.KubeconfigFor(&rest.Config{Host: users.URL})
			require.NoError(t, err)
			home, temp := t.TempDir(), t.TempDir()
			files := []string{filepath.Join(home, ".kube", "config"), filepath.Join(home, ".kube", "named")}
			require.NoError(t, os.Mkdir(filepath.Dir(files[0]), 0o700))
			for _, file := range files {
				require.NoError(t, os.WriteFile(file, kubeconfig, 0o600))
			}

			cmd := exec.CommandContext(t.Context(), os.Args[0], "-ui", world.Binary(t))
			cmd.Env = []string{asDemo + "=1", "HOME=" + home, "KUBECONFIG=" + files[1], "TMPDIR=" + temp, "INVENTORYD_BIN_DIR=" + bin}
			cmd.Stderr = t.Output()
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			var output string
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				output += lines.Text() + "\n"
				if strings.HasPrefix(lines.Text(), pageURL) {
					assert.Contains(t, get(t, lines.Text()), "dev-high")
				}
				if strings.Contains(lines.Text(), interruptAt) {
					assert.NotEmpty(t, processesIn(temp))
					require.NoError(t, cmd.Process.Signal(os.Interrupt))
				}
			}
			if err := cmd.Wait(); interruptAt == pageURL {
				assert.NoError(t, err)
				assert.Regexp(t, "(?m)^there .*ConfigMap/inventoryd-system/dev\n\n== ", output)
			} else {
				assert.EqualError(t, err, "exit status 1")
			}

			assert.Empty(t, processesIn(temp))
			assert.Empty(t, glob(temp+"/*"))
			assert.Equal(t, files, glob(home+"/*/*"))
			for _, file := range files {
				content, _ := os.ReadFile(file)
				assert.Equal(t, kubeconfig, content)
			}
		})
	}
}

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	return paths
}

// processesIn returns the command lines that name a folder.
func processesIn(dir string) (found []string) {
	for _, path := range glob("/proc/[0-9]*/cmdline") {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), dir) {
			found = append(found, string(line))
		}
	}
	return found
}
