package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/model"
)

func TestRestoreKeepsTheStoreThatItReplaces(t *testing.T) {
	f, a := newFixture(t), newAuthor(1)
	a.write(f, 300)
	older, backup := contentOf(t, f.Store), f.backup()
	a.write(f, 300)
	newer := contentOf(t, f.Store)

	var previous string
	restore := func(file []byte) {
		f.offline(func() {
			var err error
			_, previous, err = Restore(f.dir, bytes.NewReader(file))
			require.NoError(t, err)
		})
	}
	restore(backup)
	assert.Equal(t, older, contentOf(t, f.Store))
	restore(must(os.ReadFile(previous)))
	assert.Equal(t, newer, contentOf(t, f.Store))
}

func TestAStoreIsRestoredUntilItHasCaughtUp(t *testing.T) {
	f := newFixture(t)
	backup := f.backup()
	assert.False(t, f.Restored())
	f.offline(func() {
		_, _, err := Restore(f.dir, bytes.NewReader(backup))
		require.NoError(t, err)
	})
	f.offline(func() {})
	assert.True(t, f.Restored(), "after a restart")
	f.CaughtUp()
	assert.False(t, f.Restored())
}

func TestRestoreRefusesABadBackupAndChangesNothing(t *testing.T) {
	s := newSpecimen(t)
	dir := folderWith(t, s.file)
	for name, backup := range map[string][]byte{
		"empty": {}, "text": []byte("hello"), "half": s.file[:len(s.file)/2], "changed": bytes.ReplaceAll(s.file, []byte("name-1"), []byte("name-2")),
	} {
		_, _, err := Restore(dir, bytes.NewReader(backup))
		assert.ErrorContains(t, err, "nothing was changed", name)
	}
	assert.True(t, bytes.Equal(s.file, must(os.ReadFile(Path(dir)))))
	assert.Equal(t, []string{Path(dir)}, must(filepath.Glob(Path(dir)+"*")))
}

func TestAnyChangeToABackupIsFound(t *testing.T) {
	f, a := newFixture(t), newAuthor(1)
	a.write(f, 100)
	s := &specimen{file: f.backup(), dir: t.TempDir()}
	for range 200 {
		bit, cut := a.IntN(8*len(s.file)), 1+a.IntN(pageSize)
		require.True(t, s.try(t, fmt.Sprint("bit ", bit), s.flipped(bit)))
		if cut != sha256.Size {
			require.True(t, s.try(t, fmt.Sprint("short by ", cut), s.file[:len(s.file)-cut]))
		}
	}
	s.content = contentOf(t, f.Store)
	assert.False(t, s.try(t, "copied into place", s.file))
	_, err := Verify(Path(s.dir), nil)
	assert.NoError(t, err, "after writes")
}

func TestABackupIsOneMomentOfABusyStore(t *testing.T) {
	f := newFixture(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 100 {
			f.append(created(fmt.Sprint(i)), on(fmt.Sprint(i), model.EventSynced))
		}
	}()
	for busy := true; busy; {
		select {
		case <-done:
			busy = false
		default:
		}
		summary, err := Verify(Path(folderWith(t, f.backup())), nil)
		require.NoError(t, err)
		require.Equal(t, 2*summary.Objects, summary.Events)
	}
}

func TestCompactShrinksTheFileAndKeepsItsContent(t *testing.T) {
	f := newFixture(t)
	newAuthor(1).write(f, 3000)
	f.ticks.Add(3600)
	f.prune(Retention{})
	want := contentOf(t, f.Store)
	f.offline(func() {
		before, after, err := Compact(t.Context(), f.dir, DefaultRetention)
		require.NoError(t, err)
		assert.Less(t, after.Bytes, before.Bytes)
		assert.Equal(t, must(os.Stat(Path(f.dir))).Size(), after.Bytes)
	})
	assert.Equal(t, want, contentOf(t, f.Store))
}

func TestMaintenanceMakesNoStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "typo")
	_, _, compact := Compact(t.Context(), dir, DefaultRetention)
	_, _, rebuild := Rebuild(dir)
	_, verify := Verify(Path(dir), nil)
	for _, err := range []error{compact, rebuild, verify} {
		assert.ErrorIs(t, err, os.ErrNotExist)
	}
	assert.NoDirExists(t, dir)
}

