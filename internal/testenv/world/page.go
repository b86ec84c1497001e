package world

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
)

// Page runs `inventoryd ui` until the test ends, with env as its whole environment. It returns the first line of its output.
func Page(t testing.TB, env []string, args ...string) string {
	t.Helper()
	read, write, err := os.Pipe()
	require.NoError(t, err)
	defer read.Close()
	cmd := exec.Command(Binary(t), append([]string{"ui"}, args...)...)
	cmd.Env = append([]string{"HOME=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, env...)
	cmd.Stdout, cmd.Stderr = write, t.Output()
	exited, err := controlplane.StartChild(cmd)
	require.NoError(t, err)
	require.NoError(t, write.Close())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(syscall.SIGINT))
		<-exited
		assert.Zero(t, cmd.ProcessState.ExitCode(), "Ctrl-C is how the page is meant to end")
	})
	url, err := bufio.NewReader(read).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(url)
}
