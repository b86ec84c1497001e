package systems

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// vclusterAnchor makes the Service as the chart does.
func vclusterAnchor(k *world.Kube, namespace, name string) *object {
	return k.CreateAs("helm", service(namespace, name).With("metadata: {labels: {app: vcluster, release: %s}}", name))
}

// vclusterClass returns the copy of a PriorityClass.
func vclusterClass(namespace, cluster, name string) *object {
	marker := namespace + "-x-" + cluster
	return labelled(world.PriorityClass("vcluster-"+name+"-x-"+marker, 1000), vclusterMarker, marker)
}

// assertProven checks that every copy is the syncer's creation, and nothing else is in question.
func assertProven(c *world.Cluster, r *replay, copies int) {
	c.T.Helper()
	require.Len(c.T, r.copies(), copies)
	c.AwaitRecorded(r.copies()...)
	// Endpoints may be seen before their Service.
	assert.EventuallyWithT(c.T, func(t *assert.CollectT) {
		for _, row := range c.ByUID("objects") {
			// A controller that lags may make Endpoints for a Service that has gone, and delete them again.
			if row.Kind != "Endpoints" || row.State != string(model.Gone) {
				assert.Contains(t, []model.Origin{model.Created, model.Derived}, model.Origin(row.Origin), "%+v", row)
			}
		}
	}, 10*time.Second, 50*time.Millisecond)
	rows := c.ByUID("objects")
	for _, o := range r.copies() {
		assert.Equal(c.T, string(model.Created), rows[o.UID()].Origin, o.String())
	}
}

// uninstallAndRedeploy starts from the recorded running state.
func uninstallAndRedeploy(c *world.Cluster, r *replay) {
	c.T.Helper()
	c.AwaitReady()
	assertProven(c, r, 18)

	r.reach("after-uninstall")
	c.AwaitPhase(model.Removed)
	require.Len(c.T, r.copies("PriorityClass", "StorageClass"), 5)
	c.AwaitGone(r.copies("PriorityClass", "StorageClass")...) // one has the tenant's keep marker
	assertKept(c, model.ReasonVolume, r.copies("PersistentVolume")...)
	c.AssertAlive(c.Await(world.Claim(r.namespace, "data-dev-0")), c.Get(world.Namespace(r.namespace)))

	r.reach("after-redeploy")
	c.AwaitReady()
	assert.Equal(c.T, 2, c.Status().Incarnation)
	assertProven(c, r, 7)
	c.AssertAlive(r.copies()...)
}

func TestVclusterRecordingWhileWatched(t *testing.T) {
	w := parallel(t)
	track(w, "vcluster", vclusterAnchor(w.Kube, w.NewNamespace(), "first"), "") // so that the watches run
	r := newReplay(t, w.Kube)
	c := w.Track(presetCluster("vcluster", r.namespace, "dev", ""))
	r.reach("running")
	uninstallAndRedeploy(c, r)
}

func TestVclusterRecordingFoundByAList(t *testing.T) {
	w := world.New(t)
	w.Daemon.Kill()
	r := newReplay(t, w.Kube)
	r.reach("running")
	// A syncer writes to its copies all their life, so its entry is no longer as old as they are.
	time.Sleep(2100 * time.Millisecond)
	for _, o := range r.copies() {
		w.Patch("vcluster", o, "metadata: {annotations: {synced: again}}")
	}
	w.Daemon.Start()
	uninstallAndRedeploy(w.Track(presetCluster("vcluster", r.namespace, "dev", "")), r)
}

func TestVclusterRedeployWithinTheGracePeriodKeepsItsCopies(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	c := track(w, "vcluster", vclusterAnchor(w.Kube, ns, "dev"), "removal: {gracePeriod: 1h}")
	class := w.CreateAs("vcluster", vclusterClass(ns, "dev", "high"))
	c.AwaitRecorded(class)
	w.Delete(c.Anchor)
	c.AwaitPhase(model.Scheduled)
	vclusterAnchor(w.Kube, ns, "dev") // with its data store, it takes the copy over without a write
	c.AwaitReady()
	w.AssertAlive(class)

	w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}")
	c.Remove()
	w.AwaitGone(class)
}

func TestVclusterTraps(t *testing.T) {
	w := parallel(t)
	ns, elsewhere := w.NewNamespace(), w.NewNamespace()
	c := track(w, "vcluster", vclusterAnchor(w.Kube, ns, "dev"), "")
	syncer := w.CreateAs("helm", statefulSet(ns, "dev", 0))
	ours := createAll(w.Kube, "vcluster",
		vclusterClass(ns, "dev", "high"),
		vclusterClass(ns, "dev", "tenants-pin").With(world.KeepMarker),
		labelled(world.ConfigMap(ns, "a-x-default-x-dev"), vclusterMarker, "dev").With("metadata: {annotations: {helm.sh/resource-policy: keep}}"))
	pinned := w.Patch("kubectl-annotate", w.CreateAs("vcluster", vclusterClass(ns, "dev", "hosts-pin")), world.KeepMarker)
	namesakes := createAll(w.Kube, "vcluster",
		vclusterClass(elsewhere, "dev", "high"),
		labelled(world.ConfigMap(elsewhere, "a-x-default-x-dev"), vclusterMarker, "dev"),
		labelled(world.ConfigMap(ns, "of-a-cluster-with-an-odd-name"), vclusterMarker, ns+"-x-dev"))
	imported := w.Patch("vcluster", w.Create(world.Namespace(world.Name())),
		`metadata: {labels: {%s: %s-x-dev}, annotations: {vcluster.loft.sh/object-imported: "true"}}`, vclusterMarker, ns)
	c.AwaitRecorded(append(ours, pinned, imported)...)

	w.Delete(c.Anchor)
	world.Holds(t, "no removal starts while the syncer runs", 2*time.Second, func() bool { return c.Phase() == model.Active })
	w.AssertAlive(ours...)

	orphan := w.Create(world.Make("v1", "Pod", ns, "dev-0").With("metadata: {labels: {app: vcluster, release: dev}}, spec: {containers: [{name: syncer, image: none}]}"))
	w.Delete(syncer)
	w.Patch(world.Stranger, c.Tracked, "spec: {removal: {stuckAfter: 1s}}")
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Anchors").Message, orphan.String())
	w.AssertAlive(ours...)

	w.Delete(orphan)
	c.AwaitPhase(model.Removed)
	w.AwaitGone(ours...)
	assertKept(c, model.ReasonKeepMarker, pinned)
	assertKept(c, model.ReasonAdopted, imported)
	w.AssertAlive(namesakes...)
}

func TestVclusterWithACutMarker(t *testing.T) {
	w := parallel(t)
	// The marker is cut as this name was: vcluster-system-cluster-critical-x-platform-engineering-x-integration.
	ns := w.Create(world.Namespace("vcluster-system-cluster-critical-x-platform-engineering")).GetName()
	c := track(w, "vcluster", vclusterAnchor(w.Kube, ns, "integration"), "")
	class := w.CreateAs("vcluster", labelled(world.PriorityClass("vcluster-"+world.Name(), 1), vclusterMarker, "vcluster-system-cluster-critical-x-platform-engineer-cea3ed07a9"))
	c.Remove()
	w.AwaitGone(class)
}
