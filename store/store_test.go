package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

func TestAStoreOutlivesItsProcess(t *testing.T) {
	f := newFixture(t)
	newAuthor(1).write(f, 500)
	before := contentOf(t, f.Store)
	f.verify()
	assert.Equal(t, before, contentOf(t, f.Store))
	assert.NotEqual(t, f.ID(), newFixture(t).ID())

	info, err := os.Stat(Path(f.dir))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestAnOpenStoreIsLocked(t *testing.T) {
	f := newFixture(t)
	for name, try := range map[string]func() error{
		"open":    func() error { _, err := Open(f.dir, Options{}); return err },
		"verify":  func() error { _, err := Verify(Path(f.dir), nil); return err },
		"restore": func() error { _, _, err := Restore(f.dir, nil); return err },
		"compact": func() error { _, _, err := Compact(t.Context(), f.dir, DefaultRetention); return err },
		"rebuild": func() error { _, _, err := Rebuild(f.dir); return err },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := try()
			assert.ErrorIs(t, err, ErrLocked)
			assert.ErrorContains(t, err, "lock")
			assert.ErrorContains(t, err, f.dir)
		})
	}
}

func TestAFolderThatCannotBeMadeIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := Open(filepath.Join(file, "data"), Options{})
	assert.ErrorContains(t, err, file)
	assert.False(t, isDamage(err))
}

func TestAKillDuringTheFirstStartLeavesNoDamage(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(Path(dir)+".new", []byte("half a store"), 0o600))
	s, err := Open(dir, Options{})
	require.NoError(t, err)
	assert.NoError(t, s.Close())
}

func TestWritersShareCommitsAndKeepTheirOrder(t *testing.T) {
	const writers, each = 20, 300
	f := newFixture(t)
	before := f.txID.Load()
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := range each {
				f.Enqueue(func(tx *Tx) error { tx.Append(created(fmt.Sprint(w, "-", i))); return nil }, func(err error) { assert.NoError(t, err) })
			}
		})
		wg.Go(func() { assert.NoError(t, f.Scrub(t.Context())) })
	}
	wg.Wait()
	require.NoError(t, f.Flush(t.Context()))
	assert.Less(t, f.txID.Load()-before, uint64(writers*each/2))

	f.view(func(tx *Tx) {
		assert.Equal(t, uint64(writers*each), tx.Head())
		for w := range writers {
			for i := 1; i < each; i++ {
				require.Less(t, tx.Record(dev, fmt.Sprint(w, "-", i-1)).First, tx.Record(dev, fmt.Sprint(w, "-", i)).First)
			}
		}
	})
}

func TestAJobsErrorIsItsOwn(t *testing.T) {
	f := newFixture(t)
	refusal, results := errors.New("no"), make(chan error, 2)
	f.Enqueue(func(*Tx) error { return refusal }, func(err error) { results <- err })
	f.Enqueue(func(tx *Tx) error { tx.Append(created("a")); return nil }, func(err error) { results <- err })
	assert.Equal(t, []error{refusal, nil}, []error{<-results, <-results})
	assert.NotNil(t, f.record("a"))
	assert.NoError(t, f.Err())
}

func TestCloseCommitsWhatIsQueued(t *testing.T) {
	f := newFixture(t)
	f.Enqueue(func(tx *Tx) error { tx.Append(created("a")); return nil }, func(err error) { assert.NoError(t, err) })
	f.offline(func() {
		assert.ErrorIs(t, f.Flush(t.Context()), ErrClosed)
		assert.ErrorIs(t, f.View(func(*Tx) error { return nil }), ErrClosed)
	})
	assert.NotNil(t, f.record("a"))
}

func TestAnIdleStoreIsNotWritten(t *testing.T) {
	f := newFixture(t)
	f.append(created("a"))
	before, err := os.ReadFile(Path(f.dir))
	require.NoError(t, err)

	require.NoError(t, f.Flush(t.Context()))
	require.NoError(t, f.Scrub(t.Context()))
	f.prune(DefaultRetention)
	f.append(on("unknown", model.EventSynced))
	f.backup()
	f.verify()

	after, err := os.ReadFile(Path(f.dir))
	require.NoError(t, err)
	assert.True(t, slices.Equal(before, after))
}

