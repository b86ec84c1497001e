package removal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestServeRefusesBadInputInOneLine(t *testing.T) {
	t.Parallel()
	w, dir := world.New(t), t.TempDir()
	write := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	dead, err := controlplane.KubeconfigFor(&rest.Config{Host: "https://" + address, BearerToken: "none"})
	require.NoError(t, err)

	for want, args := range map[string][]string{
		"no kubeconfig":      {"--data-dir", dir},
		"no such file":       {"--data-dir", dir, "--kubeconfig", filepath.Join(dir, "missing")},
		"leads to no server": {"--data-dir", dir, "--kubeconfig", write("empty", nil)},
		"garbage":            {"--data-dir", dir, "--kubeconfig", write("garbage", []byte("a: [\nb"))},
		"connection refused": {"--data-dir", dir, "--kubeconfig", write("dead", dead)},
		"data folder":        {"--data-dir", filepath.Join(write("file", nil), "data"), "--kubeconfig", w.Kubeconfig},
		"inventoryd.lock":    {"--data-dir", w.Daemon.Dir, "--kubeconfig", w.Kubeconfig},
		"--data-dir":         {"--kubeconfig", w.Kubeconfig},
		"unknown preset":     {"--data-dir", dir, "--kubeconfig", w.Kubeconfig, "--discover", "vclutser"},
	} {
		out := world.Run(t, "", append([]string{"serve"}, args...)...)
		assert.NotZero(t, out.Code, want)
		assert.Contains(t, out.Stderr, want)
		assert.Equal(t, 1, strings.Count(out.Stderr, "\n"), out.Stderr)
	}
}
