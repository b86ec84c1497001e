// Package durable tests, through the binary, that the inventory survives what
// happens to its file and keeps no secrets.
package durable

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestMain(m *testing.M) { world.Main(m) }

// succeed runs a command against the daemon's folder, and returns what it printed.
func succeed(w *world.World, args ...string) string {
	w.T.Helper()
	out := w.Daemon.Run(args...)
	require.Zero(w.T, out.Code, "%v: %s", args, out.Stderr)
	return out.Stdout
}

// assertRefused checks that a command failed with one line, which has these words.
func assertRefused(t *testing.T, out world.Output, words ...string) {
	t.Helper()
	assert.NotZero(t, out.Code, out.Stderr)
	assert.Equal(t, 1, strings.Count(out.Stderr, "\n"), out.Stderr)
	for _, word := range words {
		assert.Contains(t, out.Stderr, word)
	}
}

// backUp returns the path of a new backup.
func backUp(w *world.World) string {
	w.T.Helper()
	path := filepath.Join(w.T.TempDir(), "backup.db")
	succeed(w, "backup", path)
	return path
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func configMap() *world.Object { return world.ConfigMap("default", world.Name()) }

func get(w *world.World, path string) string {
	w.T.Helper()
	status, text := w.Daemon.Call(http.MethodGet, path, nil, nil)
	require.Equal(w.T, http.StatusOK, status, "%s: %s", path, text)
	return text
}
