package systems

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestAProtectedVclusterSaysWhenAnUninstallHasDamagedIt(t *testing.T) {
	t.Parallel()
	home, shard := world.Shared(t, "home"), world.Name()
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	w := &world.World{T: t, Kube: home, Daemon: world.NewDaemon(t, home.Kubeconfig).Start("--shard", shard, "--webhook-listen", address, "--webhook-url", "https://"+address)}
	r := newRelease(t, home, "dev")
	r.chart = "umbrella"
	namespace := w.CreateAs("vcluster", world.Namespace(world.Name()).With(`metadata: {annotations: {vcluster.loft.sh/created: "true"}}`))
	r.namespace = namespace.GetName()
	r.helm("install")
	c := w.Track(labelled(presetCluster("vcluster", r.namespace, "dev", "removal: {protect: true, gracePeriod: 1h, deleteVolumes: true}"), v1alpha1.ShardLabel, shard))
	c.AwaitReady()

	_, err = r.try("uninstall")
	require.Error(t, err)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionDamaged, true, "").Message, "ServiceAccount/"+r.namespace+"/vc-dev")
	w.Daemon.Post(c.Path+"/cancel", nil)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionReady, false, "PartlyUninstalled").Message, "helm rollback -n "+r.namespace+" dev")
	r.helm("rollback", "1")
	c.AwaitReady()

	role := w.Await(everything("vc-dev-v-" + r.namespace))
	w.Daemon.Post(c.Path+"/remove", map[string]any{"now": true})
	c.AwaitPhase(model.Removed)
	w.AwaitGone(role, namespace)
}

func TestAReleaseThatLivesOnWithoutItsVclusterKeepsItsRecords(t *testing.T) {
	w := parallel(t)
	r := newRelease(t, w.Kube, "dev")
	r.chart = "umbrella"
	r.helm("install", "--set=other=true")
	c := track(w, "vcluster", w.Await(service(r.namespace, "dev")), "")
	class := w.CreateAs("vcluster", vclusterClass(r.namespace, "dev", "high"))
	// The host's own Helm takes a copy over. That it is among the vcluster's managers makes this no write of the system's.
	taken := w.Patch("helm", w.CreateAs("vcluster", vclusterClass(r.namespace, "dev", "taken")),
		"metadata: {annotations: {meta.helm.sh/release-name: classes, meta.helm.sh/release-namespace: default}}")
	c.AwaitRecorded(class, taken)

	r.helm("upgrade", "--set=other=true,without=true")
	c.AwaitPhase(model.Removed)
	w.AwaitGone(class)
	assertKept(c, model.ReasonClaimedElsewhere, taken)
	require.Len(t, r.records(), 2)
	assertKept(c, model.ReasonInUse, r.records()...)
	w.AssertAlive(r.configMap("other"))
}

func TestARemovalYieldsToANewInstallAndToAnotherRelease(t *testing.T) {
	w := parallel(t)
	namespace := w.NewNamespace()
	c := track(w, "vcluster", vclusterAnchor(w.Kube, namespace, "dev"), "")
	class := w.CreateAs("vcluster", vclusterClass(namespace, "dev", "high"))
	child := w.CreateAs("a-controller", world.ConfigMap(namespace, "child").OwnedBy(class))
	c.AwaitRecorded(class, child)
	w.Patch("helm", child, "metadata: {annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: %s}}", namespace)
	record := w.CreateAs("Helm", world.Make("v1", "Secret", namespace, "sh.helm.release.v1.dev.v1").With(
		"metadata: {labels: {owner: helm, name: dev, status: pending-install}}"))

	w.Delete(w.Get(service(namespace, "dev")))
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionReady, false, "Anchors").Message, record.String())
	w.AssertAlive(class, record)
	w.Delete(record)
	c.AwaitPhase(model.Removed)
	assertKept(c, model.ReasonClaimedElsewhere, child)
}
