package speed

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// The host that the benchmarks share, and the CRDs of a member.
const (
	hostCRDs, memberCRDs = 300, 120
	hostNamespaces       = 50
	// Each namespace has so many Pods, custom resources and other objects, which makes 30,000 in all.
	podsEach, customEach, othersEach = 100, 20, 480
	// churnEvery is the pause between two changes by others.
	churnEvery = 100 * time.Millisecond
)

var populate sync.Once

// newHost returns a daemon of the benchmark's own, on a busy control plane.
func newHost(b *testing.B, rtt time.Duration) *rig {
	k := world.Shared(b, "host")
	populate.Do(func() { (&rig{World: &world.World{T: b, Kube: k}}).populate() })
	r := rigOn(b, k, rtt)
	ctx, stop := context.WithCancel(context.Background())
	var churning sync.WaitGroup
	churning.Go(func() { r.churn(ctx) })
	b.Cleanup(func() {
		stop()
		churning.Wait()
		r.Daemon.Stop()
		all := r.Resource(world.TrackedCluster(world.Home, ""))
		require.NoError(b, all.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return r
}

func customGroup(i int) string { return fmt.Sprintf("group%d.example.com", i/10) }
func customKind(i int) string  { return fmt.Sprintf("Kind%dx", i) }

func (r *rig) installCRDs(n int) {
	var crds []*world.Object
	for i := range n {
		crds = append(crds, world.CRD(customGroup(i), "v1", customKind(i), []string{"Namespaced", "Namespaced", "Namespaced", "Cluster"}[i%4]))
	}
	r.createAll(world.Stranger, crds)
	for i := range n {
		r.Resource(world.Make(customGroup(i)+"/v1", customKind(i), "", "")) // it waits until the kind is served
	}
}

func foreignNamespace(i int) string { return fmt.Sprint("team-", i%hostNamespaces) }

func foreignPod(namespace, name string) *world.Object {
	return world.Make("v1", "Pod", namespace, name).With(
		"metadata: {labels: {app: app}}, spec: {containers: [{name: c, image: none, envFrom: [{configMapRef: {name: settings}}], resources: {requests: {cpu: 10m}}}]}")
}

func (r *rig) populate() {
	r.installCRDs(hostCRDs)
	var namespaces, objects []*world.Object
	for i := range hostNamespaces {
		namespace := foreignNamespace(i)
		namespaces, objects = append(namespaces, world.Namespace(namespace)), append(objects, tenantMix(namespace, namespace, othersEach)...)
		for j := range podsEach {
			objects = append(objects, foreignPod(namespace, fmt.Sprint("pod-", j)))
		}
		for j := range customEach {
			objects = append(objects, world.Make(customGroup(4*j)+"/v1", customKind(4*j), namespace, "one").With("spec: {text: %s}", strings.Repeat("x", 256)))
		}
	}
	for _, namespace := range r.createAll(world.Stranger, namespaces) {
		r.Await(world.Make("v1", "ServiceAccount", namespace.GetName(), "default"))
	}
	r.createAll(world.Stranger, objects)
}

// churn replaces a Pod at every fifth turn, and edits a ConfigMap at the others.
func (r *rig) churn(ctx context.Context) {
	core := r.Conn.Dynamic
	for turn := 0; pace.Sleep(ctx, churnEvery); turn++ {
		namespace := foreignNamespace(turn / 5)
		// A change that fails is only one fewer.
		if turn%5 != 0 {
			patch := fmt.Appendf(nil, `{"data": {"turn": "%d"}}`, turn)
			_, _ = core.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(namespace).Patch(ctx, namespace+"-000000", types.MergePatchType, patch, metav1.PatchOptions{})
			continue
		}
		pods := core.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace)
		_ = pods.Delete(ctx, "pod-0", metav1.DeleteOptions{})
		_, _ = pods.Create(ctx, foreignPod(namespace, "pod-0").Unstructured, metav1.CreateOptions{})
	}
}

// load is what an API server has answered of lists, to anyone.
type load struct{ lists, bytes float64 }

func (r *rig) load() load {
	text := serverMetrics(r.T, r.Kube)
	// Admission itself lists a namespace's LimitRanges when a Pod is created there.
	isList := func(labels map[string]string) bool {
		return labels["verb"] == "LIST" && (labels["resource"] != "limitranges" || labels["scope"] != "namespace")
	}
	return load{sum(r.T, text, "apiserver_request_total", isList), sum(r.T, text, "apiserver_response_sizes", isList)}
}

func (r *rig) loadOf(work func()) load {
	before := r.load()
	work()
	after := r.load()
	return load{after.lists - before.lists, after.bytes - before.bytes}
}

// settle waits until the API server is asked for no more lists, as it is while a daemon starts.
func (r *rig) settle() {
	world.Until(r.T, "the lists to end", func() bool { return r.loadOf(func() { time.Sleep(2 * time.Second) }).lists == 0 })
}
