// Package api_test drives the REST API and the client commands through the built binary.
package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestMain(m *testing.M) { world.Main(m) }

func parallel(t *testing.T) *world.World {
	t.Helper()
	t.Parallel()
	return world.New(t)
}

func keyOf(c *world.Cluster) model.Key {
	return model.Key{Namespace: c.Tracked.GetNamespace(), Name: c.Name}
}

// unanchored returns a cluster that only `remove` removes.
func unanchored(w *world.World, removal string) *world.Cluster {
	w.T.Helper()
	c := w.Track(world.TrackedCluster(world.Home, world.Name()).With("spec: {anchors: null, removal: {%s}}", removal))
	c.AwaitReady()
	return c
}

// copied returns an object that carries the marker, and that a stranger made.
func copied(c *world.Cluster, o *world.Object) *world.Object {
	c.T.Helper()
	made := c.Create(o.With("%s", c.Marker()))
	c.AwaitRecorded(made)
	return made
}

func recordOf(o *world.Object) wire.Record {
	return wire.Record{UID: o.UID(), APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func get[T any](w *world.World, path string) (reply T) {
	w.T.Helper()
	status, text := w.Daemon.Call(http.MethodGet, path, nil, &reply)
	require.Equal(w.T, http.StatusOK, status, "GET %s: %s", path, text)
	return reply
}

func names(w *world.World, path string) (names []string) {
	w.T.Helper()
	for _, row := range w.Daemon.Rows(path) {
		names = append(names, row.Name)
	}
	return names
}

// ok returns the output of a command that has to succeed.
func ok(t testing.TB, out world.Output) string {
	t.Helper()
	require.Zero(t, out.Code, "%s%s", out.Stdout, out.Stderr)
	return out.Stdout
}

func parsed[T any](t testing.TB, out world.Output) (reply T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(ok(t, out)), &reply), out.Stdout)
	return reply
}

// fails checks that a command ended with a code, and one line that names the cause.
func fails(t testing.TB, code int, cause string, out world.Output) {
	t.Helper()
	assert.Equal(t, code, out.Code, out.Stderr)
	assert.Contains(t, out.Stderr, cause)
	assert.Equal(t, 1, strings.Count(out.Stderr, "\n"), out.Stderr)
}

// squeezed has single spaces between a table's cells.
func squeezed(table string) (lines []string) {
	for line := range strings.Lines(table) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}
