package offboard

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var now = map[string]any{"now": true}

func TestADeadlineAndAHoldSurviveRestarts(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {gracePeriod: 1h}")
	made := c.One(world.PriorityClass(c.Name, 1))
	assertRefusedCommand(c, "remove", "is alive")
	assertRefusedCommand(c, "cancel", "no removal")
	c.Delete(c.Anchor)
	deadline := c.AwaitPhase(model.Scheduled).RemoveAt
	assertRefusedCommand(c, "cancel", "hold.inventoryd.dev")

	s.restart()
	assertRefusedCommand(c, "abandon", "Scheduled")
	assert.Equal(t, deadline, c.Status().RemoveAt)

	c.Patch(world.Stranger, c.Tracked, hold, "uninstalling")
	s.Daemon.Post(c.Path+"/remove", now)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Hold").Message, "uninstalling")
	s.restart()
	holdsPhase(c, model.Blocked)
	c.AssertAlive(made)

	c.Patch(world.Stranger, c.Tracked, hold, "null")
	c.AwaitPhase(model.Removed)
	c.AwaitGone(made)
	awaitEvents(c, model.Pending, model.Active, model.Scheduled, model.Blocked, model.Collecting, model.Removed)
}

func TestAnAnchorThatComesBackStopsTheRemoval(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {stuckAfter: 1s}")
	made := c.Install(world.ConfigMap(s.NewNamespace(), "stuck").With(finalizer), world.PriorityClass(c.Name, 1))
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	c.Create(fresh(c.Anchor))
	assert.Equal(t, 2, c.AwaitPhase(model.Active).Incarnation)
	c.Patch(world.Stranger, made[0], "metadata: {finalizers: null}")
	c.AssertAlive(made[1])
	c.Remove()
	c.AwaitGone(made...)
}

func TestAbandonAfterEndsWhatStaysBlocked(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {abandonAfter: 1s}")
	made := c.One(world.PriorityClass(c.Name, 1))
	c.Patch(world.Stranger, c.Tracked, hold, "for-ever")
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Abandoned)
	c.Patch(world.Stranger, c.Tracked, hold, "null")
	holdsPhase(c, model.Abandoned)
	c.AssertAlive(made)
	assert.Equal(t, string(model.OutcomeLeaked), c.Row("receipt", made).Outcome)
	awaitEvents(c, model.Abandoned)
}

func TestAClusterWithoutAnchorsGoesOnRemove(t *testing.T) {
	s := start(t)
	c := s.track(world.Home, world.Name(), "anchors: null, removal: {gracePeriod: 1h}")
	c.AwaitReady()
	made := c.One(world.PriorityClass(c.Name, 1))
	s.Daemon.Post(c.Path+"/remove", map[string]any{})
	c.AwaitPhase(model.Scheduled)
	s.Daemon.Post(c.Path+"/cancel", map[string]any{})
	assert.Equal(t, 1, c.AwaitPhase(model.Active).Incarnation)
	s.Daemon.Post(c.Path+"/remove", now)
	c.AwaitPhase(model.Removed)
	c.AwaitGone(made)
}

func TestAMoveIsNoRemoval(t *testing.T) {
	s := start(t)
	for _, marker := range []string{world.KeepMarker, `metadata: {annotations: {` + v1alpha1.MoveAnnotation + `: ""}}`} {
		for _, spec := range []string{"", protectBriefly} {
			c := s.cluster("%s", spec)
			made := c.One(world.PriorityClass(c.Name, 1))
			c.Patch(world.Stranger, c.Anchor, "%s", marker)
			c.Delete(c.Anchor)
			c.AwaitCondition(v1alpha1.ConditionAnchored, false, "AnchorMoved")
			c.AssertAlive(made)
			assert.Equal(t, model.Pending, c.Phase())
		}
	}
}