func TestACallersPanicIsNotDamage(t *testing.T) {
	f := newFixture(t)
	assert.PanicsWithValue(t, "a bug", func() { _ = f.View(func(*Tx) error { panic("a bug") }) })
	assert.NoError(t, f.Err())
	f.append(created("a"))
}

func TestASnapshotDoesNotSeeLaterRecords(t *testing.T) {
	f := newFixture(t)
	f.view(func(tx *Tx) {
		f.append(created("a"))
		assert.Nil(t, tx.Record(dev, "a"))
		assert.Empty(t, tx.Holders("a"))
	})
}

func TestARefusedDeleteIsTheClustersEvent(t *testing.T) {
	f := newFixture(t)
	f.append(created("recorded"), on("recorded", model.EventDeleteRefused), on("anchor", model.EventDeleteRefused))
	c := contentOf(t, f.Store).Clusters[0]
	assert.Len(t, c.Events, 3)
	assert.Equal(t, map[string][]uint64{"recorded": {1}}, c.Histories)
}

func TestNamesOfAnyLengthAreKept(t *testing.T) {
	f, long := newFixture(t), strings.Repeat("x", 100_000)
	f.append(created(long), childOf(long, "child"), model.Event{Type: model.EventCreateIntended, Cluster: dev, Object: configMap(long).Named()})
	f.verify()
	assert.Equal(t, long, f.record(f.record("child").Parent).UID)
}

func TestEventsFoldToAnOutcome(t *testing.T) {
	with := func(t model.EventType, reason model.Reason) model.Event {
		e := on("a", t)
		e.Reason, e.Detail = reason, "why"
		return e
	}
	intended, failed := on("a", model.EventDeleteIntended), with(model.EventDeleteFailed, "")
	deleted, released, back := on("a", model.EventDeleted), on("a", model.EventReleased), on("a", model.EventReappeared)
	stuck := with(model.EventLeaked, model.ReasonStuck)
	for name, tc := range map[string]struct {
		events  []model.Event
		state   model.State
		outcome model.Outcome
	}{
		"deleted after an intent":          {[]model.Event{intended, deleted}, model.Gone, model.OutcomeDeleted},
		"gone by another's hand":           {[]model.Event{deleted}, model.Gone, model.OutcomeGone},
		"gone after a refusal":             {[]model.Event{intended, failed, deleted}, model.Gone, model.OutcomeGone},
		"deleted at the second try":        {[]model.Event{intended, failed, intended, deleted}, model.Gone, model.OutcomeDeleted},
		"kept on purpose":                  {[]model.Event{with(model.EventKept, model.ReasonInUse)}, model.Live, model.OutcomeKept},
		"a leak stays open during a retry": {[]model.Event{stuck, intended}, model.Live, model.OutcomeLeaked},
		"a release closes a leak":          {[]model.Event{stuck, released}, model.Released, model.OutcomeKept},
		"a leak ends with its object":      {[]model.Event{stuck, deleted}, model.Gone, model.OutcomeGone},
		"inherited, it is undecided":       {[]model.Event{stuck, on("a", model.EventInherited)}, model.Live, model.OutcomePending},
		"a claim undoes a release":         {[]model.Event{released, on("a", model.EventClaimed)}, model.Live, model.OutcomePending},
		"a claim revives nothing":          {[]model.Event{deleted, on("a", model.EventClaimed)}, model.Gone, model.OutcomeGone},
		"it reappears as released":         {[]model.Event{released, deleted, back}, model.Released, model.OutcomePending},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.append(append([]model.Event{created("a")}, tc.events...)...)
			assert.Equal(t, tc.state, f.record("a").State)
			assert.Equal(t, tc.outcome, f.record("a").Outcome())
		})
	}
}
