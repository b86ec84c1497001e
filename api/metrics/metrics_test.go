package metrics

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/mirror"
	"inventoryd.dev/inventoryd/sync/observe"
)

// snapshots stands for a controller.
type snapshots struct {
	byKey map[model.Key]*lifecycle.Snapshot
	err   error
}

func (s *snapshots) Err() error                                 { return s.err }
func (s *snapshots) Snapshot(key model.Key) *lifecycle.Snapshot { return s.byKey[key] }

type fixture struct {
	testing.TB
	snapshots
	store   *store.Store
	handler http.Handler
	now     time.Time
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{TB: t, now: time.Unix(1_800_000_000, 0)}
	m, now := New(), func() time.Time { return f.now }
	var err error
	f.store, err = store.Open(t.TempDir(), store.Options{Now: now, OnCommit: m.Committed})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.store.Close()) })
	f.handler = m.Handler(Sources{UndoSize: func() int64 { return 0 }, Store: f.store, Hub: observe.NewHub(f.store), Controller: &f.snapshots, Syncer: mirror.New(nil), Now: now})
	return f
}

func (f *fixture) append(events ...model.Event) {
	require.NoError(f, f.store.Update(f.Context(), func(tx *store.Tx) error {
		for _, e := range events {
			tx.Append(e)
		}
		return nil
	}))
}

func (f *fixture) get(path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	f.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

// series returns the lines that start with any of the prefixes.
func (f *fixture) series(prefixes ...string) (lines []string) {
	reply := f.get("/metrics")
	require.Equal(f, http.StatusOK, reply.Code, reply.Body)
	for line := range strings.Lines(reply.Body.String()) {
		for _, prefix := range prefixes {
			if strings.HasPrefix(line, "inventoryd_"+prefix) {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}

func event(kind model.EventType, cluster model.Key, n int) model.Event {
	e := model.Event{Type: kind, Cluster: cluster, Object: model.Ref{UID: fmt.Sprint("uid-", n), Kind: []string{"Secret", "Pod", "Role"}[n%3], Name: fmt.Sprint("o", n)}}
	switch kind {
	case model.EventCreated:
		e.Facts = &model.Facts{Origin: model.Created}
	case model.EventLeaked:
		e.Reason = model.ReasonStuck
	case model.EventKept:
		e.Reason = model.ReasonVolume
	}
	return e
}

var dev = model.Key{Namespace: "ops", Name: "dev"}

func TestCachedLeaksAlwaysEqualTheStores(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	kinds := []model.EventType{model.EventCreated, model.EventLeaked, model.EventLeaked, model.EventKept, model.EventReleased, model.EventDeleted, model.EventReappeared, model.EventInherited}
	leaky := 0
	for range 200 {
		e := event(kinds[random.IntN(len(kinds))], dev, random.IntN(6))
		if e.Type == model.EventLeaked && random.IntN(2) == 0 {
			e.Reason = model.ReasonDenied
		}
		f.append(e)
		f.now = f.now.Add(time.Second)

		counts := map[string]int{}
		require.NoError(t, f.store.View(func(tx *store.Tx) error {
			for r := range tx.Records(dev, store.Filter{}) {
				if r.Leaked() {
					const age = `oldest_leak_age_seconds{cluster_name="dev",cluster_namespace="ops"}`
					counts[fmt.Sprintf(`leaked_objects{cluster_name="dev",cluster_namespace="ops",kind=%q,reason=%q}`, r.Kind, r.Stay.Reason)]++
					counts[age] = max(counts[age], int(f.now.Sub(r.Stay.Since.Time()).Seconds()))
				}
			}
			return nil
		}))
		var want []string
		for series, n := range counts {
			want = append(want, fmt.Sprint("inventoryd_", series, " ", n))
		}
		require.ElementsMatch(t, want, f.series("leaked_objects", "oldest_leak"))
		leaky += min(1, len(want))
	}
	assert.Greater(t, leaky, 50)
}

func TestTheDeadlineIsTheControllersAndAMovedClusterIsLeftOut(t *testing.T) {
	f := newFixture(t)
	life := model.ClusterState{Phase: model.Scheduled, Incarnation: 1, RemoveAt: model.At(f.now.Add(time.Minute))}
	f.append(model.Event{Type: model.EventPhaseChanged, Cluster: dev, ClusterState: new(life)}, event(model.EventCreated, dev, 1), event(model.EventLeaked, dev, 1))
	const left = `inventoryd_time_until_removal_seconds{cluster_name="dev",cluster_namespace="ops"} `
	assert.Equal(t, []string{left + "60"}, f.series("time_until"))

	life.RemoveAt = model.At(f.now.Add(time.Hour))
	f.byKey = map[model.Key]*lifecycle.Snapshot{dev: {ClusterState: life}}
	assert.Equal(t, []string{left + "3600"}, f.series("time_until"))
	f.now = f.now.Add(2 * time.Hour)
	assert.Equal(t, []string{left + "0"}, f.series("time_until"))

	life.Tracking = model.HandedOff
	f.append(model.Event{Type: model.EventClusterChanged, Cluster: dev, ClusterState: &life})
	assert.NotContains(t, strings.Join(f.series(""), "\n"), `"dev"`)
}

func TestOnlyReadinessFollowsTheController(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, http.StatusOK, f.get("/readyz").Code)
	f.err = errors.New("no Lease")
	assert.Equal(t, http.StatusServiceUnavailable, f.get("/readyz").Code)
	assert.Equal(t, "no Lease\n", f.get("/readyz").Body.String())
	assert.Equal(t, http.StatusOK, f.get("/healthz").Code)
}
