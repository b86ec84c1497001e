package removal

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// leakOf returns an object's reason in /leaks, or "".
func leakOf(c *world.Cluster, o *world.Object) model.Reason {
	rows := c.Daemon.Rows("/leaks")
	if i := slices.IndexFunc(rows, func(row world.Row) bool { return row.UID == o.UID() }); i >= 0 {
		return model.Reason(rows[i].Reason)
	}
	return ""
}

func awaitLeak(c *world.Cluster, o *world.Object, reason model.Reason) {
	c.T.Helper()
	world.Until(c.T, o.String()+" to leak as "+string(reason), func() bool { return leakOf(c, o) == reason })
}

func TestAnIdentityThatGoesDuringTheGracePeriodBlocks(t *testing.T) {
	t.Parallel()
	for _, lost := range [][2]string{{"v1", "ServiceAccount"}, {"rbac.authorization.k8s.io/v1", "RoleBinding"}} {
		c := grantedTenant(world.New(t), "removal: {gracePeriod: 1h}")
		ours := c.One(world.ConfigMap(c.Anchor.GetNamespace(), "ours"))
		c.Delete(c.Anchor)
		c.AwaitPhase(model.Scheduled)
		c.Delete(world.Make(lost[0], lost[1], c.Anchor.GetNamespace(), "cleaner"))
		c.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 2s}}")
		c.AwaitPhase(model.Blocked)
		awaitLeak(c, ours, model.ReasonDenied)
		c.Daemon.Post(c.Path+"/abandon", nil)
		c.AwaitPhase(model.Abandoned)
	}
}

func TestATenantWhoseNamespaceGoesLeavesNoSilentLeak(t *testing.T) {
	t.Parallel()
	c := grantedTenant(world.New(t), "target: null")
	namespace := c.Anchor.GetNamespace()
	role := c.Create(world.RBAC("ClusterRole", "", c.Name).With(`rules: [{apiGroups: ["*"], resources: [priorityclasses, configmaps], verbs: ["*"]}]`))
	c.Create(world.Binding("", c.Name, role, world.Make("v1", "ServiceAccount", namespace, "cleaner")))
	outside, inside := c.One(world.PriorityClass(c.Name, 1)), c.One(world.ConfigMap(namespace, "inside"))
	c.Delete(c.Tracked)
	world.Until(t, "the cluster to be untracked", func() bool {
		var cluster struct{ Phase model.Phase }
		c.Daemon.Call("GET", c.Path, nil, &cluster)
		return cluster.Phase == model.Pending
	})
	assert.Empty(t, leakOf(c, outside))
	c.Delete(world.Namespace(namespace))
	awaitLeak(c, outside, model.ReasonUntracked)
	assert.Empty(t, leakOf(c, inside), "it goes with the namespace")
}

func TestWhatNoSweepWillDeleteIsALeak(t *testing.T) {
	c, ns := alone(t, "")
	used := c.One(world.ConfigMap(ns, "used"))
	user := c.Create(world.Deployment(ns, "user", 0).With("spec: {template: {spec: {volumes: [{name: v, configMap: {name: used}}]}}}"))
	c.Remove()
	assertLeft(c, used, model.ReasonInUse, "")
	c.Daemon.Stop()
	c.Delete(c.Tracked, user)
	c.Daemon.Start()
	awaitLeak(c, used, model.ReasonUntracked)
	c.AssertAlive(used)
}

func TestALeakOutlastsAnIncarnationOnAnotherTarget(t *testing.T) {
	c, secret := remote(t, admin)
	unproven := c.Target.Create(world.PriorityClass(c.Name, 1).With("%s", c.Marker()))
	c.Remove()
	awaitLeak(c, unproven, model.ReasonUnproven)

	redeploy := func(on *world.Kube) {
		rotate(c, secret, on.Config)
		c.Anchor = c.Create(world.ConfigMap(world.Home, c.Name))
		c.AwaitReady()
	}
	redeploy(c.Kube)
	assert.Equal(t, model.ReasonUnproven, leakOf(c, unproven))
	c.Remove()
	redeploy(c.Target)
	assert.Empty(t, leakOf(c, unproven), "it is a living cluster's again")
}
