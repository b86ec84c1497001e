// The control planes have no nodes, so the tests stand in for the kubelet: they
// run a pod's arguments with its ServiceAccount's token.
package install

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestMain(m *testing.M) { world.Main(m) }

const (
	checkout = "../.."
	chart    = checkout + "/deploy/chart"
)

// tool returns helm or kubectl, with no settings but a kubeconfig.
func tool(t *testing.T, name, kubeconfig string, args ...string) *exec.Cmd {
	path, err := programs.Find(t.Context(), name)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, out)
	return string(out)
}

func kubeconfigOf(t *testing.T, config *rest.Config) string {
	content, err := controlplane.KubeconfigFor(config)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func freeAddress(t *testing.T) string {
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	return address
}

// probe returns the status 0 if nothing answers.
func probe(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func awaitProbe(t *testing.T, address, path string, want int) {
	t.Helper()
	world.Until(t, path+" to answer "+http.StatusText(want), func() bool { status, _ := probe(address, path); return status == want })
}

// site is one daemon's place on a control plane. Tests that share the plane keep apart by their shards.
type site struct {
	*world.World
	t                *testing.T
	namespace, shard string
	// metrics and api are the running daemon's addresses.
	metrics, api string
}

func newSite(t *testing.T, k *world.Kube, namespace, shard string) *site {
	world.Binary(t) // its build holds the harness's lock, and would use up another test's patience
	return &site{World: &world.World{T: t, Kube: k}, t: t, namespace: namespace, shard: shard}
}

func sharedSite(t *testing.T) *site {
	k := world.Shared(t, "home")
	return newSite(t, k, k.NewNamespace(), world.Name())
}

func (s *site) name() string { return strings.TrimSuffix("inventoryd-"+s.shard, "-") }

// start runs a daemon, in the site's folder if it has one.
func (s *site) start(kubeconfig string, flags ...string) *site {
	s.t.Helper()
	if s.Daemon == nil {
		s.Daemon = world.NewDaemon(s.t, kubeconfig)
	}
	s.Daemon.Kubeconfig, s.Daemon.Namespace, s.metrics = kubeconfig, s.namespace, freeAddress(s.t)
	s.Daemon.Restart(append(flags, "--metrics-listen="+s.metrics)...)
	return s
}

// serve runs the site's shard as the admin, and waits until it leads.
func (s *site) serve() *site {
	s.t.Helper()
	s.start(s.Kubeconfig, "--shard="+s.shard).awaitReady()
	return s
}

func (s *site) awaitReady() {
	s.t.Helper()
	awaitProbe(s.t, s.metrics, "/readyz", http.StatusOK)
}

// cluster makes a Ready one of the site's shard. spec is YAML to merge into the default.
func (s *site) cluster(spec string, args ...any) *world.Cluster {
	s.t.Helper()
	return s.clusterIn(s.namespace, spec, args...)
}

func (s *site) clusterIn(namespace, spec string, args ...any) *world.Cluster {
	s.t.Helper()
	name := world.Name()
	anchor := s.Create(world.ConfigMap(namespace, name))
	tc := world.TrackedCluster(namespace, name).With("spec: {"+spec+"}", args...)
	if s.shard != "" {
		tc.SetLabels(map[string]string{v1alpha1.ShardLabel: s.shard})
	}
	c := s.Track(tc)
	c.Anchor = anchor
	c.AwaitReady()
	return c
}

// doesItsJob checks that a removal takes what the system created, and not what it adopted.
func doesItsJob(c *world.Cluster, namespace string, more ...*world.Object) {
	c.T.Helper()
	made := c.Install(append(more, world.ConfigMap(namespace, world.Name()))...)
	adopted := c.Adopt(c.Create(world.ConfigMap(namespace, world.Name())))
	c.AwaitRecorded(adopted)
	c.Remove()
	c.AwaitGone(made...)
	c.AssertAlive(adopted)
}