func TestAnUninstalledCRDIsNoRemoval(t *testing.T) {
	s := start(t)
	for _, down := range []bool{false, true} {
		crd, anchor := s.widget()
		c := s.anchoredBy([]*world.Object{anchor}, protectBriefly)
		made := c.One(world.PriorityClass(c.Name, 1))
		if down {
			s.Daemon.Kill()
		}
		c.Delete(crd)
		c.AwaitGone(crd)
		c.Create(fresh(crd))
		if down {
			s.restart()
		}
		c.AwaitCondition(v1alpha1.ConditionAnchored, false, "AnchorCRDUninstalled")
		holdsPhase(c, model.Pending)
		c.AssertAlive(made)
	}
}

func TestAnAnchorThatCannotBeReadIsNotGone(t *testing.T) {
	s := start(t)
	anchor, _, role := s.tenant(`"*"`)
	c := s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}", anchor.GetNamespace())
	c.AwaitReady()
	made := c.One(world.ConfigMap(anchor.GetNamespace(), "a"))
	c.Patch(world.Stranger, role, configMapRules, "delete")
	s.restart()
	c.AwaitCondition(v1alpha1.ConditionReady, false, "AnchorUnreadable")
	c.Delete(anchor)
	holdsPhase(c, model.Active)
	c.AssertAlive(made)
	c.Patch(world.Stranger, role, configMapRules, `"*"`)
	c.AwaitPhase(model.Removed)
	c.AwaitGone(made)
}

func TestADeletedTrackedClusterIsNoRemoval(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {gracePeriod: 1h}")
	made := c.One(world.PriorityClass(c.Name, 1))
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Scheduled)
	c.Delete(c.Tracked)
	world.Until(t, "the leak", func() bool {
		return len(s.Daemon.Rows("/leaks")) == 1
	})

	c.Tracked = c.Create(fresh(c.Tracked).With("spec: {removal: {gracePeriod: 0s}}"))
	c.AwaitPhase(model.Pending)
	holdsPhase(c, model.Pending)
	c.AssertAlive(made)
	s.Daemon.Post(c.Path+"/remove", now)
	c.AwaitGone(made)
}

func TestALostStoreCollectsOnlyOnRemove(t *testing.T) {
	s := start(t)
	gone, due, scheduled := s.cluster(""), s.cluster("removal: {protect: true, stuckAfter: 1s}"), s.cluster(protect)
	made := []*world.Object{gone.One(world.PriorityClass(gone.Name, 1)), due.One(world.PriorityClass(due.Name, 1))}
	stuck := blockOffboarding(due)
	require.Error(t, s.TryDelete(scheduled.Anchor))
	scheduled.AwaitPhase(model.Scheduled)

	s.Daemon.Kill()
	require.NoError(t, os.RemoveAll(s.Daemon.Dir))
	s.Delete(gone.Anchor)
	s.Patch(world.Stranger, stuck, "metadata: {finalizers: null}")
	s.restart()
	gone.AwaitCondition(v1alpha1.ConditionAnchored, false, "StoreChanged")
	due.AwaitCondition(v1alpha1.ConditionAnchored, false, "StoreChanged")
	scheduled.AwaitReady()
	assert.False(t, marked(s.Kube, scheduled.Anchor), "the label speaks of a removal that is forgotten")
	s.AssertAlive(made...)

	s.Daemon.Post(gone.Path+"/remove", now)
	s.Daemon.Post(due.Path+"/remove", now)
	s.AwaitGone(made[0], made[1], due.Anchor)
}

// blockOffboarding takes a protected cluster with no grace period as far as a
// terminating anchor, and returns the object that its removal is stuck on.
func blockOffboarding(c *world.Cluster) *world.Object {
	c.T.Helper()
	stuck := c.One(world.ConfigMap(c.Anchor.GetNamespace(), "stuck").With(finalizer))
	require.Error(c.T, c.TryDelete(c.Anchor))
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Stuck")
	require.Contains(c.T, c.Get(c.Anchor).GetFinalizers(), v1alpha1.AnchorFinalizer)
	return stuck
}
