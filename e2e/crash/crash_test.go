package crash

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

var (
	rounds  = flag.Int("rounds", 20, "how often to kill the daemon")
	stretch = flag.Int("stretch", 200, "how many rounds one store serves; a start takes longer with each cluster that it has known")
	seed    = flag.Uint64("seed", 1, "the seed of the workload and of the kills")
)

func TestMain(m *testing.M) { world.Main(m) }

// atOnce is how many clusters are at some stage of their lives.
const atOnce = 5

type run struct {
	*world.World
	*rand.Rand
	ledger
	t       *testing.T
	current atomic.Pointer[life]

	source  *world.Kube
	sources [4]*world.Object
	// open are the clusters that the model has not seen removed yet. Of the
	// closed ones, the untidy still have their TrackedCluster.
	open, closed, untidy []*cluster

	kills                     map[point]int
	events, deletes, removals int
}

func newRun(t *testing.T) *run {
	home := world.Own(t, controlplane.Options{})
	r := &run{
		World: &world.World{T: t, Kube: home}, Rand: rand.New(rand.NewPCG(*seed, 0)), t: t, kills: map[point]int{},
		source: world.Own(t, controlplane.Options{NoControllers: true}),
		ledger: ledger{byName: map[string][]*object{}, copyIDs: map[string]*cluster{}, withdrawn: map[string]bool{}, sent: map[*cluster][]string{}, bodies: map[string][]map[string]any{}},
	}
	r.Daemon = world.NewDaemon(t, home.Kubeconfig)
	t.Cleanup(func() {
		if l := r.current.Load(); l != nil {
			l.kill(nowhere)
		}
	})
	r.Daemon.Start().Stop() // it installs the CRD
	r.Resource(world.TrackedCluster(world.Home, ""))
	r.Daemon.Kubeconfig = world.WriteKubeconfig(t, tap(home, &r.current, r.judge))
	r.Create(r.KubeconfigSecret("source", r.source.Config))
	return r
}

func TestCrash(t *testing.T) {
	r := newRun(t)
	start := time.Now()
	for round := 1; round <= *rounds; round++ {
		r.round()
		require.False(t, t.Failed(), "in round %d of -seed %d", round, *seed)
		if round%*stretch == 0 || round == *rounds {
			r.finish()
			r.verify()
			require.NoError(t, os.RemoveAll(r.Daemon.Dir))
			t.Logf("%d rounds in %s", round, time.Since(start).Round(time.Second))
		}
	}

	var kills []string
	for _, p := range points {
		kills = append(kills, fmt.Sprint(r.kills[p], " ", p))
	}
	if !t.Failed() {
		fmt.Printf("crash: seed %d, %d kills (%s) in %s; %d events kept, %d DELETEs right and their manifests saved, %d removals finished, the store verifies\n",
			*seed, *rounds, strings.Join(kills, ", "), time.Since(start).Round(time.Second), r.events, r.deletes, r.removals)
	}
}

func (r *run) trigger() trigger {
	choices := []point{starting, recording, recording, recording, syncing, syncing, syncing, collecting, collecting, collecting, collecting, reporting}
	at := trigger{point: choices[r.IntN(len(choices))], early: r.IntN(4) == 0}
	at.count = 1 + r.Int32N(map[point]int32{starting: 20, recording: atOnce, syncing: 2, collecting: 3, reporting: 2}[at.point])
	if r.IntN(3) > 0 {
		// Long enough to cover a commit, and the wait for company before it.
		at.delay = time.Duration(r.Int64N(int64(15 * time.Millisecond)))
	}
	return at
}

// round lets things happen while the daemon is down and while it is up, and ends with its kill.
func (r *run) round() {
	at := r.trigger()
	for len(r.open) < atOnce {
		r.open = append(r.open, r.newCluster(!slices.ContainsFunc(r.open, (*cluster).syncsOn)))
	}
	r.advance(nil, at, 1)

	l := launch(r.t, r.Daemon, at, &r.current)
	if r.awaitWork(l) {
		r.reviewAll()
		r.advance(l, at, 2)
		l.linger()
	}
	l.kill(elsewhere)
	r.kills[*l.killedAt.Load()]++
	require.False(r.t, l.cmd.ProcessState.Exited(), "the daemon ended by itself")
}

