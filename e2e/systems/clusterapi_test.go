package systems

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const clusterName = "cluster.x-k8s.io/cluster-name"

// clusterAPIAnchor is of the older version, which the presets do not name.
func clusterAPIAnchor(k *world.Kube, namespace, name string) *object {
	return custom(k, "cluster.x-k8s.io", "v1beta1", "Cluster", namespace, name)
}

func machines(k *world.Kube, namespace, cluster string) []*object {
	return createAll(k, "capi-machineset",
		labelled(custom(k, "cluster.x-k8s.io", "v1beta1", "Machine", namespace, "worker"), clusterName, cluster),
		labelled(custom(k, "infrastructure.cluster.x-k8s.io", "v1beta1", "DockerMachine", namespace, "worker"), clusterName, cluster))
}

// registerWithRancher makes the Rancher cluster as Turtles does.
func registerWithRancher(k *world.Kube, namespace, name string) *object {
	return k.CreateAs("manager", rancherAnchor(k, "c-"+world.Name()).With(
		"metadata: {labels: {cluster-api.cattle.io/capi-cluster-owner: %s, cluster-api.cattle.io/capi-cluster-owner-ns: %s}}, spec: {displayName: %[1]s}", name, namespace))
}

func TestClusterAPI(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	c := track(w, "cluster-api", w.Create(clusterAPIAnchor(w.Kube, ns, "dev")), "")
	ours := []*object{
		w.CreateAs("capi-kubeadmcontrolplane", labelled(secret(ns, "dev-kubeconfig"), clusterName, "dev")),
		w.CreateAs("manager", labelled(world.ConfigMap(ns, "dev-lock"), clusterName, "dev")),
	}
	hardware := machines(w.Kube, ns, "dev")
	users := w.CreateAs("kubectl-create", labelled(secret(ns, "dev-ca"), clusterName, "dev"))
	namesakes := w.CreateAs("manager", labelled(secret(w.NewNamespace(), "dev-kubeconfig"), clusterName, "dev"))

	c.Remove()
	w.AwaitGone(ours...)
	assertKept(c, model.ReasonSystem, hardware...)
	assertKept(c, model.ReasonUnproven, users)
	w.AssertAlive(namesakes)
}

func TestTurtles(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	c := track(w, "turtles", w.Create(clusterAPIAnchor(w.Kube, ns, "dev")), "")
	ours, namesakes := registerWithRancher(w.Kube, ns, "dev"), registerWithRancher(w.Kube, w.NewNamespace(), "dev")
	hardware := machines(w.Kube, ns, "dev")
	c.Remove()
	w.AwaitGone(ours)
	w.AssertAlive(append(hardware, namesakes)...)
}

func TestClusterctlMoveIsNoRemoval(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	anchor := w.Create(clusterAPIAnchor(w.Kube, ns, "dev"))
	clusters := []*world.Cluster{track(w, "cluster-api", anchor, ""), track(w, "turtles", anchor, "")}
	living := []*object{w.CreateAs("manager", labelled(secret(ns, "dev-kubeconfig"), clusterName, "dev")), registerWithRancher(w.Kube, ns, "dev")}

	w.Delete(w.Patch("clusterctl", anchor, `metadata: {annotations: {%s: ""}}`, v1alpha1.MoveAnnotation))
	for _, c := range clusters {
		c.AwaitCondition(v1alpha1.ConditionAnchored, false, "AnchorMoved")
	}
	w.AssertAlive(living...)
}

func TestClusterAPIFinishesItsTeardownFirst(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	cluster := w.Create(clusterAPIAnchor(w.Kube, ns, "dev").With("metadata: {finalizers: [cluster.cluster.x-k8s.io]}"))
	c := track(w, "cluster-api", cluster, "")
	kubeconfig := w.CreateAs("capi-kubeadmcontrolplane", labelled(secret(ns, "dev-kubeconfig"), clusterName, "dev"))
	w.Delete(cluster)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionReady, false, "Anchors").Message, "still terminating")
	w.AssertAlive(kubeconfig)
	w.Patch(world.Stranger, cluster, "metadata: {finalizers: null}")
	w.AwaitGone(kubeconfig)
}
