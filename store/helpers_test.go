package store

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

var (
	dev  = model.Key{Namespace: "team", Name: "dev"}
	dev2 = model.Key{Namespace: "team", Name: "dev2"}
	prod = model.Key{Namespace: "team-b", Name: "dev"}

	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
)

var seeds = flag.Int("seeds", 20, "how many seeds the property tests try")

// fixture is a store whose clock moves by a second each time it is read.
type fixture struct {
	*Store
	t     testing.TB
	dir   string
	ticks atomic.Int64
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, dir: t.TempDir()}
	f.open()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) now() time.Time { return epoch.Add(time.Duration(f.ticks.Add(1)) * time.Second) }

func (f *fixture) open() {
	var err error
	f.Store, err = Open(f.dir, Options{Now: f.now})
	require.NoError(f.t, err)
}

// offline runs fn while the store is closed.
func (f *fixture) offline(fn func()) {
	require.NoError(f.t, f.Close())
	fn()
	f.open()
}

func (f *fixture) update(fn func(*Tx)) {
	f.t.Helper()
	require.NoError(f.t, f.Update(f.t.Context(), func(tx *Tx) error { fn(tx); return nil }))
}

func (f *fixture) view(fn func(*Tx)) {
	f.t.Helper()
	require.NoError(f.t, f.View(func(tx *Tx) error { fn(tx); return nil }))
}

func (f *fixture) append(events ...model.Event) {
	f.t.Helper()
	f.update(func(tx *Tx) {
		for _, e := range events {
			tx.Append(e)
		}
	})
}

func (f *fixture) prune(keep Retention) int {
	f.t.Helper()
	dropped, err := f.Prune(f.t.Context(), keep)
	require.NoError(f.t, err)
	return dropped
}

func (f *fixture) record(uid string) (r *model.Record) {
	f.view(func(tx *Tx) { r = tx.Record(dev, uid) })
	return r
}

func (f *fixture) backup() []byte {
	f.t.Helper()
	r, size, err := f.Backup()
	require.NoError(f.t, err)
	defer r.Close()
	content, err := io.ReadAll(r)
	require.NoError(f.t, err)
	require.Len(f.t, content, int(size))
	return content
}

// verify closes the store for a while.
func (f *fixture) verify() (summary Summary) {
	f.t.Helper()
	f.offline(func() {
		var err error
		summary, err = Verify(Path(f.dir), func(fault error) { f.t.Error(fault) })
		require.NoError(f.t, err)
	})
	return summary
}

func configMap(uid string) model.Ref {
	return model.Ref{UID: uid, Kind: "ConfigMap", Namespace: "team", Name: "name-of-" + uid}
}

func created(uid string) model.Event {
	return model.Event{Type: model.EventCreated, Cluster: dev, Object: configMap(uid), Facts: &model.Facts{Origin: model.Created, Marked: true}}
}

func childOf(parent, uid string) model.Event {
	e := created(uid)
	e.Type, e.Facts = model.EventDerived, &model.Facts{Origin: model.Derived, Parent: parent}
	return e
}

func on(uid string, t model.EventType) model.Event {
	return model.Event{Type: t, Cluster: dev, Object: configMap(uid)}
}

func phase(p model.Phase, incarnation int) model.Event {
	return model.Event{Type: model.EventPhaseChanged, Cluster: dev, ClusterState: &model.ClusterState{Phase: p, Incarnation: incarnation}}
}

// content is all that can be read from a store.
type content struct {
	ID           string
	Head, Pruned uint64
	Clusters     []clusterContent
}

type clusterContent struct {
	Cluster   *model.Cluster
	Records   []*model.Record
	Events    []*model.Event
	Histories map[string][]uint64
	Intents   []*CreateIntent
}

func contentOf(t testing.TB, s *Store) content {
	t.Helper()
	all, err := readAll(s)
	require.NoError(t, err)
	return all
}

func readAll(s *Store) (content, error) {
	return Get(s, func(tx *Tx) content {
		all := content{ID: s.ID(), Head: tx.Head(), Pruned: tx.Pruned()}
		for cluster := range tx.Clusters("", model.Key{}) {
			c := clusterContent{Cluster: cluster, Events: slices.Collect(tx.Events(cluster.Key, 0)), Histories: map[string][]uint64{}}
			for r := range tx.Records(cluster.Key, Filter{}) {
				c.Records = append(c.Records, tx.Record(cluster.Key, r.UID))
				for e := range tx.History(r, 0) {
					c.Histories[r.UID] = append(c.Histories[r.UID], e.Seq)
				}
			}
			for _, e := range c.Events {
				if tx.openIntent(e) {
					c.Intents = append(c.Intents, tx.CreateIntent(e.Cluster, e.Object))
				}
			}
			all.Clusters = append(all.Clusters, c)
		}
		return all
	})
}

