package removal

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestANamespaceGoesUnlessItIsShared(t *testing.T) {
	c, _ := start(t, "")
	own, shared := c.One(world.Namespace(world.Name())), c.One(world.Namespace(world.Name()))
	agents := c.Install(world.Deployment(own.GetName(), "agent", 1), world.ConfigMap(shared.GetName(), "agent"))
	c.Create(world.Make("coordination.k8s.io/v1", "Lease", own.GetName(), "leader"))
	c.Await(world.ConfigMap(own.GetName(), "kube-root-ca.crt"))
	foreign := c.Create(world.Make("v1", "Secret", shared.GetName(), "billing"))
	c.Remove()

	assert.Nil(t, c.Get(own), "Removed comes after the namespace has gone")
	c.AwaitGone(agents...)
	c.AssertAlive(foreign)
	assertLeft(c, shared, model.ReasonSharedNamespace, "Secret/"+shared.GetName()+"/billing")
}

func TestACRDGoesOnlyWhenToldAndEmpty(t *testing.T) {
	c, ns := start(t, "removal: {deleteCRDs: true}")
	var crds, ours []*world.Object
	for range 2 {
		group := world.Name() + ".example.com"
		crds = append(crds, c.One(world.CRD(group, "v1", "Widget", "Namespaced")))
		ours = append(ours, c.One(world.Make(group+"/v1", "Widget", ns, "ours")))
	}
	theirs := c.Create(world.Make(ours[1].GetAPIVersion(), "Widget", ns, "theirs"))
	dependent := c.Patch(world.Stranger, c.Create(world.PriorityClass(c.Name, 1)), "%s", world.Owners(crds[0]))
	c.Remove()
	c.AwaitGone(crds[0], ours[1])
	c.AssertAlive(theirs, dependent)
	assertLeft(c, crds[1], model.ReasonCRD, "Widget/"+ns+"/theirs")
}

func TestAKeptObjectOutlivesEveryOwnerAboveIt(t *testing.T) {
	c, ns := start(t, "")
	top := c.One(world.ConfigMap(ns, "top"))
	middle := c.Create(world.ConfigMap(ns, "middle").OwnedBy(top))
	sibling := c.Create(world.ConfigMap(ns, "sibling").OwnedBy(middle))
	kept := c.Create(world.ConfigMap(ns, "kept").OwnedBy(middle).With("metadata: {annotations: {helm.sh/resource-policy: keep}}"))
	c.Remove()
	c.AwaitGone(top, middle, sibling)
	c.AssertAlive(kept)
	assertLeft(c, kept, model.ReasonKeepMarker, "helm.sh/resource-policy")
}

func TestWhatIsInUseGoesOnceThatEnds(t *testing.T) {
	c, ns := start(t, "")
	class := world.Make("storage.k8s.io/v1", "StorageClass", "", c.Name).With("provisioner: example.com/none")
	made := c.Install(world.PriorityClass(c.Name, 1), class, world.RBAC("ClusterRole", "", c.Name), world.ConfigMap(ns, "settings"))
	users := []*world.Object{
		c.Create(world.Deployment(ns, "theirs", 0).With("spec: {template: {spec: {priorityClassName: %s}}}", c.Name)),
		c.Create(world.Claim(ns, "theirs").With("spec: {storageClassName: %s}", c.Name)),
		c.Create(world.Binding(ns, "theirs", made[2], world.Make("v1", "ServiceAccount", ns, "default"))),
		c.Create(world.Deployment(ns, "reader", 0).With("spec: {template: {spec: {volumes: [{name: v, configMap: {name: settings}}]}}}")),
	}
	unused := c.Install(world.PriorityClass(c.Name+"-own", 1), world.Deployment(ns, "ours", 1).With("spec: {template: {spec: {priorityClassName: %s-own}}}", c.Name))
	c.Remove()

	c.AwaitGone(unused...)
	for i, o := range made {
		assertLeft(c, o, model.ReasonInUse, users[i].GetKind()+"/"+ns+"/"+users[i].GetName())
	}
	c.Delete(users...)
	c.AwaitGone(made...)
	awaitRow(c, "receipt", made[0], func(r world.Row) bool { return r.Outcome == "deleted" })
}

func TestWhatIsNeverInventorydsToDelete(t *testing.T) {
	c, _ := start(t, "")
	node := c.One(world.Make("v1", "Node", "", c.Name).With("spec: {unschedulable: true}"))
	t.Cleanup(func() { c.Delete(node) })
	builtin := c.Adopt(world.Namespace("kube-public"))
	c.AwaitRecorded(builtin)
	c.Daemon.Post(c.Path+"/objects/"+builtin.UID()+"/claim", nil)
	c.Remove()
	assertLeft(c, node, model.ReasonSystem, "Node")
	assertLeft(c, builtin, model.ReasonSystem, "built-in")
}

func TestALateObjectIsALeakUntilTheNextRemove(t *testing.T) {
	c, ns := start(t, "")
	c.Remove()
	late := c.Spawn(world.ConfigMap(ns, "late"))
	awaitRow(c, "receipt", late, func(r world.Row) bool { return r.Reason == "late" })
	assertLeft(c, late, model.ReasonLate, "after the removal")
	c.Daemon.Post(c.Path+"/remove", nil)
	c.AwaitGone(late)
	c.AwaitPhase(model.Removed)
}
