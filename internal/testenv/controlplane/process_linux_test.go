package controlplane

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChildHasItsOwnGroupAndDiesWithItsParent(t *testing.T) {
	// The test runs itself again, as the parent to be killed.
	const logVariable = "INVENTORYD_TEST_CHILD_LOG"
	if log := os.Getenv(logVariable); log != "" {
		child, err := spawn(command{path: "sleep", args: []string{"120"}}, log)
		require.NoError(t, err)
		fmt.Println(child.cmd.Process.Pid)
		_, err = io.Copy(io.Discard, os.Stdin)
		require.NoError(t, err)
		return
	}

	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), logVariable+"="+filepath.Join(t.TempDir(), "log"))
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	out, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	var pid int
	_, err = fmt.Fscan(out, &pid)
	require.NoError(t, err)

	group, err := syscall.Getpgid(pid)
	require.NoError(t, err)
	assert.Equal(t, pid, group)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.Eventually(t, func() bool {
		// In a container, nothing may be there to reap it.
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || strings.Contains(string(stat), ") Z ")
	}, 30*time.Second, pollInterval)
}
