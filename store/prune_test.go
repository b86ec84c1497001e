package store

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// needed is what plans, receipts and leaks rest on.
type needed struct {
	Clusters  []model.Cluster
	Remaining []*model.Record
	Parents   []*model.Record
	Receipts  []*model.Record
}

func (f *fixture) needed() (n needed) {
	f.view(func(tx *Tx) {
		for c := range tx.Clusters("", model.Key{}) {
			c.LastWrite, c.StaySeq = 0, 0
			if c.StateSeq != 0 {
				n.Clusters = append(n.Clusters, *c)
			}
			for r := range tx.Records(c.Key, Filter{Remaining: true}) {
				n.Remaining = append(n.Remaining, r)
				for depth := 0; r != nil && depth < 10; depth++ {
					r = tx.Record(c.Key, r.Parent)
					n.Parents = append(n.Parents, r)
				}
			}
			for _, removal := range c.Removals {
				for r := range tx.Records(c.Key, Receipt(removal)) {
					if late := removal.EndedAt != 0 && r.FirstSeen > removal.EndedAt; !late || r.Outcome() != model.OutcomeGone {
						n.Receipts = append(n.Receipts, r)
					}
				}
			}
		}
	})
	return n
}

func TestViewsEqualAReplayAfterAnyHistory(t *testing.T) {
	t.Parallel()
	dropped := 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, a := newFixture(t), newAuthor(seed)
			for range 12 {
				a.write(f, 1+a.IntN(150))
				before := f.needed()
				keep := Retention{Age: time.Duration(a.IntN(600)) * time.Second, Events: a.Uint64N(200)}
				var err error
				switch a.IntN(8) {
				case 0:
					f.offline(func() { _, _, err = Compact(t.Context(), f.dir, keep) })
				case 1:
					f.offline(func() { _, _, err = Rebuild(f.dir) })
				case 2:
					backup := f.backup()
					f.offline(func() { _, _, err = Restore(f.dir, bytes.NewReader(backup)) })
				default:
					dropped += f.prune(keep)
				}
				require.NoError(t, err)
				require.Equal(t, before, f.needed())
			}
			all := contentOf(t, f.Store)
			summary := f.verify()
			require.Equal(t, all, contentOf(t, f.Store), "the index is as it is after a start")
			events, records := 0, 0
			for _, c := range all.Clusters {
				events, records = events+len(c.Events), records+len(c.Records)
			}
			assert.Equal(t, []int{events, records}, []int{summary.Events, summary.Objects})
		})
	}
	assert.Positive(t, dropped)
}

func TestPruningKeepsAllWithinTheRetention(t *testing.T) {
	f := newFixture(t)
	for i := range 50 {
		f.append(created(fmt.Sprint(i)), on(fmt.Sprint(i), model.EventDeleted))
	}
	assert.Zero(t, f.prune(DefaultRetention))
	assert.Equal(t, 20, f.prune(Retention{Age: time.Hour, Events: 80}))
	assert.Equal(t, 40, f.prune(Retention{Age: 42 * time.Second, Events: 80}))
	assert.Nil(t, f.record("29"))
	assert.NotNil(t, f.record("30"))
}

func TestAParentIsForgottenWithItsLastChild(t *testing.T) {
	moved := childOf("other", "child")
	moved.Type = model.EventRelinked
	for name, end := range map[string]model.Event{"deleted": on("child", model.EventDeleted), "relinked": moved} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.append(created("other"), created("root"), childOf("root", "parent"), childOf("parent", "child"), on("root", model.EventDeleted), on("parent", model.EventDeleted))
			assert.Zero(t, f.prune(Retention{}))
			f.append(end)
			f.prune(Retention{})
			assert.Nil(t, f.record("parent"))
			assert.Nil(t, f.record("root"))
			f.verify()
		})
	}
}

func TestAFreshIntentSurvivesAnyRetention(t *testing.T) {
	f := newFixture(t)
	name := configMap("copy").Named()
	f.append(model.Event{Type: model.EventCreateIntended, Cluster: dev, Object: name, Token: "t"})
	f.prune(Retention{})
	f.view(func(tx *Tx) { assert.NotNil(t, tx.CreateIntent(dev, name)) })
	f.ticks.Add(int64(intentLife / time.Second))
	f.prune(Retention{})
	f.view(func(tx *Tx) { assert.Nil(t, tx.CreateIntent(dev, name)) })
	f.verify()
}

func TestGrowthIsBoundedUnderChurn(t *testing.T) {
	t.Parallel()
	comeAndGo := func(uid string) []model.Event {
		return []model.Event{created(uid), childOf(uid, uid+"-child"), on(uid, model.EventSynced), on(uid, model.EventDeleted), on(uid+"-child", model.EventDeleted)}
	}
	removed := phase(model.Removed, 1)
	removed.ClusterState.EndedAt = model.At(epoch)
	for name, tc := range map[string]struct {
		start []model.Event
		churn func(uid string) []model.Event
	}{
		"objects come and go":       {nil, comeAndGo},
		"after a cancelled removal": {[]model.Event{phase(model.Blocked, 1), phase(model.Active, 1)}, comeAndGo},
		"after a removal":           {[]model.Event{removed}, comeAndGo},
		"news comes after an object's end": {nil, func(uid string) []model.Event {
			return []model.Event{created(uid), on(uid, model.EventDeleted), on(uid, model.EventDeleteAccepted)}
		}},
		"an object is written and its marker flaps": {nil, func(string) []model.Event {
			return []model.Event{on("a", model.EventSynced), on("a", model.EventReleased), on("a", model.EventAdopted)}
		}},
		"a removal is refused again and again": {nil, func(string) []model.Event {
			failed := on("a", model.EventDeleteFailed)
			failed.Detail = "denied"
			return []model.Event{phase(model.Collecting, 1), on("a", model.EventDeleteIntended), failed, phase(model.Blocked, 1)}
		}},
		"removals are asked for and cancelled": {nil, func(string) []model.Event {
			return []model.Event{on("anchor", model.EventDeleteRefused), phase(model.Scheduled, 1), phase(model.Active, 1)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, keep := newFixture(t), Retention{Age: DefaultRetention.Age, Events: 500}
			f.append(append([]model.Event{phase(model.Active, 1), created("a")}, tc.start...)...)
			var sizes []int64
			for round := range 30 {
				var events []model.Event
				for i := range 60 {
					events = append(events, tc.churn(fmt.Sprint(round, "-", i))...)
				}
				f.append(events...)
				f.prune(keep)
				info, err := os.Stat(Path(f.dir))
				require.NoError(t, err)
				sizes = append(sizes, info.Size())
			}
			assert.LessOrEqual(t, slices.Max(sizes), sizes[9]*5/4, "%v", sizes)
			assert.LessOrEqual(t, len(f.index.one), int(keep.Events))
			assert.LessOrEqual(t, f.verify().Events, int(keep.Events)+10)
		})
	}
}