// folderWith returns a data folder whose store has these bytes.
func folderWith(t testing.TB, file []byte) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(Path(dir), file, 0o600))
	return dir
}

// author makes up events in any order, sensible or not, over few enough objects that they meet.
type author struct {
	*rand.Rand
	lives   map[model.Key]model.ClusterState
	objects int
}

func newAuthor(seed uint64) *author {
	return &author{Rand: rand.New(rand.NewPCG(seed, 1)), lives: map[model.Key]model.ClusterState{}}
}

func pick[T any](a *author, from ...T) T { return from[a.IntN(len(from))] }

var (
	kinds      = []model.GroupKind{model.ConfigMap, model.Secret, model.PriorityClass, {Group: "example.com", Kind: "Secret"}}
	namespaces = []string{"", "a", "b"}
)

// ref favours the latest objects, so that older ones come to rest.
func (a *author) ref() model.Ref {
	if a.IntN(8) == 0 {
		a.objects++
	}
	n := max(0, a.objects-int(a.ExpFloat64()*3))
	ref := kinds[n%len(kinds)].Named(namespaces[n%len(namespaces)], fmt.Sprint("name-", n%7))
	ref.UID = fmt.Sprint("uid-", n)
	return ref
}

func (a *author) event(now time.Time) model.Event {
	e := model.Event{Cluster: pick(a, dev, dev, dev, dev2, prod), Object: a.ref(), Type: pick(a, model.EventTypes...).Type}
	if a.IntN(3) == 0 {
		e.Type = pick(a, model.EventCreated, model.EventDeleted, model.EventDeleted, model.EventSynced)
	}
	switch e.Type {
	case model.EventPhaseChanged, model.EventClusterChanged:
		e.Object, e.ClusterState = model.Ref{}, a.life(e.Cluster, now)
	case model.EventCreated, model.EventAdopted, model.EventDerived, model.EventFound, model.EventClaimed, model.EventRelinked:
		e.Facts = &model.Facts{Origin: pick(a, model.Origins...), Marked: a.IntN(2) == 0, Parent: pick(a, "", "", a.ref().UID)}
		e.Token = pick(a, "", "", "token")
	case model.EventCreateIntended:
		e.Object, e.Token, e.Source = e.Object.Named(), "token", pick(a, "s1", "s2")
	case model.EventSynced:
		e.Written, e.Source = now.Unix()-a.Int64N(20), pick(a, "", "", "s1", "s2")
	case model.EventKept, model.EventLeaked:
		e.Reason, e.Revisit = pick(a, model.Reasons...).Reason, a.IntN(2) == 0
	case model.EventReleased, model.EventDeleteRefused:
		e.User = pick(a, "", "operator", "not \xff UTF-8")
	case model.EventDeleteIntended:
		e.ResourceVersion, e.Orphan = fmt.Sprint(a.IntN(100)), a.IntN(4) == 0
	case model.EventDeleteFailed:
		e.Detail = "refused"
	}
	return e
}

func (a *author) life(key model.Key, now time.Time) *model.ClusterState {
	life := a.lives[key]
	if life.Phase == "" || a.IntN(3) == 0 {
		life.Phase = pick(a, append([]model.Phase{model.Active, model.Active, model.Active}, model.Phases...)...)
	}
	if life.Incarnation == 0 || a.IntN(6) == 0 {
		life.Incarnation++
	}
	switch {
	case !life.Phase.Ended():
		life.EndedAt = 0
	case life.EndedAt == 0:
		life.EndedAt = model.At(now)
	}
	life.Message = fmt.Sprint(a.IntN(100))
	a.lives[key] = life
	return &life
}

// write appends n events in one commit, and returns those that the store took.
func (a *author) write(f *fixture, n int) (taken []*model.Event) {
	f.update(func(tx *Tx) {
		for range n {
			if seq := tx.Append(a.event(f.now())); seq != 0 {
				taken = append(taken, tx.event(seq))
			}
		}
	})
	return taken
}
