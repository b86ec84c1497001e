package discover

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/deploy/crd"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
)

const patience, tick = 30 * time.Second, 20 * time.Millisecond

var (
	plane *controlplane.Plane
	admin dynamic.Interface
	fresh atomic.Int32

	namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	services   = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	secrets    = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	crds       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

func TestMain(m *testing.M) {
	var err error
	plane, err = controlplane.Start(context.Background(), controlplane.Options{NoControllers: true})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer plane.Stop()
	admin = dynamic.NewForConfigOrDie(plane.Config)
	m.Run()
}

var installCRD sync.Once

// create retries, as a new kind is served only after a moment. The object goes with the test.
func create(t *testing.T, resource schema.GroupVersionResource, format string, args ...any) {
	t.Helper()
	o := createForGood(t, resource, fmt.Sprintf(format, args...))
	t.Cleanup(func() {
		_ = admin.Resource(resource).Namespace(o.GetNamespace()).Delete(context.Background(), o.GetName(), metav1.DeleteOptions{})
	})
}

func createForGood(t *testing.T, resource schema.GroupVersionResource, manifest string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &o.Object))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := admin.Resource(resource).Namespace(o.GetNamespace()).Create(t.Context(), o, metav1.CreateOptions{})
		assert.NoError(c, err)
	}, patience, tick)
	return o
}

func newNamespace(t *testing.T) string {
	t.Helper()
	installCRD.Do(func() { createForGood(t, crds, string(crd.TrackedClusters)) })
	name := fmt.Sprintf("ns%d", fresh.Add(1))
	createForGood(t, namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")
	return name
}

func service(t *testing.T, namespace, name, labels string) {
	t.Helper()
	create(t, services, "{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {clusterIP: None}}", namespace, name, labels)
}

func vcluster(t *testing.T, namespace, name string) {
	t.Helper()
	service(t, namespace, name, "app: vcluster, release: "+name)
}

func trackedCluster(t *testing.T, namespace, name, spec string) {
	t.Helper()
	create(t, trackedClusters, "{apiVersion: inventoryd.dev/v1alpha1, kind: TrackedCluster, metadata: {namespace: %s, name: %s}, spec: %s}", namespace, name, spec)
}

// daemon is a running discovery, and a count of its requests.
type daemon struct {
	home          string
	writes, lists atomic.Int32
	stop          func()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func start(t *testing.T, o Options, recheck time.Duration) *daemon {
	d := &daemon{home: o.Namespace}
	if o.Config == nil {
		o.Config = plane.Config
	}
	o.Config, o.Log = rest.CopyConfig(o.Config), slog.New(slog.NewTextHandler(t.Output(), nil))
	o.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				d.writes.Add(1)
			} else if r.URL.Path == "/apis/inventoryd.dev/v1alpha1/trackedclusters" {
				d.lists.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, run(ctx, o, intervals{retry: 50 * time.Millisecond, recheck: recheck})) })
	d.stop = func() { cancel(); running.Wait() }
	t.Cleanup(d.stop)
	return d
}

// awaitPasses returns once two whole passes have begun and ended.
func (d *daemon) awaitPasses(t *testing.T) {
	t.Helper()
	target := d.lists.Load() + 3
	require.Eventually(t, func() bool { return d.lists.Load() >= target }, patience, tick)
}

// await waits until inventoryd's namespace holds exactly these TrackedClusters.
func (d *daemon) await(t *testing.T, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		list, err := admin.Resource(trackedClusters).Namespace(d.home).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		var got []string
		for _, item := range list.Items {
			got = append(got, item.GetName())
		}
		assert.ElementsMatch(c, want, got)
	}, patience, tick)
}

func (d *daemon) get(t *testing.T, name string) *unstructured.Unstructured {
	t.Helper()
	tc, err := admin.Resource(trackedClusters).Namespace(d.home).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return tc
}
