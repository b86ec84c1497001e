package removal

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

var histories = flag.Uint64("histories", 4, "how many seeded random histories to run")

// actor is an object, and what the test knows that it did to it.
type actor struct {
	*world.Object
	// created is true if the system made it, or a controller made it from such an object.
	created bool
	// protected is true if it was relabelled or given a keep marker.
	protected bool
	// doubtful is true if its evidence changed while no daemon ran, so that it may be kept.
	doubtful bool
	// watched is true once a daemon has seen it.
	watched bool
	// parent is what it was derived from.
	parent *actor
	owns   bool
}

func (a *actor) mustStay() bool {
	return !a.created || a.protected || (a.parent != nil && a.parent.mustStay())
}

func (a *actor) mayStay() bool {
	return a.mustStay() || a.doubtful || (a.parent != nil && a.parent.mayStay())
}

type history struct {
	*world.Cluster
	rng        *rand.Rand
	namespaces []*actor
	actors     []*actor
}

func (h *history) add(a *actor) {
	h.actors = append(h.actors, a)
}

func (h *history) fresh() *world.Object {
	if h.rng.IntN(5) == 0 {
		return world.PriorityClass(world.Name(), 1)
	}
	return world.ConfigMap(h.namespaces[h.rng.IntN(len(h.namespaces))].GetName(), world.Name())
}

// step does one random thing, and says what.
func (h *history) step() string {
	a := h.actors[h.rng.IntN(len(h.actors))]
	touch := func() { a.doubtful = a.doubtful || !a.watched }
	switch roll := h.rng.IntN(20); {
	case roll < 5:
		h.add(&actor{Object: h.Spawn(h.fresh()), created: true})
		return "create"
	case roll < 6:
		h.add(&actor{Object: h.Create(h.fresh())})
		return "bystander"
	case roll < 8:
		h.add(&actor{Object: h.Adopt(h.Create(h.fresh()))})
		return "adopt"
	case roll < 9:
		h.add(&actor{Object: h.Create(h.fresh().With("%s", h.Marker()))})
		return "copy"
	case roll < 12 && a.GetNamespace() != "":
		h.add(&actor{Object: h.Create(world.ConfigMap(a.GetNamespace(), world.Name()).OwnedBy(a.Object)), created: true, parent: a})
		a.owns = true
		return "derive from " + a.String()
	case roll < 13 && a.GetNamespace() != "":
		h.add(&actor{Object: h.Patch(world.Manager, h.Create(world.ConfigMap(a.GetNamespace(), world.Name())), "%s", world.Owners(a.Object))})
		a.owns = true
		return "give an owner: " + a.String()
	case roll < 14 && a.parent == nil:
		h.Patch(world.Manager, a.Object, "metadata: {labels: {%s: another}}", world.Marker)
		a.protected = true
		return "relabel " + a.String()
	case roll < 15:
		h.Patch(world.Stranger, a.Object, world.KeepMarker)
		a.protected = true
		return "keep " + a.String()
	case roll < 16 && !a.owns:
		h.Delete(a.Object)
		*a = actor{Object: h.Create(a.With("metadata: {uid: null, resourceVersion: null, managedFields: null, ownerReferences: null, creationTimestamp: null}"))}
		return "replace " + a.String()
	case roll < 17 && a.created && a.parent == nil:
		h.Patch(world.Manager, a.Object, "metadata: {annotations: {synced: %s}}", world.Name())
		touch()
		return "sync " + a.String()
	case !h.Daemon.Running():
		h.Daemon.Start()
		h.catchUp()
		return "start"
	case roll == 19:
		h.Daemon.Kill()
		for _, a := range h.actors {
			a.doubtful = a.doubtful || (!a.watched && len(h.Get(a.Object).GetAnnotations()) > 0)
		}
		return "kill"
	}
	h.catchUp()
	return "catch up"
}

// catchUp returns once the daemon has seen everything: a plan rests on a fresh read.
func (h *history) catchUp() {
	h.ByUID("plan")
	for _, a := range h.actors {
		a.watched = true
	}
}

func TestRandomHistories(t *testing.T) {
	var gone, kept int
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{Cluster: world.New(t).Cluster(""), rng: rand.New(rand.NewPCG(seed, 7))}
			for range 6 {
				h.namespaces = append(h.namespaces, &actor{Object: h.One(world.Namespace(world.Name()))})
			}
			h.add(&actor{Object: h.One(h.fresh()), created: true, watched: true})
			var steps []string
			for range 10 + h.rng.IntN(50) {
				steps = append(steps, h.step())
			}
			t.Log(steps)
			h.Delete(h.Anchor)
			if h.rng.IntN(2) == 0 || !h.Daemon.Running() {
				h.Daemon.Restart()
			}
			h.AwaitPhase("Removed")
			h.AssertAlive(h.Tracked)

			receipt := h.ByUID("receipt")
			for _, a := range h.actors {
				alive, row := h.Alive(a.Object), receipt[a.UID()]
				switch {
				case a.mustStay():
					kept++
					assert.True(t, alive, "%s was deleted", a)
				case !a.mayStay():
					gone++
					assert.False(t, alive, "%s was left: %+v", a, row)
				case alive:
					assert.NotEmpty(t, row.Reason, "%s was left in silence", a)
				}
			}
			for _, ns := range h.namespaces {
				used := slices.ContainsFunc(h.actors, func(a *actor) bool { return a.GetNamespace() == ns.GetName() && h.Alive(a.Object) })
				assert.Equal(t, used, h.Alive(ns.Object), "%s", ns)
			}
		})
	}
	require.Positive(t, min(gone, kept))
}
