package durable

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// story is what happens to one cluster around a change of its store. Any part may be nil.
type story struct {
	afterBackup, whileDown, afterRestore func()
}

// tell runs all stories around one backup and one change of the store.
func tell(t *testing.T, stories map[string]func(*world.World) story, change func(w *world.World, backup string)) {
	w := world.New(t)
	// Each story fails on its own, so it has a goroutine of its own that waits its turn.
	type teller struct{ next, done chan struct{} }
	var tellers []teller
	for name, begin := range stories {
		me := teller{make(chan struct{}, 3), make(chan struct{})}
		tellers = append(tellers, me)
		go func() {
			defer close(me.done)
			t.Run(name, func(t *testing.T) {
				s := begin(world.New(t))
				for _, part := range []func(){s.afterBackup, s.whileDown, s.afterRestore} {
					me.done <- struct{}{}
					<-me.next
					if part != nil {
						part()
					}
				}
			})
		}()
	}
	await := func() {
		for _, teller := range tellers {
			<-teller.done
		}
	}
	proceed := func() {
		for _, teller := range tellers {
			teller.next <- struct{}{}
		}
		await()
	}
	await()
	backup := backUp(w)
	proceed()
	w.Daemon.Stop()
	proceed()
	change(w, backup)
	w.Daemon.Start()
	proceed()
}

func release(c *world.Cluster, o *world.Object) {
	c.T.Helper()
	c.Daemon.Post(c.Path+"/objects/"+o.UID()+"/release", nil)
}

// settled returns the phase once the daemon has looked at the cluster.
func settled(c *world.Cluster) model.Phase {
	c.T.Helper()
	get(c.World, c.Path+"/plan")
	return c.Phase()
}

func releaseIsMissed(w *world.World) story {
	c := w.Cluster("")
	goes, released := c.One(configMap()), c.One(configMap())
	return story{
		afterBackup: func() { release(c, released) },
		afterRestore: func() {
			require.Equal(w.T, model.Active, settled(c))
			c.AwaitCondition(v1alpha1.ConditionReleasesLost, true, "")
			edited := w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 1h}}")
			world.Until(w.T, "the edit to be seen", func() bool { return c.Status().ObservedGeneration == edited.GetGeneration() })
			w.Delete(c.Anchor)
			c.AwaitPhase(model.Scheduled)
			w.Daemon.Post(c.Path+"/remove", map[string]any{"now": true}) // it settles no doubt that has not been shown
			c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unconfirmed")
			w.AssertAlive(goes, released)
			release(c, released)
			w.Daemon.Post(c.Path+"/remove", nil)
			c.AwaitPhase(model.Removed)
			w.AwaitGone(goes)
			w.AssertAlive(released)
		},
	}
}

