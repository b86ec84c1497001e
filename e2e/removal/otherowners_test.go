package removal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestASharedObjectGoesWithTheLastCluster(t *testing.T) {
	first, ns := start(t, "")
	last := first.Cluster("match: [{annotations: {example.com/also: %s}, managers: [another-system]}]", first.Name)
	shared := first.One(world.ConfigMap(ns, "shared").With("metadata: {annotations: {example.com/also: %s}}", first.Name))
	own := first.One(world.ConfigMap(ns, "own"))
	first.Remove()
	first.AwaitGone(own)
	assertLeft(first, shared, model.ReasonClaimedElsewhere, last.Name)
	last.Remove()
	last.AwaitGone(shared)
}

func TestADeletedTrackedClusterClaimsNothing(t *testing.T) {
	c, ns := start(t, "")
	typo := c.Track(world.TrackedCluster(world.Home, world.Name()).With("spec: {match: [{labels: {%s: %s}, managers: [%s]}]}", world.Marker, c.Name, world.Manager))
	typo.AwaitPhase(model.Pending)
	ours := c.One(world.ConfigMap(ns, "a"))
	typo.AwaitRecorded(ours)
	c.Delete(typo.Tracked)
	c.Remove()
	c.AwaitGone(ours)
}

const also = "metadata: {annotations: {example.com/also: %s}}"

func rivalOf(c *world.Cluster) *world.Cluster {
	return c.Cluster("match: [{annotations: {example.com/also: %s}, managers: [another-system]}]", c.Name)
}

func TestDeletingTheLastTrackedClusterDeletesNothing(t *testing.T) {
	first, ns := start(t, "")
	last := rivalOf(first)
	shared := first.One(world.ConfigMap(ns, "shared").With(also, first.Name))
	first.Remove()
	last.Delete(last.Tracked)
	world.Holds(t, "the shared object", 4*time.Second, func() bool { return first.Alive(shared) })
	first.Daemon.Post(first.Path+"/remove", nil)
	first.AwaitGone(shared)
}

func TestATenantsMarkerPinsNoCopy(t *testing.T) {
	t.Parallel()
	w, marker := world.New(t), world.Name()
	rules := "match: [{labels: {%s: %s}, managers: [%s], copiesKeepMarkers: true}]"
	c, ns := w.Cluster(rules, world.Marker, marker, world.Manager), w.NewNamespace()
	rivalOf(c)
	spawn := func(name string) *world.Object {
		return world.ConfigMap(ns, name).With("metadata: {labels: {%s: %s}}", world.Marker, marker)
	}
	copied := w.CreateAs(world.Manager, spawn("copied").With(also, c.Name))
	claimed := w.Patch("another-system", w.CreateAs(world.Manager, spawn("claimed")), also, c.Name)
	c.Remove()
	c.AwaitGone(copied)
	assertLeft(c, claimed, model.ReasonClaimedElsewhere, "")
}

func TestWhatFluxHasTakenOverStays(t *testing.T) {
	c, ns := start(t, "")
	c.Create(world.CRD("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "Namespaced"))
	release := c.Create(world.Make("helm.toolkit.fluxcd.io/v2", "HelmRelease", c.NewNamespace(), "web"))
	const labels = "metadata: {labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: %s}}"
	taken := c.Patch("helm-controller", c.One(world.ConfigMap(ns, "taken")), labels, release.GetNamespace())
	namesakes := c.One(world.ConfigMap(ns, "namesakes").With(labels, ns))
	c.Remove()
	c.AwaitGone(namesakes)
	assertLeft(c, taken, model.ReasonClaimedElsewhere, release.String())
	c.Delete(release)
	c.AwaitGone(taken)
}

func TestATenantIsNotToldItsRivalsName(t *testing.T) {
	t.Parallel()
	c := grantedTenant(world.New(t), "")
	rival := rivalOf(c)
	row := c.Row("plan", c.One(world.ConfigMap(c.Anchor.GetNamespace(), "shared").With(also, c.Name)))
	assert.Equal(t, string(model.ReasonClaimedElsewhere), row.Reason)
	assert.NotContains(t, row.Detail, rival.Name)
}

func TestATenantOfAnotherShardPinsNothingInSilence(t *testing.T) {
	c, ns := start(t, "")
	squatter := grantedTenant(c.World, "target: null")
	c.Patch(world.Stranger, squatter.Tracked, "metadata: {labels: {%s: nowhere}}, spec: {match: [{labels: {%s: %s}, managers: [any]}]}", v1alpha1.ShardLabel, world.Marker, c.Name)
	ours := c.One(world.ConfigMap(ns, "a"))
	awaitRow(c, "plan", ours, func(row world.Row) bool { return row.Action == string(model.Keep) })
	c.Remove()
	assertLeft(c, ours, model.ReasonUnverified, squatter.Name)
	c.Delete(squatter.Tracked)
	c.AwaitGone(ours)
}
