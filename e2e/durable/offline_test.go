package durable

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

type report struct {
	store.Summary
	OK             bool
	Path, Previous string
	Faults         []string
	Before         store.Summary
}

func parse(t *testing.T, text string) (r report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &r), text)
	return r
}

func TestBackupRestoreVerifyAndCompactKeepWhatIsNeeded(t *testing.T) {
	w := world.New(t)
	removed, active := w.Cluster(""), w.Cluster("")
	removed.Install(configMap(), configMap().With(world.KeepMarker))
	removed.AwaitRecorded(w.Create(configMap().With("%s", removed.Marker())))
	removed.Remove()
	stays, churned := active.One(configMap()), active.One(configMap())
	w.Delete(churned)
	world.Until(t, "the delete to be recorded", func() bool { return active.Row("objects", churned).State == string(model.Gone) })
	receipt, leaks := removed.ByUID("receipt"), w.Daemon.Rows("/leaks")
	require.Len(t, receipt, 3)
	require.NotEmpty(t, leaks)

	backup := backUp(w)
	verified := parse(t, world.Run(t, "", "verify", backup, "-o", "json").Stdout)
	assert.True(t, verified.OK)
	assert.Equal(t, active.Status().StoreID, verified.ID)
	for _, command := range [][]string{{"verify"}, {"compact"}, {"restore", backup}, {"serve", "--kubeconfig", w.Kubeconfig}} {
		assertRefused(t, w.Daemon.Run(command...), "lock")
	}

	w.Daemon.Stop()
	require.NoError(t, os.RemoveAll(w.Daemon.Dir))
	piped := world.Run(t, string(read(t, backup)), "restore", "--data-dir", w.Daemon.Dir, "-", "-o", "json")
	assert.Equal(t, report{Summary: verified.Summary, Path: store.Path(w.Daemon.Dir)}, parse(t, piped.Stdout), piped.Stderr)
	assert.FileExists(t, parse(t, succeed(w, "restore", backup, "-o", "json")).Previous)
	assert.Contains(t, succeed(w, "compact"), "Compacted")
	compacted := parse(t, succeed(w, "compact", "--retain", "0s", "-o", "json"))
	assert.Equal(t, verified.Events, compacted.Before.Events)
	assert.Less(t, compacted.Events, verified.Events)
	assert.Less(t, compacted.Bytes, verified.Bytes)
	assert.Contains(t, succeed(w, "compact", "--rebuild"), "Rebuilt")
	assert.Contains(t, succeed(w, "verify"), "is OK")

	w.Daemon.Start()
	assert.Equal(t, receipt, removed.ByUID("receipt"))
	assert.Equal(t, leaks, w.Daemon.Rows("/leaks"))
	assert.Empty(t, active.Row("objects", churned))
	active.Remove()
	w.AwaitGone(stays)
}

func TestOfflineCommandsNameTheirBadInput(t *testing.T) {
	dir := t.TempDir()
	missing, text := filepath.Join(dir, "missing"), filepath.Join(dir, "notes.txt")
	require.NoError(t, os.WriteFile(text, []byte("hello\n"), 0o600))
	for _, tc := range []struct {
		args []string
		want string
	}{
		{[]string{"verify"}, "--data-dir"},
		{[]string{"compact"}, "--data-dir"},
		{[]string{"verify", missing}, missing},
		{[]string{"verify", "--data-dir", missing}, missing},
		{[]string{"verify", text}, "no inventoryd store"},
		{[]string{"verify", text, "-o", "xml"}, "xml"},
		{[]string{"compact", "--data-dir", missing}, missing},
		{[]string{"compact", "--data-dir", missing, "--retain", "-1h"}, "negative"},
		{[]string{"restore", "--data-dir", missing}, "standard input"},
		{[]string{"restore", "--data-dir", missing, missing + ".db"}, missing + ".db"},
		{[]string{"restore", "--data-dir", dir, text}, "nothing was changed"},
		{[]string{"restore", "--data-dir", dir, "-"}, "empty"},
	} {
		assertRefused(t, world.Run(t, "", tc.args...), tc.want)
	}
	assert.NoDirExists(t, missing)
	assert.NoFileExists(t, store.Path(dir))
}

func TestADamagedStoreStopsTheDaemonUntilItIsRestored(t *testing.T) {
	w := world.New(t)
	c := w.Cluster("")
	made := c.Install(configMap(), configMap(), configMap())
	backup := backUp(w)
	w.Daemon.Stop()
	w.Delete(c.Anchor)

	path, page := store.Path(w.Daemon.Dir), os.Getpagesize()
	whole := read(t, path)
	with := func(offset int, b []byte) []byte {
		file := slices.Clone(whole)
		copy(file[offset:], b)
		return file
	}
	for name, file := range map[string][]byte{
		"emptied":          {},
		"cut to a page":    whole[:page],
		"cut in half":      whole[:len(whole)/2],
		"garbage":          bytes.Repeat([]byte("garbage "), len(whole)/8),
		"zeroed":           with(2*page, make([]byte, len(whole))),
		"first meta page":  with(64, []byte{^whole[64]}),
		"second meta page": with(page+64, []byte{^whole[page+64]}),
		"a UID changed":    bytes.ReplaceAll(whole, []byte(made[0].UID()), []byte(c.Anchor.UID())),
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, os.WriteFile(path, file, 0o600))
			for _, command := range [][]string{{"serve", "--kubeconfig", w.Kubeconfig}, {"verify"}, {"compact"}} {
				assertRefused(t, w.Daemon.Run(command...), "inventoryd restore", path)
			}
			out := w.Daemon.Run("verify", "-o", "json")
			faults := parse(t, out.Stdout).Faults
			assert.Equal(t, 1, out.Code)
			assert.NotEmpty(t, faults)
			assert.Equal(t, strings.Join(faults, "\n")+"\n", w.Daemon.Run("verify").Stdout)
			assert.True(t, bytes.Equal(file, read(t, path)), "the file was changed")
		})
	}
	w.AssertAlive(made...)

	succeed(w, "restore", backup)
	w.Daemon.Start()
	c.AwaitPhase(model.Removed)
	w.AwaitGone(made...)
}

func TestDamageStopsARunningDaemon(t *testing.T) {
	w := world.New(t)
	c := w.Cluster("")
	made := c.One(configMap())
	backup, logged := backUp(w), len(w.Daemon.Log())

	require.NoError(t, os.Truncate(store.Path(w.Daemon.Dir), 0))
	w.Delete(c.Anchor)
	world.Until(t, "the daemon to stop", func() bool { return !w.Daemon.Running() })
	lines := strings.Split(strings.TrimSpace(w.Daemon.Log()[logged:]), "\n")
	assert.Regexp(t, "^inventoryd: .*inventoryd restore", lines[len(lines)-1])
	w.AssertAlive(made)

	succeed(w, "restore", backup)
	w.Daemon.Start()
	w.AwaitGone(made)
}
