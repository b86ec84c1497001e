// Package origin measures inventoryd's origins against seeded histories whose true creators are known.
package origin

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var (
	seed     = flag.Uint64("seed", 1, "of the histories")
	perKind  = flag.Int("per-kind", 8, "histories of each kind, in each mode")
	downtime = flag.Duration("downtime", 0, "how long a restart takes at least")
)

func TestMain(m *testing.M) { world.Main(m) }

// A mode says in which moments inventoryd does not run.
var modes = map[string][]int{
	"running":                   nil,
	"restarting at creation":    {0, 1},
	"restarting after creation": {1, 2},
	"installed later":           {0, 1, 2},
}

func TestOriginsAgainstTheTruth(t *testing.T) {
	k := world.Shared(t, "home")
	k.Create(world.CRD("example.com", "v1", "Widget", "Namespaced"))
	k.Create(world.Make("example.com/v1", "Widget", "default", "served"))
	for i, mode := range slices.Sorted(maps.Keys(modes)) {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			measure(t, rand.New(rand.NewPCG(*seed, uint64(i))), modes[mode])
		})
	}
}

func measure(t *testing.T, rng *rand.Rand, down []int) {
	k, later := world.Shared(t, "home"), len(down) == moments
	w := &world.World{T: t, Kube: k, Daemon: world.NewDaemon(t, k.Kubeconfig)}
	c := &world.Cluster{World: w, Name: world.Name(), Target: k}
	namespace := k.NewNamespace()
	k.Create(world.ConfigMap(namespace, c.Name))
	install := func() {
		w.Daemon.Start("--shard", c.Name)
		c = w.Track(world.TrackedCluster(world.Home, c.Name).With(
			"metadata: {labels: {%s: %s}}, spec: {anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %s, name: %[2]s}]}", v1alpha1.ShardLabel, c.Name, namespace))
		c.AwaitReady()
	}
	if !later {
		install()
		time.Sleep(5 * time.Second) // it has then stored where its watches are
	}
	owner := c.Spawn(world.PriorityClass(c.Name, 1))
	var histories []*history
	for _, kind := range kinds {
		for range *perKind {
			histories = append(histories, randomHistory(rng, kind, namespace))
		}
	}

	var stopped time.Time
	for moment := range moments + 1 {
		switch running := w.Daemon.Running(); {
		case running && slices.Contains(down, moment):
			w.Daemon.Kill()
			stopped = time.Now()
		case running || slices.Contains(down, moment):
		case later:
			install()
		default:
			time.Sleep(*downtime - time.Since(stopped))
			w.Daemon.Start("--shard", c.Name)
		}
		for _, h := range histories {
			h.play(c, moment, owner)
		}
		time.Sleep(momentGap)
	}

	judge(t, c, histories, later)
}

func judge(t *testing.T, c *world.Cluster, histories []*history, later bool) {
	plan, rows := c.ByUID("plan"), c.ByUID("objects")
	takeOvers := map[string]bool{}
	for _, h := range histories {
		if !h.systems() {
			takeOvers[h.trace()] = true
		}
	}
	var n struct{ systems, proven, adopted, twinned, others, mistaken int }
	for _, h := range histories {
		row := rows[h.last.UID()]
		origin := model.Origin(row.Origin)
		if !h.systems() {
			n.others++
			if origin == model.Created || origin == model.Derived {
				n.mistaken++
				assert.True(t, later && h.erased(), "someone else's: %s: %s", h, row.Evidence)
			}
			continue
		}
		n.systems++
		switch {
		case origin == model.Created:
			n.proven++
			continue
		case origin == model.Adopted:
			n.adopted++
		case takeOvers[h.trace()]:
			n.twinned++
		}
		assert.True(t, later, "the system's own: %s: %s", h, row.Evidence)
		assert.Equal(t, string(model.ReasonUnproven), plan[h.last.UID()].Reason, "the system's own has to be reported: %s: %s", h, row.Evidence)
	}
	t.Logf("someone else's: %d, of which %d were taken for the system's", n.others, n.mistaken)
	t.Logf("the system's own: %d, of which %d are proven and %d adopted; %d of the unproven look exactly like one of the take-overs", n.systems, n.proven, n.adopted, n.twinned)
	assert.Greater(t, n.proven, n.systems*6/10)
}
