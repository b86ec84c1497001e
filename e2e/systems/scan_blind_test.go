package systems

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// This one is not parallel: it changes what every scan of its control plane sees.
func TestScanCallsNothingALeakWithoutTheAnchors(t *testing.T) {
	k := member(t)
	ns := k.NewNamespace()
	check := func(t *testing.T, kubeconfig, preset, why string, o *object) {
		t.Helper()
		found := runScan(t, kubeconfig)
		assert.Contains(t, found.whyUnjudged(preset), why)
		assert.Contains(t, found.stderr, preset)
		assert.Zero(t, found.of(o))
		assert.Empty(t, clean(t, kubeconfig, "--preset", preset).Items)
		k.AssertAlive(o)
	}

	t.Run("in a member", func(t *testing.T) {
		check(t, k.Kubeconfig, "karmada", "another API server", k.CreateAs(karmadaPush, world.ConfigMap(ns, "web").With("%s", karmadaMarkers("member1"))))
	})
	t.Run("without the CRD, and while it is uninstalled", func(t *testing.T) {
		crd := world.CRD("k3k.io", "v1beta1", "Cluster", "Namespaced")
		copied := k.CreateAs("k3k-kubelet", labelled(world.ConfigMap(ns, "copy"), "k3k.io/clusterName", "dev"))
		check(t, k.Kubeconfig, "k3k", "not installed", copied)

		held := k.Create(custom(k, "k3k.io", "v1beta1", "Cluster", ns, "held").With("metadata: {finalizers: [example.com/hold]}"))
		crd = k.Get(crd)
		k.Delete(crd)
		check(t, k.Kubeconfig, "k3k", "being uninstalled", copied)
		k.Patch(world.Stranger, held, "metadata: {finalizers: null}")
		k.AwaitGone(crd)
	})

	class := k.CreateAs("vcluster", vclusterClass(ns, "dev", "high"))
	t.Run("without the right to list them", func(t *testing.T) {
		account := k.Create(world.Make("v1", "ServiceAccount", ns, "reader"))
		role := k.Create(world.RBAC("ClusterRole", "", world.Name()).With(`rules: [{apiGroups: ["", scheduling.k8s.io], resources: ["*"], verbs: ["*"]}]`))
		k.Create(world.Binding("", role.GetName(), role, account))
		kubeconfig := writeKubeconfig(t, k.ConfigFor(account))
		world.Until(t, "the binding to count", func() bool { return runScan(t, kubeconfig).whyUnjudged("helm") == "" })
		check(t, kubeconfig, "vcluster", "forbidden", class)
	})
	t.Run("inside a vcluster", func(t *testing.T) {
		node := k.CreateAs("vcluster", labelled(world.Make("v1", "Node", "", "fake"), "vcluster.loft.sh/fake-node", "true"))
		defer k.Delete(node)
		check(t, k.Kubeconfig, "vcluster", "inside of a vcluster", class)
	})
	assert.Equal(t, "untracked", runScan(t, k.Kubeconfig).of(class).Reason)
}

func TestScanLooksAgainForAClusterThatIsBeingInstalled(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	var lists atomic.Int32
	var class *object
	var begun sync.Once
	kubeconfig := through(t, k, func(r *http.Request) {
		begun.Do(func() { class = k.CreateAs("vcluster", vclusterClass(ns, "dev", "high")) })
		if r.URL.Path == "/api/v1/services" && lists.Add(1) == 2 {
			vclusterAnchor(k, ns, "dev")
		}
	})
	assert.Empty(t, clean(t, kubeconfig, "-n", ns).Items)
	k.AssertAlive(class)
}

func TestScanWaitsOutTheMinimumAge(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	class := k.CreateAs("vcluster", vclusterClass(ns, "dev", "high"))
	assert.Contains(t, clean(t, k.Kubeconfig, "-n", ns, "--min-age", "1h").stderr, "last wrote")
	k.AssertAlive(class)
}

// planned returns a clean at the point where it asks.
func planned(t *testing.T, k *world.Kube, namespace string) (*scan.Cleaning, *scan.Removal) {
	t.Helper()
	report, err := scan.Run(t.Context(), scan.Options{Conn: k.Conn, Namespace: namespace, StuckAfter: time.Second})
	require.NoError(t, err)
	cleaning, err := report.Plan(t.Context())
	require.NoError(t, err)
	t.Cleanup(cleaning.Close)
	require.Len(t, cleaning.Removals, 1)
	require.Equal(t, model.Delete, cleaning.Removals[0].Plan[0].Action)
	return cleaning, cleaning.Removals[0]
}

func TestCleanStopsForWhatHappensWhileItAsks(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(k *world.Kube, ns string){
		"the cluster is redeployed": func(k *world.Kube, ns string) { vclusterAnchor(k, ns, "dev") },
		"its syncer still writes":   func(k *world.Kube, ns string) { k.CreateAs("vcluster", vclusterClass(ns, "dev", "new")) },
	} {
		t.Run(name, func(t *testing.T) {
			k := host(t)
			ns := k.NewNamespace()
			class := k.CreateAs("vcluster", vclusterClass(ns, "dev", "high"))
			cleaning, removal := planned(t, k, ns)
			meanwhile(k, ns)
			cleaning.Run(t.Context())
			require.ErrorIs(t, removal.Err, scan.ErrBack)
			k.AssertAlive(class)
		})
	}
}

func TestCleanDeletesOnlyWhatItShowed(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	made := createAll(k, "vcluster", vclusterClass(ns, "dev", "shown"), vclusterClass(ns, "dev", "pinned-late"),
		vclusterClass(ns, "dev", "unpinned-late"), vclusterClass(ns, "dev", "relabelled"))
	k.Patch(world.Stranger, made[2], world.KeepMarker)
	cleaning, removal := planned(t, k, ns)
	k.Patch(world.Stranger, made[1], world.KeepMarker)
	k.Patch(world.Stranger, made[2], "metadata: {annotations: null}")
	k.Patch(world.Stranger, made[3], "metadata: {labels: {%s: living}}", clusterName)
	child := k.Create(world.ConfigMap(ns, "child").OwnedBy(made[0]))

	cleaning.Run(t.Context())
	require.NoError(t, removal.Err)
	k.AwaitGone(made[0])
	k.AssertAlive(append(made[1:], child)...)
}

func TestCleanFailsIfAnObjectIsStuck(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	k.CreateAs("vcluster", vclusterClass(ns, "stuck", "high").With("metadata: {finalizers: [example.com/hold]}"))
	other := k.CreateAs("vcluster", vclusterClass(ns, "other", "high"))
	out := world.Run(t, "", "scan", "--clean", "--yes", "--stuck-after", "1s", "--kubeconfig", k.Kubeconfig, "-n", ns)
	assert.Equal(t, 7, out.Code)
	assert.Contains(t, out.Stderr, "example.com/hold")
	k.AwaitGone(other)
}
