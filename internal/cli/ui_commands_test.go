package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPagesCommandsLeadToItsDaemonFromAnyShell(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("config", []byte("current-context: prod"), 0o600))
	t.Setenv("KUBECONFIG", filepath.Join(dir, "config"))
	t.Setenv(namespaceVariable, "tools")
	for given, want := range map[string]string{
		"":                        "--daemon-namespace tools --kubeconfig DIR/config --context prod",
		"--context dev --shard b": "--daemon-namespace tools --shard b --kubeconfig DIR/config --context dev",
		"--data-dir data":         "--data-dir DIR/data",
		"--server https://daemon --token secret --certificate-authority ca.pem": "--server https://daemon --certificate-authority DIR/ca.pem",
	} {
		a := &app{}
		cmd, _, err := a.root().Find([]string{"ui"})
		require.NoError(t, err)
		require.NoError(t, cmd.ParseFlags(strings.Fields(given)))
		assert.Equal(t, strings.ReplaceAll(want, "DIR", dir), strings.Join(a.pageCommands(cmd).DaemonFlags, " "), given)
	}
}

func TestAReportNamesAServerWithoutItsPassword(t *testing.T) {
	assert.Equal(t, "https://host:6443/a@b", withoutUser("https://me:p@ss@host:6443/a@b"))
	assert.Equal(t, "host", withoutUser("me:pass@host"))
}
