package install

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestADeletedNamespaceStopsNoOther(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	gone, team := world.Namespace(s.NewNamespace()), s.NewNamespace()
	s.install("--set=namespaces={" + gone.GetName() + "," + team + "}")
	s.Delete(gone)
	world.Until(t, "the namespace to go", func() bool { return s.Get(gone) == nil })
	s.runPod()
	assert.Contains(t, s.Daemon.Log(), "may not be listed")

	doesItsJob(s.cluster(""), team)
	doesItsJob(s.clusterIn(team, "serviceAccountName: %s, target: {namespaces: [%s]}", s.tenant(team), team), team)
	s.uninstall(s.Kubeconfig)
}

func TestClustersThatCannotBeListedLoseNothingAndResume(t *testing.T) {
	t.Parallel()
	s, member := sharedSite(t), world.Shared(t, "member")
	team, there := s.NewNamespace(), member.NewNamespace()
	s.install("--set=namespaces={" + team + "}")
	s.runPod()
	for _, namespace := range []string{s.namespace, team} {
		s.Create(s.KubeconfigSecret("member", member.Config).With(`metadata: {namespace: %s, annotations: {inventoryd.dev/credential: "true"}}`, namespace))
	}
	const target = "target: {kubeconfigSecretRef: {name: member, key: value}, namespaces: [%s]}"
	leaving := s.cluster(target, there)
	hidden := s.clusterIn(team, "serviceAccountName: %s, match: [{labels: {both: x}, managers: [%s]}], "+target, s.tenant(team), world.Manager, there)
	leaving.Target, hidden.Target = member, member
	own := leaving.One(world.ConfigMap(there, "own"))
	shared := leaving.One(world.ConfigMap(there, "shared").With("metadata: {labels: {both: x}}"))
	hidden.AwaitRecorded(shared)

	s.Daemon.Stop()
	binding := s.Get(world.RBAC("RoleBinding", team, s.name()+"."+s.namespace))
	s.Delete(binding)
	world.Until(t, "the right to end", func() bool { return !s.may(s.account(), "list", "secrets", team, "") })
	s.runPod()
	leaving.Remove()
	member.AwaitGone(own)
	assert.Equal(t, string(model.ReasonClaimedElsewhere), leaving.Row("receipt", shared).Reason)
	s.Delete(hidden.Anchor)
	member.AssertAlive(shared)

	s.Create(binding.With("metadata: {resourceVersion: null, uid: null}"))
	hidden.AwaitPhase(model.Removed)
	member.AwaitGone(shared)
}

func TestTheWayFromClusterWideToNamespaced(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	team := s.NewNamespace()
	namespaced := "--set=namespaces={" + team + "}"
	s.install()
	s.runPod()
	c := s.cluster("")
	made := c.One(world.ConfigMap(team, world.Name()))
	out, err := s.helm(s.Kubeconfig, "upgrade", chart, namespaced).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "From cluster-wide to namespaced")

	old, _ := s.pod("daemon")
	s.uninstall(s.Kubeconfig)
	s.AwaitGone(old)
	assert.Empty(t, s.clusterWide())
	succeed(t, tool(t, "kubectl", s.Kubeconfig, "create", "role", s.name(), "-n", "kube-system", "--verb=get", "--resource=namespaces", "--resource-name=kube-system"))
	succeed(t, tool(t, "kubectl", s.Kubeconfig, "create", "rolebinding", s.name(), "-n", "kube-system", "--role="+s.name(), "--serviceaccount="+s.namespace+":"+s.name()))
	s.install("--skip-crds", namespaced, "--set=api.enabled=true")
	succeed(t, s.helm(s.Kubeconfig, "upgrade", chart, namespaced, "--set=api.enabled=true")) // a ClusterRole alone is no obstacle
	s.runPod()
	c.Remove()
	s.AwaitGone(made)
}
