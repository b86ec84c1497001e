package systems

import (
	"testing"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func k3kAnchor(k *world.Kube, namespace, name string) *object {
	return k.Create(custom(k, "k3k.io", "v1beta1", "Cluster", namespace, name))
}

func k3kCopy(o, anchor *object) *object {
	return labelled(o, "k3k.io/clusterName", anchor.GetName()).OwnedBy(anchor)
}

func TestK3k(t *testing.T) {
	w := parallel(t)
	name := world.Name()
	anchor, namesake := k3kAnchor(w.Kube, w.NewNamespace(), name), k3kAnchor(w.Kube, w.NewNamespace(), name)
	c := track(w, "k3k", anchor, "")
	ours := createAll(w.Kube, "k3k-kubelet",
		k3kCopy(world.PriorityClass("high-"+name+"-686967682b646576", 1), anchor).With(world.KeepMarker),
		k3kCopy(world.ConfigMap(anchor.GetNamespace(), "coredns-kube-system-"+name), anchor))
	theirs := createAll(w.Kube, "k3k-kubelet",
		k3kCopy(world.PriorityClass("low-"+name, 1), namesake),
		k3kCopy(world.ConfigMap(namesake.GetNamespace(), "coredns-kube-system-"+name), namesake))
	overwritten := w.CreateAs("k3k-kubelet", k3kCopy(world.PriorityClass("both-"+name, 1), anchor))
	c.AwaitRecorded(append(ours, overwritten)...)
	w.Patch("k3k-kubelet", overwritten, "%s", world.Owners(namesake))

	c.Remove()
	w.AwaitGone(ours...)
	assertKept(c, model.ReasonReleased, overwritten)
	w.AssertAlive(theirs...)
}
