package safety

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestAManualRemovalWaitsAndReportsWhatItWouldDelete(t *testing.T) {
	w := shared(t)
	c, namespace := w.Cluster("removal: {approval: Manual}"), w.NewNamespace()
	goes, spared := c.One(world.ConfigMap(namespace, "goes")), c.One(world.ConfigMap(namespace, "spared"))
	w.Delete(c.Anchor)
	awaitReason(c, spared, model.ReasonAwaitingApproval)
	c.AwaitCondition(v1alpha1.ConditionReady, false, "AwaitingApproval")
	assert.Equal(t, model.Scheduled, c.Phase())

	w.Patch(world.Stranger, spared, world.KeepMarker)
	awaitReason(c, spared, "")
	assert.Contains(t, exits(t, 0, w.Daemon.Run("leaks", nameOf(c))), "goes")
	w.AssertAlive(goes)

	receipt := exits(t, 0, world.Output{Stdout: w.Daemon.Run("remove", nameOf(c), "--yes", "--wait").Stdout})
	assert.Regexp(t, "1 deleted, .* 1 kept, 0 leaked.\n.*: inventoryd undo "+nameOf(c)+"\n$", receipt)
	w.AwaitGone(goes)
	w.AssertAlive(spared)
}

func TestWhatBecameDueWhileObservingWaitsAfterwards(t *testing.T) {
	s := newSite(t, "--observe-only")
	clusters, namespace := s.clusters(3, "serviceAccountName: nobody, removal: {protect: true}"), s.NewNamespace()
	var objects []*world.Object
	for _, c := range clusters {
		objects = append(objects, c.One(world.ConfigMap(namespace, c.Name)))
	}
	for i, c := range clusters[:2] {
		s.Delete(c.Anchor)
		awaitReason(c, objects[i], model.ReasonAwaitingApproval)
	}
	assert.Contains(t, exits(t, 4, s.Daemon.Run("remove", "--waiting", "--yes")), "only observes")
	metrics := s.scrape()
	assert.Contains(t, metrics, `reason="awaiting-approval"} 1`)
	assert.NotContains(t, metrics, "inventoryd_time_until_removal_seconds{")

	for _, c := range clusters {
		s.Patch(world.Stranger, c.Tracked, "spec: {serviceAccountName: null, removal: {protect: null}}")
	}
	s.restart()
	clusters[2].AwaitReady()
	clusters[2].Remove() // it goes by itself, which also gives the others time to
	s.AssertAlive(objects[:2]...)

	assert.Contains(t, exits(t, 4, s.Daemon.Run("remove", "--waiting")), "2 clusters: 2 to delete, 0 to keep.")
	s.AssertAlive(objects[:2]...)
	exits(t, 0, s.Daemon.Run("remove", "--waiting", "--yes", "--wait"))
	s.AwaitGone(objects...)
}

func TestTheBrakeHoldsAMassRemovalAcrossARestart(t *testing.T) {
	s := newSite(t)
	clusters, brief := s.clusters(12, "removal: {gracePeriod: 1h}"), s.cluster("")
	namespace, back, approved, held := s.NewNamespace(), clusters[0], clusters[1], clusters[2]
	objects := map[*world.Cluster]*world.Object{}
	for _, c := range []*world.Cluster{back, approved, held} {
		objects[c] = c.One(world.ConfigMap(namespace, c.Name))
	}
	for _, c := range clusters[:9] {
		s.Delete(c.Anchor)
		c.AwaitPhase(model.Scheduled)
	}
	assert.Contains(t, s.scrape(), "inventoryd_mass_removal_clusters 0")
	s.Delete(clusters[9].Anchor)
	for _, c := range clusters[:10] {
		c.AwaitCondition(v1alpha1.ConditionMassRemoval, true, "")
	}
	assert.Contains(t, s.scrape(), "inventoryd_mass_removal_clusters 10")
	brief.Remove() // a short grace period is not held

	s.restart()
	s.Create(world.ConfigMap(s.namespace, back.Name))
	back.AwaitReady()
	for _, c := range []*world.Cluster{approved, held} {
		s.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}")
		c.AwaitCondition(v1alpha1.ConditionBlocked, true, "MassRemoval")
	}
	assert.Contains(t, s.scrape(), "inventoryd_mass_removal_clusters 9")
	exits(t, 0, s.Daemon.Run("remove", nameOf(approved), nameOf(clusters[3]), "--yes"))
	s.AwaitGone(objects[approved])
	s.AssertAlive(objects[held], objects[back])
}
