package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// expected answers a filter from the whole log, with no view, index or tag.
func expected(log []*model.Event, key model.Key, f Filter) (records []*model.Record) {
	byUID := map[string]*model.Record{}
	for _, e := range log {
		if e.Cluster != key || !aboutObject(e) || (f.At != 0 && e.Time > f.At) || (f.Before != 0 && e.Seq >= f.Before) {
			continue
		}
		if byUID[e.Object.UID] == nil {
			byUID[e.Object.UID] = &model.Record{}
			records = append(records, byUID[e.Object.UID])
		}
		foldRecord(byUID[e.Object.UID], e)
	}
	return slices.DeleteFunc(records, func(r *model.Record) bool {
		gone := r.State == model.Gone
		return slices.Contains([]bool{
			f.Kind != "" && !strings.EqualFold(f.Kind, r.Kind), f.Name != "" && f.Name != r.Name,
			f.Group != nil && *f.Group != r.Group, f.Namespace != nil && *f.Namespace != r.Namespace,
			f.Origin != "" && f.Origin != r.Origin, f.State != "" && f.State != r.State,
			f.Incarnation != 0 && (r.Since > f.Incarnation || (gone && r.Until < f.Incarnation)),
			f.Remaining && gone, f.Leaked && r.Outcome() != model.OutcomeLeaked,
		}, true)
	})
}

func (a *author) filter(log []*model.Event) (f Filter) {
	for range a.IntN(4) {
		pick(a,
			func() { f.Kind = pick(a, "ConfigMap", "secret", "PRIORITYCLASS", "Nothing") },
			func() { f.Group = new(pick(a, kinds...).Group) },
			func() { f.Namespace = new(pick(a, namespaces...)) },
			func() { f.Name = fmt.Sprint("name-", a.IntN(8)) },
			func() { f.Origin = pick(a, model.Origins...) },
			func() { f.State = pick(a, model.States...) },
			func() { f.Incarnation = pick(a, log...).Incarnation },
			func() { f.Remaining = true },
			func() { f.Leaked = true },
			func() { f.At = pick(a, log...).Time + model.Instant(a.IntN(3)-1) },
			func() { f.Before = pick(a, log...).Seq },
		)()
	}
	return f
}

func paged(tx *Tx, key model.Key, f Filter, limit int) (all []*model.Record, longest int) {
	for after := uint64(0); ; {
		page, next, _ := tx.Page(key, f, after, limit)
		all, longest, after = append(all, page...), max(longest, len(page)), next
		if next == 0 {
			return all, longest
		}
	}
}

func TestQueriesAgreeWithTheLog(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		f, a := newFixture(t), newAuthor(seed)
		log := a.write(f, 1000)
		f.view(func(tx *Tx) {
			for range 150 {
				key, filter, limit := pick(a, dev, dev2, prod), a.filter(log), 1+a.IntN(20)
				want := append([]*model.Record(nil), expected(log, key, filter)...)
				require.Equal(t, want, slices.Collect(tx.Records(key, filter)), "seed %d: %+v", seed, filter)
				got, longest := paged(tx, key, filter, limit)
				require.Equal(t, want, got, "seed %d: %+v", seed, filter)
				require.LessOrEqual(t, longest, limit)

				from := pick(a, log...)
				events := func(keep func(*model.Event) bool) []*model.Event {
					return append([]*model.Event(nil), slices.DeleteFunc(slices.Clone(log), func(e *model.Event) bool { return !keep(e) })...)
				}
				require.Equal(t, events(func(e *model.Event) bool { return e.Cluster == key && e.Seq > from.Seq }), slices.Collect(tx.Events(key, from.Seq)))

				var holders []model.Key
				for _, key := range []model.Key{prod, dev, dev2} {
					history := events(func(e *model.Event) bool {
						return e.Cluster == key && aboutObject(e) && e.Object.UID == from.Object.UID
					})
					if r := tx.Record(key, from.Object.UID); len(history) > 0 {
						holders = append(holders, key)
						require.Equal(t, history, slices.Collect(tx.History(r, 0)))
						require.Equal(t, append([]*model.Event(nil), history[1:]...), slices.Collect(tx.History(r, r.First)))
					}
				}
				require.Equal(t, holders, tx.Holders(from.Object.UID))
			}
			for c := range tx.Clusters("", model.Key{}) {
				assert.Len(t, expected(log, c.Key, Filter{Leaked: true}), c.Leaks)
				assert.Len(t, expected(log, c.Key, Filter{State: model.Released}), c.Released)
				for _, origin := range model.Origins {
					assert.Len(t, expected(log, c.Key, Filter{State: model.Live, Origin: origin}), c.Objects[origin])
				}
			}
		})
	}
}