func faultsOf(t *testing.T, dir string) (faults []string) {
	_, err := Verify(Path(dir), func(fault error) { faults = append(faults, fault.Error()) })
	assertPointsToRestore(t, err, "verify")
	return faults
}

func TestVerifyReportsEveryFault(t *testing.T) {
	f := newFixture(t)
	f.append(created("a"), created("b"), created("c"))
	file := bytes.ReplaceAll(bytes.ReplaceAll(f.backup(), []byte("name-of-a"), []byte("name-of-x")), []byte("name-of-c"), []byte("name-of-x"))
	assert.Len(t, faultsOf(t, folderWith(t, file)), 4, "two events and two records")
}

func TestVerifyFindsViewsThatLeftTheLogAndRebuildMendsThem(t *testing.T) {
	f := newFixture(t)
	f.append(phase(model.Active, 1), created("a"), childOf("a", "b"))
	want := contentOf(t, f.Store)
	f.update(func(tx *Tx) {
		r := tx.Record(dev, "a")
		r.Origin = model.Adopted
		key := seqKey(clusterKey(dev), r.First)
		tx.put(objectsBucket, key, seal(key, tagOf(r), r))
		tx.unlink(dev, tx.Record(dev, "b"))
		tx.insert(historyBucket, seqKey(seqKey(nil, r.First), 9), nil)
	})
	f.offline(func() {
		faults := faultsOf(t, f.dir)
		require.Len(t, faults, 3)
		for i, text := range []string{"differs from the log", "the log does not have it", "missing from the view"} {
			assert.Contains(t, faults[i], text)
		}
		_, previous, err := Rebuild(f.dir)
		require.NoError(t, err)
		assert.FileExists(t, previous)
	})
	assert.Equal(t, want, contentOf(t, f.Store))
}

func TestRebuildMendsDamageOnlyIfTheLogIsWhole(t *testing.T) {
	s := newSpecimen(t)
	var mended, refused int
	for _, at := range s.pagesOf(t, "meta", "branch", "leaf", "freelist") {
		dir := folderWith(t, s.with(at, make([]byte, pageSize)))
		if _, _, err := Rebuild(dir); err != nil {
			assertPointsToRestore(t, err, fmt.Sprint("zeros at ", at))
			refused++
			continue
		}
		opened := must(Open(dir, Options{}))
		for i, c := range contentOf(t, opened).Clusters {
			assert.Equal(t, s.content.Clusters[i].Events, c.Events)
			assert.Equal(t, s.content.Clusters[i].Records, c.Records)
		}
		require.NoError(t, opened.Close())
		mended++
	}
	assert.Positive(t, mended)
	assert.Positive(t, refused)
}

// withNextFormat runs fn as the next release would. Its callers do not run in parallel.
func withNextFormat(fn func()) {
	released := migrations.Steps
	defer func() { migrations.Steps = released }()
	migrations.Steps = append(slices.Clone(released), func(*bolt.Tx) error { return nil })
	fn()
}

func TestAnOlderFormatIsMigratedAndANewerOneRefused(t *testing.T) {
	s, current := newSpecimen(t), migrations.Current()
	dir := t.TempDir()
	withNextFormat(func() {
		summary, _, err := Restore(dir, bytes.NewReader(s.file))
		require.NoError(t, err)
		assert.Equal(t, current, summary.Format)
		opened := must(Open(dir, Options{}))
		assert.Equal(t, s.content, contentOf(t, opened))
		require.NoError(t, opened.Close())
	})

	newer := must(os.ReadFile(Path(dir)))
	_, open := Open(dir, Options{})
	_, verify := Verify(Path(dir), nil)
	_, _, restore := Restore(t.TempDir(), bytes.NewReader(newer))
	for _, err := range []error{open, verify, restore} {
		assert.Equal(t, migrations.NewerError{Format: current + 1, Known: current}, err)
	}
	assert.True(t, bytes.Equal(newer, must(os.ReadFile(Path(dir)))))

	_, _, err := Restore(dir, bytes.NewReader(must(os.ReadFile(migrations.BackupPath(Path(dir), current)))))
	require.NoError(t, err)
	opened := must(Open(dir, Options{}))
	defer opened.Close()
	assert.Equal(t, s.content, contentOf(t, opened))
}