func TestAnOlderStoreCatchesUpAndDeletesNothingWrongly(t *testing.T) {
	tell(t, map[string]func(*world.World) story{
		"a release is missed, and so is the status that shows it": func(w *world.World) story {
			c := w.Cluster("")
			released := c.One(configMap())
			return story{
				afterBackup: func() { release(c, released) },
				whileDown: func() {
					w.Delete(c.Tracked)
					c.Tracked = w.Create(world.TrackedCluster(world.Home, c.Name))
				},
				afterRestore: func() {
					c.AwaitReady()
					w.Delete(c.Anchor)
					c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unconfirmed")
					w.AssertAlive(released)
				},
			}
		},
		"objects came, went and changed hands": func(w *world.World) story {
			c := w.Cluster("")
			old, replaced, unmarked, kept := c.One(configMap()), c.One(configMap()), c.One(configMap()), c.One(configMap())
			var later, successor, adopted *world.Object
			return story{
				afterBackup: func() {
					w.Delete(replaced)
					successor = w.Create(world.ConfigMap("default", replaced.GetName()).With("%s", c.Marker()))
					w.Patch(world.Stranger, unmarked, "metadata: {labels: null}")
					w.Patch(world.Stranger, kept, world.KeepMarker)
					adopted, later = c.Adopt(w.Create(configMap())), c.One(configMap())
				},
				afterRestore: func() {
					c.AwaitRecorded(later, successor, adopted)
					c.Remove()
					w.AwaitGone(old, later)
					w.AssertAlive(successor, unmarked, kept, adopted)
					assert.Equal(w.T, string(model.OutcomeGone), c.Row("receipt", replaced).Outcome)
				},
			}
		},
		"an object was released": releaseIsMissed,
		"the cluster went during the outage": func(w *world.World) story {
			c := w.Cluster("")
			made := c.Install(configMap())
			return story{
				afterBackup:  func() { made = append(made, c.One(configMap())) },
				whileDown:    func() { w.Delete(c.Anchor) },
				afterRestore: func() { c.AwaitPhase(model.Removed); w.AwaitGone(made...) },
			}
		},
		"a removal was cancelled": func(w *world.World) story {
			c := w.Track(world.TrackedCluster(world.Home, world.Name()).With("spec: {anchors: null, removal: {gracePeriod: 1h}}"))
			c.AwaitReady()
			made := c.One(configMap())
			w.Daemon.Post(c.Path+"/remove", nil)
			return story{
				afterBackup: func() { w.Daemon.Post(c.Path+"/cancel", nil) },
				whileDown:   func() { w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}") },
				afterRestore: func() {
					assert.Equal(w.T, model.Active, settled(c))
					w.AssertAlive(made)
				},
			}
		},
		"a removal was abandoned": func(w *world.World) story {
			c := w.Cluster("")
			made := c.One(configMap())
			w.Patch(world.Stranger, c.Tracked, "metadata: {annotations: {%sreview: wait}}", v1alpha1.HoldPrefix)
			w.Delete(c.Anchor)
			c.AwaitPhase(model.Blocked)
			return story{
				afterBackup: func() { w.Daemon.Post(c.Path+"/abandon", nil) },
				whileDown:   func() { w.Patch(world.Stranger, c.Tracked, "metadata: {annotations: null}") },
				afterRestore: func() {
					assert.Equal(w.T, model.Pending, settled(c))
					w.AssertAlive(made)
				},
			}
		},
		"the cluster moved": func(w *world.World) story {
			c := w.Cluster("")
			made := c.One(configMap())
			return story{
				afterBackup: func() {
					w.Delete(w.Patch(world.Stranger, c.Anchor, world.KeepMarker))
					c.AwaitPhase(model.Pending)
				},
				afterRestore: func() {
					assert.Equal(w.T, model.Pending, settled(c))
					w.AssertAlive(made)
				},
			}
		},
		"a move began, and ended during the outage": func(w *world.World) story {
			c := w.Cluster("")
			made := c.One(configMap())
			return story{
				afterBackup: func() {
					before := c.Status().Sequence
					w.Patch(world.Stranger, c.Anchor, world.KeepMarker)
					world.Until(w.T, "the marker to be recorded", func() bool { return c.Status().Sequence > before })
				},
				whileDown: func() { w.Delete(c.Anchor) },
				afterRestore: func() {
					assert.Equal(w.T, model.Pending, settled(c))
					w.AssertAlive(made)
				},
			}
		},
		"the cluster was redeployed": func(w *world.World) story {
			c := w.Cluster("removal: {gracePeriod: 1h}")
			made := c.Install(configMap())
			w.Delete(c.Anchor)
			c.AwaitPhase(model.Scheduled)
			return story{
				afterBackup: func() {
					c.Anchor = w.Create(world.ConfigMap(world.Home, c.Name))
					c.AwaitReady()
					made = append(made, c.One(configMap()))
				},
				whileDown: func() { w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}") },
				afterRestore: func() {
					assert.Equal(w.T, model.Active, settled(c))
					assert.Equal(w.T, 2, c.Status().Incarnation)
					w.AssertAlive(made...)
					c.Remove()
					w.AwaitGone(made...)
				},
			}
		},
		"the cluster was removed": func(w *world.World) story {
			c := w.Cluster("")
			made, kept := c.One(configMap()), c.One(configMap().With(world.KeepMarker))
			return story{
				afterBackup: c.Remove,
				afterRestore: func() {
					settled(c)
					world.Until(w.T, "a receipt", func() bool { return c.Row("receipt", kept).Outcome == string(model.OutcomeKept) })
					c.AwaitPhase(model.Removed)
					assert.Equal(w.T, string(model.OutcomeGone), c.Row("receipt", made).Outcome)
					w.AssertAlive(kept)
				},
			}
		},
	}, func(w *world.World, backup string) { succeed(w, "restore", backup) })
}

func TestALostStoreIsRefilledAndWaitsForAWord(t *testing.T) {
	tell(t, map[string]func(*world.World) story{
		"the cluster lives on": func(w *world.World) story {
			c := w.Cluster("")
			made, adopted := c.One(configMap()), c.Adopt(w.Create(configMap()))
			return story{afterRestore: func() {
				require.Equal(w.T, model.Active, settled(c))
				c.Remove()
				w.AwaitGone(made)
				w.AssertAlive(adopted)
			}}
		},
		"an object was released": releaseIsMissed,
		"the cluster went during the outage": func(w *world.World) story {
			c := w.Cluster("")
			made := c.One(configMap())
			return story{
				whileDown: func() { w.Delete(c.Anchor) },
				afterRestore: func() {
					assert.Equal(w.T, model.Pending, settled(c))
					w.AssertAlive(made)
					w.Daemon.Post(c.Path+"/remove", nil)
					w.AwaitGone(made)
				},
			}
		},
	}, func(w *world.World, _ string) { require.NoError(t, os.RemoveAll(w.Daemon.Dir)) })
}
