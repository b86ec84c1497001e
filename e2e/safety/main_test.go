// Package safety tests, through the built binary, what makes inventoryd safe to
// switch on and to leave running: approvals, the brake, undo, policies and expiry.
package safety

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestMain(m *testing.M) { world.Main(m) }

// shared runs a test beside others, on the package's daemon.
func shared(t *testing.T) *world.World {
	t.Parallel()
	return world.New(t)
}

// site is a daemon of a test's own, in a namespace of its own, and so apart from the package's.
type site struct {
	*world.World
	namespace, shard, metrics string
}

func newSite(t *testing.T, flags ...string) *site {
	t.Parallel()
	k := world.New(t).Kube
	s := &site{World: &world.World{T: t, Kube: k, Daemon: world.NewDaemon(t, k.Kubeconfig)}, namespace: k.NewNamespace(), shard: world.Name()}
	s.Daemon.Namespace = s.namespace
	s.restart(flags...)
	return s
}

func (s *site) restart(flags ...string) {
	var err error
	s.metrics, err = controlplane.FreeAddress()
	require.NoError(s.T, err)
	s.Daemon.Stop()
	s.Daemon.Start(append(flags, "--shard", s.shard, "--metrics-listen", s.metrics)...)
}

// clusters makes some, and waits until they are Ready. spec is YAML to merge into the default.
func (s *site) clusters(n int, spec string) (clusters []*world.Cluster) {
	for range n {
		name := world.Name()
		anchor := s.Create(world.ConfigMap(s.namespace, name))
		c := s.Track(world.TrackedCluster(s.namespace, name).With("metadata: {labels: {inventoryd.dev/shard: %s}}, spec: {%s}", s.shard, spec))
		c.Anchor, clusters = anchor, append(clusters, c)
	}
	for _, c := range clusters {
		c.AwaitReady()
	}
	return clusters
}

func (s *site) cluster(spec string) *world.Cluster { return s.clusters(1, spec)[0] }

func (s *site) scrape() string {
	response, err := http.Get("http://" + s.metrics + "/metrics")
	require.NoError(s.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.T, err)
	return string(text)
}

func nameOf(c *world.Cluster) string { return c.Tracked.GetNamespace() + "/" + c.Name }

// exits checks a command's exit code, and returns all that it printed.
func exits(t testing.TB, code int, out world.Output) string {
	t.Helper()
	assert.Equal(t, code, out.Code, "%s%s", out.Stdout, out.Stderr)
	return out.Stdout + out.Stderr
}

func awaitReason(c *world.Cluster, o *world.Object, reason model.Reason) {
	c.T.Helper()
	world.Until(c.T, o.String()+" to stay as "+string(reason), func() bool { return c.Row("objects", o).Reason == string(reason) })
}
