//go:build browser

package browser_test

import (
	"fmt"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// hostile is a name that Kubernetes allows for a role.
const hostile = `<img src=x onerror="document.title='hacked'">`

const finalizer = "metadata: {finalizers: [example.com/cleanup]}"

func track(w *world.World, name, removal string) *world.Cluster {
	anchor := w.Create(world.ConfigMap(world.Home, name))
	c := w.Track(world.TrackedCluster(world.Home, name).With("spec: {removal: {%s}}", removal))
	c.Anchor = anchor
	c.AwaitReady()
	return c
}

// furnish gives a cluster something of each fate, and returns the claim that its anchor owns.
func furnish(c *world.Cluster) *world.Object {
	system, apps := c.Name+"-system", c.Name+"-apps"
	c.Install(world.Namespace(system), world.Namespace(apps), world.PriorityClass(c.Name+"-high", 1000))
	c.Await(world.Make("v1", "ServiceAccount", system, "default"))
	c.Install(world.Deployment(system, "agent", 2), world.Make("v1", "Secret", apps, "registry").With("stringData: {password: hunter2}"))
	for i := range 24 {
		c.Spawn(world.ConfigMap(system, fmt.Sprint("dashboard-", i+1)))
	}
	c.Create(world.Deployment(apps, "billing", 0).With("spec: {template: {spec: {imagePullSecrets: [{name: registry}]}}}"))
	c.AwaitRecorded(
		c.Adopt(c.Create(world.ConfigMap("kube-system", c.Name+"-dns"))),
		c.Create(world.PriorityClass(c.Name+"-batch", 10).With("%s", c.Marker())),
	)
	return c.One(world.Claim(world.Home, c.Name+"-data").OwnedBy(c.Anchor))
}

// populate makes a fleet with a cluster in each phase.
func populate(w *world.World) {
	w.Create(world.Make(v1alpha1.GroupVersion.String(), v1alpha1.PolicyKind, world.Home, "baseline").With("spec: {removal: {undoFor: 72h}}"))
	furnish(track(w, "dev", "gracePeriod: 48h"))
	track(w, "prod", "gracePeriod: 168h").Install(world.RBAC("ClusterRole", "", hostile).With("rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"))

	ended := track(w, "demo", "")
	furnish(ended)
	w.Delete(ended.Anchor)

	stuck := track(w, "load-test", "stuckAfter: 1s")
	stuck.Install(world.ConfigMap("default", "results").With(finalizer), world.ConfigMap("default", "targets"))
	w.Delete(stuck.Anchor)

	for name, grace := range map[string]string{"pr-1207": "3h", "pr-1214": "20h", "staging": "47h"} {
		c := track(w, name, "gracePeriod: "+grace)
		c.Install(world.PriorityClass(name, 1), world.ConfigMap("default", name))
		w.Delete(c.Anchor)
		c.AwaitPhase(model.Scheduled)
	}
	manual := track(w, "legacy", "approval: Manual")
	furnish(manual)
	w.Delete(manual.Anchor)
	manual.AwaitCondition(v1alpha1.ConditionReady, false, string(model.CauseAwaitingApproval))

	w.Track(world.TrackedCluster(world.Home, "edge")).AwaitPhase(model.Pending)
	stuck.AwaitPhase(model.Blocked)
	ended.AwaitPhase(model.Removed)
}
