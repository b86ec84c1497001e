package offboard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// unmarkable returns a tenant's cluster whose removal is asked for, and whose Role may not patch the anchor.
func (s *site) unmarkable() (c *world.Cluster, anchor, role *world.Object) {
	anchor, _, role = s.tenant("get, list, watch, delete")
	c = s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, "+protectBriefly, anchor.GetNamespace())
	c.AwaitReady()
	require.Error(s.T, s.TryDelete(anchor))
	return c, anchor, role
}

func TestTurningProtectOffCancelsUntilAnAnchorIsDeleted(t *testing.T) {
	s := start(t)
	c, anchor, _ := s.unmarkable()
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Anchors")
	c.Patch(world.Stranger, c.Tracked, "spec: {removal: {protect: false}}")
	c.AwaitPhase(model.Active)
	s.AssertAlive(anchor)
}

func TestRemovingALabelCancelsThoughAnotherAnchorHasNone(t *testing.T) {
	s := start(t)
	first, _, role := s.tenant("get")
	namespace := first.GetNamespace()
	second := s.Create(world.ConfigMap(namespace, "second"))
	s.Patch(world.Stranger, role, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, delete]},`+
		`{apiGroups: [""], resources: [configmaps], resourceNames: [%s], verbs: [patch]}]`, first.GetName())
	c := s.track(namespace, first.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, "+protect+
		", anchors: [{apiVersion: v1, kind: ConfigMap, name: %s}, {apiVersion: v1, kind: ConfigMap, name: second}]", namespace, first.GetName())
	c.AwaitReady()
	require.Error(t, s.TryDelete(first))
	c.AwaitPhase(model.Scheduled)
	require.True(t, marked(s.Kube, first))
	require.False(t, marked(s.Kube, second))
	s.Patch(world.Stranger, first, label, "null")
	c.AwaitPhase(model.Active)
}

func TestARemovalThatEndsWithoutItsIdentityLeavesNoFinalizer(t *testing.T) {
	s := start(t)
	anchor, _, role := s.tenant(`"*"`)
	c := s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, removal: {protect: true, stuckAfter: 1s}", anchor.GetNamespace())
	c.Anchor = anchor
	c.AwaitReady()
	blockOffboarding(c)
	s.Delete(role)
	// An open watch outlives the right to it, and a blocked removal only waits on that. An edit makes it read again.
	edits := 0
	world.Until(t, "the anchors to be unreadable", func() bool {
		edits++
		s.Patch(world.Stranger, c.Tracked, "spec: {removal: {undoFor: %dh}}", edits)
		time.Sleep(200 * time.Millisecond)
		blocked := meta.FindStatusCondition(c.Status().Conditions, v1alpha1.ConditionBlocked)
		return blocked != nil && blocked.Reason == "Anchors"
	})
	s.Daemon.Post(c.Path+"/abandon", nil)
	s.AwaitGone(anchor)
}

func TestAReplacedTrackedClusterLeavesNoMark(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {protect: true, stuckAfter: 1s}")
	blockOffboarding(c)
	s.Daemon.Kill()
	s.Delete(c.Tracked)
	s.Create(world.ConfigMap(world.Home, c.Name))
	successor := s.track(world.Home, c.Name, "")
	s.restart()
	s.AwaitGone(c.Anchor)
	successor.AwaitReady()
}

func TestASharedAnchorStaysUntilTheLastRemovalEnds(t *testing.T) {
	s := start(t)
	quick := s.cluster(protectBriefly)
	slow := s.anchoredBy([]*world.Object{quick.Anchor}, protectBriefly)
	stuck := slow.One(world.ConfigMap(s.NewNamespace(), "a").With(finalizer))
	quick.Patch(world.Stranger, quick.Tracked, hold, "first")
	slow.Patch(world.Stranger, slow.Tracked, hold, "first")
	require.Error(t, s.TryDelete(quick.Anchor))
	for _, c := range []*world.Cluster{quick, slow} {
		c.AwaitPhase(model.Blocked)
	}
	slow.Patch(world.Stranger, slow.Tracked, hold, "null")
	quick.Patch(world.Stranger, quick.Tracked, hold, "null")
	quick.AwaitPhase(model.Removed)
	holdsPhase(slow, model.Collecting)
	assert.NotNil(t, s.Get(quick.Anchor))
	s.Patch(world.Stranger, stuck, "metadata: {finalizers: null}")
	s.AwaitGone(quick.Anchor)
}
