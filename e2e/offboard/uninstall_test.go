package offboard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func (s *site) uninstall(flags ...string) world.Output {
	return world.Run(s.T, "", append([]string{"uninstall", "--kubeconfig", s.Kubeconfig}, flags...)...)
}

// It covers every shard, so it runs before the parallel tests resume.
func TestUninstallWithNoDaemonLeavesOnlyTheTrackedObjects(t *testing.T) {
	s, member := alone(t), world.Shared(t, "member")
	scheduled := s.remote(member, member.Config, "removal: {protect: true, gracePeriod: 1h, guard: [syncer]}")
	due := s.cluster("removal: {protect: true, stuckAfter: 1s, guard: [syncer]}")
	untracked := s.cluster("removal: {protect: true, stuckAfter: 1s, guard: [syncer]}")
	remote, local := scheduled.One(world.PriorityClass(scheduled.Name, 1)), due.One(world.PriorityClass(due.Name, 1))
	require.Error(t, s.TryDelete(scheduled.Anchor))
	scheduled.AwaitPhase(model.Scheduled)
	s.Patch(world.Stranger, due.Anchor, finalizer)
	blockOffboarding(due)
	blockOffboarding(untracked)
	s.Daemon.Stop()
	s.Delete(untracked.Tracked)

	out := s.uninstall("--dry-run")
	require.Zero(t, out.Code, out.Stderr)
	assert.Contains(t, out.Stdout, untracked.Anchor.GetName())
	assert.Len(t, policies(scheduled), perGuard(member))
	assert.NotNil(t, s.Get(s.registration()))
	assert.True(t, marked(s.Kube, scheduled.Anchor))

	out = s.uninstall()
	require.Zero(t, out.Code, out.Stderr)
	assert.Nil(t, s.Get(s.registration()))
	for _, c := range []*world.Cluster{scheduled, due, untracked} {
		assert.Empty(t, policies(c))
	}
	assert.False(t, marked(s.Kube, scheduled.Anchor))
	assert.Equal(t, []string{"example.com/cleanup"}, s.Get(due.Anchor).GetFinalizers())
	assert.Nil(t, s.Get(untracked.Anchor))
	s.AssertAlive(local, scheduled.Anchor, scheduled.Tracked)
	member.AssertAlive(remote)
	assert.Contains(t, s.uninstall().Stdout, "Found nothing")

	s.restart()
	scheduled.AwaitReady()
}

func TestUninstallStopsADaemonThatRuns(t *testing.T) {
	s := start(t)
	other := alone(t)
	c, spared := s.cluster("removal: {protect: true, guard: [syncer]}"), other.cluster("removal: {protect: true, guard: [syncer]}")
	out := s.uninstall("--shard", s.shard)
	require.Zero(t, out.Code, out.Stderr)
	world.Until(t, "the daemon to end", func() bool { return !s.Daemon.Running() })
	assert.Nil(t, s.Get(s.registration()))
	assert.Empty(t, policies(c))
	admin(t, s.Kube).awaitAllowed(c.Anchor)
	assert.Len(t, policies(spared), perGuard(s.Kube))
	assert.ErrorContains(t, s.TryDelete(spared.Anchor), "inventoryd protects")

	s.restart()
	assert.Error(t, admin(t, s.Kube).awaitRefused(c.Anchor), "to start it again is to install it again")
}

func TestADaemonInAPodIdlesAfterUninstall(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	s := alone(t)
	c := s.cluster("removal: {protect: true, guard: [syncer]}")
	out := s.uninstall("--shard", s.shard)
	require.Zero(t, out.Code, out.Stderr)
	s.Delete(c.Anchor)
	holdsPhase(c, model.Active)
	assert.Nil(t, s.Get(s.registration()))
	assert.Empty(t, policies(c))
	assert.True(t, s.Daemon.Running())
}

func TestUninstallNamesWhatItCannotReach(t *testing.T) {
	s, member := startGuarding(t), world.Shared(t, "member")
	link, err := controlplane.Delay(member.Config, 0)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	anchor, _, _ := s.tenant(`"*"`)
	const grant = "metadata: {annotations: {" + v1alpha1.CredentialAnnotation + ": %q}}"
	secret := s.Create(s.KubeconfigSecret("member", link.Config).With("metadata: {namespace: %s}", anchor.GetNamespace()).With(grant, "true"))
	c := s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {kubeconfigSecretRef: {name: member}}, "+guarding)
	c.Target = member
	c.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	s.Daemon.Kill()

	s.Patch(world.Stranger, secret, grant, "false")
	out := s.uninstall("--shard", s.shard)
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, v1alpha1.CredentialAnnotation)
	s.Delete(world.Make("coordination.k8s.io/v1", "Lease", world.Home, "inventoryd-"+s.shard))

	s.Patch(world.Stranger, secret, grant, "true")
	link.Cut()
	out = s.uninstall("--shard", s.shard, "--ignore-unreachable")
	assert.Zero(t, out.Code)
	assert.Contains(t, out.Stderr, "kubectl delete")
	assert.Len(t, policies(c), 2)

	link.Mend()
	assert.Zero(t, s.uninstall("--shard", s.shard).Code)
	assert.Empty(t, policies(c))
}
