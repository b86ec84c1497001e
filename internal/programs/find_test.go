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

func TestEveryProgramIsFoundAndRuns(t *testing.T) {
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
