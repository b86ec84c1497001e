package socket

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnyLengthOfPathServes(t *testing.T) {
	for _, folder := range []string{"a", strings.Repeat("long", 50)} {
		dir := filepath.Join(t.TempDir(), folder)
		require.NoError(t, os.Mkdir(dir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, Name), nil, 0o666), "a dead daemon's")
		listener, err := Listen(dir)
		require.NoError(t, err)
		info, err := os.Stat(filepath.Join(dir, Name))
		require.NoError(t, err)
		assert.Equal(t, os.ModeSocket|0o600, info.Mode())

		client, err := Dial(context.Background(), dir)
		require.NoError(t, err)
		server, err := listener.Accept()
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(User(server.LocalAddr()), anyone))
		require.NoError(t, client.Close())
		require.NoError(t, server.Close())

		require.NoError(t, listener.Close())
		assert.NoFileExists(t, filepath.Join(dir, Name))
	}
}

// A folder takes a block, which a full disk does not have.
func TestARestartMakesNoFolder(t *testing.T) {
	dir := t.TempDir()
	listen := func() {
		listener, err := Listen(dir)
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
	listen()
	private := filepath.Join(dir, ".socket")
	held, err := os.Open(private) // so that a new one cannot have its inode
	require.NoError(t, err)
	defer held.Close()
	require.NoError(t, os.Chmod(private, 0o770))
	require.NoError(t, os.WriteFile(filepath.Join(private, Name), nil, 0o666), "from a start that was cut short")

	listen()
	before, err := held.Stat()
	require.NoError(t, err)
	after, err := os.Stat(private)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after))
	assert.Equal(t, os.ModeDir|0o700, after.Mode())
}