func TestAtShowsARecordAsItWas(t *testing.T) {
	f := newFixture(t)
	var times []model.Instant
	for _, e := range []model.Event{phase(model.Active, 1), created("a"), on("a", model.EventReleased), on("a", model.EventDeleted)} {
		f.append(e)
		times = append(times, model.At(f.now()))
	}
	var states []model.State
	f.view(func(tx *Tx) {
		for _, at := range times {
			for r := range tx.Records(dev, Filter{At: at}) {
				states = append(states, r.State)
			}
		}
	})
	assert.Equal(t, []model.State{model.Live, model.Released, model.Gone}, states)
}

func TestPagingSkipsAndRepeatsNothingWhileTheStoreChanges(t *testing.T) {
	f := newFixture(t)
	var stayers []string
	for i := range 30 {
		stayers = append(stayers, fmt.Sprint("stays-", i))
		f.append(created(stayers[i]), created(fmt.Sprint("goes-", i)))
	}
	var seen []string
	for i, after := 0, uint64(0); i == 0 || after != 0; i++ {
		f.view(func(tx *Tx) {
			var page []*model.Record
			page, after, _ = tx.Page(dev, Filter{}, after, 4)
			for _, r := range page {
				seen = append(seen, r.UID)
			}
		})
		f.append(on(seen[0], model.EventSynced), on(fmt.Sprint("goes-", 2*i+1), model.EventDeleted), created(fmt.Sprint("new-", i)))
		f.prune(Retention{})
	}
	assert.Equal(t, stayers, slices.DeleteFunc(seen, func(uid string) bool { return !strings.HasPrefix(uid, "stays") }))
}

func TestAPageGivesUpAfterTooManyMisses(t *testing.T) {
	f := newFixture(t)
	f.update(func(tx *Tx) {
		for i := range pageEffort + 10 {
			tx.Append(created(fmt.Sprint(i)))
		}
	})
	filter := Filter{Name: configMap(fmt.Sprint(pageEffort)).Name}
	f.view(func(tx *Tx) {
		page, next, _ := tx.Page(dev, filter, 0, 10)
		assert.Empty(t, page)
		page, next, _ = tx.Page(dev, filter, next, 10)
		assert.Len(t, page, 1)
		assert.Zero(t, next)
	})
}

func TestClustersGoByNamespaceAndPosition(t *testing.T) {
	f := newFixture(t)
	newAuthor(1).write(f, 200)
	keys := func(namespace string, after model.Key) (keys []model.Key) {
		f.view(func(tx *Tx) {
			for c := range tx.Clusters(namespace, after) {
				keys = append(keys, c.Key)
			}
		})
		return keys
	}
	assert.Equal(t, []model.Key{prod, dev, dev2}, keys("", model.Key{}))
	assert.Equal(t, []model.Key{dev2}, keys("", dev))
	assert.Equal(t, []model.Key{dev, dev2}, keys("team", prod))
	assert.Empty(t, keys("team-b", dev))
	assert.Empty(t, keys("tea", model.Key{}))
}
