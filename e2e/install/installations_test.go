package install

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestInstallationsInTwoNamespacesNeverCollectOneCluster(t *testing.T) {
	t.Parallel()
	first, second := sharedSite(t).serve(), sharedSite(t)
	team := first.NewNamespace()
	spec := "serviceAccountName: " + first.tenant(team) + ", target: {namespaces: [" + team + "]}"
	own, going, staying := first.cluster(""), first.clusterIn(team, "%s", spec), first.clusterIn(team, "%s", spec)
	released, later := going.One(world.ConfigMap(team, world.Name())), staying.One(world.ConfigMap(team, world.Name()))
	first.Daemon.Post(going.Path+"/objects/"+released.UID()+"/release", nil)

	second.shard = first.shard
	second.serve()
	world.Until(t, "the second to stand aside", func() bool {
		return strings.Contains(second.Daemon.Log(), "leaves this cluster to the one in "+first.namespace)
	})
	going.Remove()
	first.AssertAlive(released)
	assert.Empty(t, second.Daemon.Rows("/clusters"))
	own.AwaitReady()

	marked := second.Patch(world.Stranger, own.Anchor, "metadata: {labels: {%s: 'true'}}", v1alpha1.MarkedForRemovalLabel)
	uninstall := func(s *site) {
		s.Daemon.Stop()
		out := world.Run(t, "", "uninstall", "--kubeconfig", s.Kubeconfig, "--namespace", s.namespace, "--shard", s.shard)
		assert.Zero(t, out.Code, out.Stderr)
	}
	uninstall(second)
	assert.Equal(t, marked.GetLabels(), first.Get(marked).GetLabels(), "the first's marks are not the second's to take")
	uninstall(first)
	second.serve()
	world.Until(t, "the second to take over", func() bool { return staying.Status().Installation == second.namespace })
	staying.AwaitReady()
	staying.Remove()
	first.AwaitGone(later)

	first.serve()
	world.Until(t, "the first to take its own back", func() bool { return own.Status().Installation == first.namespace })
	own.AwaitReady()
}

func TestANamespaceThatTheDaemonLeavesOutIsNotReleased(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	team, other := s.NewNamespace(), s.NewNamespace()
	limit := func(namespace string) {
		s.start(s.Kubeconfig, "--shard="+s.shard, "--namespaces="+namespace).awaitReady()
	}
	limit(team)
	c := s.cluster("")
	made := c.One(world.ConfigMap(team, world.Name()))

	limit(other)
	s.Delete(c.Anchor)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "").Message, "outside the namespaces")
	limit(team)
	c.AwaitPhase(model.Removed)
	s.AwaitGone(made)
}