// awaitWork returns true once the daemon watches, and false if the kill came first.
func (r *run) awaitWork(l *life) bool {
	for deadline := time.Now().Add(world.Patience); !l.over(); time.Sleep(5 * time.Millisecond) {
		// A plan waits for the cluster's first reconcile.
		status, text := r.Daemon.Call(http.MethodGet, r.open[0].Path+"/plan", nil, nil)
		if status == http.StatusOK {
			return true
		}
		require.True(r.t, time.Now().Before(deadline), "the daemon does not start: %d %s", status, text)
	}
	return false
}

// review audits a cluster, and tells whether the model is done with it.
func (r *run) review(c *cluster) bool {
	if !r.audit(c) {
		return false
	}
	require.True(r.t, c.doomed || c.phase() == model.Pending || c.phase() == model.Active, "%s is %s while its anchor lives", c.Name, c.phase())
	if c.phase() != model.Removed || !r.settle(c) {
		return false
	}
	r.closed, r.untidy, r.removals = append(r.closed, c), append(r.untidy, c), r.removals+1
	return true
}

// tidy deletes a TrackedCluster once the daemon has seen the last of its objects go. It then costs a start least.
func (r *run) tidy(c *cluster) bool {
	var view wire.Cluster
	if status, _ := r.Daemon.Call(http.MethodGet, c.Path, nil, &view); status != http.StatusOK || view.Objects+view.Released > 0 {
		return false
	}
	r.Delete(c.Tracked)
	return true
}

func (r *run) reviewAll() {
	r.untidy = slices.DeleteFunc(r.untidy, r.tidy)
	r.open = slices.DeleteFunc(r.open, r.review)
}

// advance takes each cluster some steps further. l is nil while the daemon is down.
func (r *run) advance(l *life, at trigger, steps int) {
	for _, c := range r.open {
		for i := 0; i < steps && !c.doomed && c.steps > 0; i++ {
			r.step(c, l != nil && !l.over())
			if l.due(recording) {
				l.fire()
			}
		}
	}
	if r.IntN(4) == 0 {
		r.stepSource()
	}
	for i := 0; l != nil && at.point == syncing && i < 2; i++ {
		r.stepSource()
	}
	// A round that aims at a removal needs one, so a cluster may go before its time.
	needed := l != nil && (at.point == collecting || at.point == reporting)
	for _, c := range r.open {
		if !c.doomed && c.phase() == model.Active && ((needed && !c.syncs) || (c.steps <= 0 && r.IntN(4) == 0)) {
			r.removeAnchor(c)
			needed = false
		}
	}
}

// finish lets the daemon run in peace, and has every cluster removed.
func (r *run) finish() {
	if !slices.ContainsFunc(r.open, (*cluster).syncsOn) {
		r.open = append(r.open, r.newCluster(true))
	}
	l := launch(r.t, r.Daemon, trigger{}, &r.current)
	require.True(r.t, r.awaitWork(l))
	for _, c := range r.open {
		if c.syncsOn() {
			world.Until(r.t, "one right copy of each source for "+c.Name, func() bool { return r.copiesAreRight(c) })
		}
		if !c.doomed {
			c.AwaitPhase(model.Active)
			r.removeAnchor(c)
		}
	}
	world.Until(r.t, "every removal to finish", func() bool {
		r.reviewAll()
		return len(r.open)+len(r.untidy) == 0
	})
	for _, c := range r.closed {
		require.True(r.t, r.audit(c))
	}
	r.closed = nil
	l.kill(nowhere)
}

func (r *run) copiesAreRight(c *cluster) bool {
	want, got, copies := map[string]any{}, map[string]any{}, r.copiesOf(c)
	for _, source := range r.source.List(world.PriorityClass("", 0), "") {
		want[source.UID()] = min(source.Field("value").(int64), 1_000_000_000)
	}
	for _, o := range copies {
		got[o.GetAnnotations()[v1alpha1.SourceUIDAnnotation]] = o.Field("value")
	}
	return len(copies) == len(want) && maps.Equal(want, got)
}

func (r *run) verify() {
	_, err := store.Verify(store.Path(r.Daemon.Dir), func(fault error) { assert.NoError(r.t, fault) })
	require.NoError(r.t, err)
}
