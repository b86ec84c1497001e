package install

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// standby starts a second daemon of the site's shard, and waits until it has seen the first.
func (s *site) standby() *site {
	second := s.beside(s.shard).start(s.Kubeconfig, "--shard="+s.shard)
	world.Until(s.t, "it to wait", func() bool { return strings.Contains(second.Daemon.Log(), "another daemon holds the Lease") })
	return second
}

func (s *site) awaitOusted() {
	s.t.Helper()
	world.Until(s.t, "the ousted daemon to end", func() bool { return !s.Daemon.Running() })
	assert.Contains(s.t, s.Daemon.Log(), "another daemon has taken the Lease "+s.namespace+"/"+s.name())
}

func TestASecondDaemonOfAShardWaitsUntilTheFirstHasGone(t *testing.T) {
	t.Parallel()
	first := sharedSite(t).serve()
	second := first.standby()
	doesItsJob(first.cluster(""), "default")
	c := first.cluster("")
	made := c.One(world.ConfigMap("default", world.Name()))
	assert.Empty(t, second.Daemon.Rows("/clusters"))

	store := c.Status().StoreID
	first.Daemon.Stop()
	world.Until(t, "the second to serve it", func() bool { return c.Status().StoreID != store })
	c.AwaitReady()
	c.Remove()
	second.AwaitGone(made)
}

func TestARestartKeepsTheLease(t *testing.T) {
	t.Parallel()
	s := sharedSite(t).serve()
	s.serve()
	assert.EqualValues(t, 0, s.lease().Field("spec", "leaseTransitions"))
}

func TestAStalledDaemonThatWasReplacedDeletesNothing(t *testing.T) {
	t.Parallel()
	first := sharedSite(t).serve()
	second, c := first.standby(), first.cluster("")
	released := c.One(world.ConfigMap("default", world.Name()))

	store := c.Status().StoreID
	first.Daemon.Signal(syscall.SIGSTOP)
	world.Until(t, "the second to serve it", func() bool { return c.Status().StoreID != store })
	c = second.view(c)
	c.AwaitRecorded(released)
	second.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	c.Remove()
	holder, status := second.lease().Field("spec", "holderIdentity"), c.Status()

	first.Daemon.Signal(syscall.SIGCONT)
	first.awaitOusted()
	second.AssertAlive(released)
	assert.Equal(t, holder, second.lease().Field("spec", "holderIdentity"))
	assert.Equal(t, status.StoreID, c.Status().StoreID)
}

func TestADaemonThatWasCutOffGoesOnUnlessAnotherHasLed(t *testing.T) {
	t.Parallel()
	first := sharedSite(t)
	link, err := controlplane.Delay(first.Config, 0)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	first.start(kubeconfigOf(t, link.Config), "--shard="+first.shard).awaitReady()
	c := first.cluster("")

	link.Cut()
	awaitProbe(t, first.metrics, "/readyz", http.StatusServiceUnavailable)
	link.Mend()
	first.awaitReady()
	doesItsJob(c, "default")

	second := first.standby()
	link.Cut()
	second.awaitReady()
	status, _ := probe(first.metrics, "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status, "both lead")
	second.Daemon.Stop()
	link.Mend()
	first.awaitOusted()
}

func TestAMissingRightToTheLeaseIsNamed(t *testing.T) {
	t.Parallel()
	s := sharedSite(t).serve()
	account := s.Create(world.Make("v1", "ServiceAccount", s.namespace, "reader"))
	role := s.Create(world.RBAC("Role", s.namespace, "reader").With(`rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}]`))
	s.Create(world.Binding(s.namespace, "reader", role, account))
	world.Until(t, "the binding", func() bool {
		return s.may(kube.ServiceAccountUser(s.namespace, "reader"), "get", "namespaces", s.namespace, "")
	})
	out := world.Run(t, "", "serve", "--kubeconfig", kubeconfigOf(t, s.ConfigFor(account)), "--data-dir", t.TempDir(), "--namespace", s.namespace, "--shard=other")
	assert.NotZero(t, out.Code)
	assert.Contains(t, out.Stderr, "take the Lease "+s.namespace+"/inventoryd-other")
}
