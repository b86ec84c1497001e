package safety

import (
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// tapped is a member that counts the lists that it is asked for, and that can stop answering.
type tapped struct {
	mu    sync.Mutex
	lists map[string]int
	// hangAtDelete makes it hang from the next DELETE on.
	hangAtDelete, hangs atomic.Bool
}

var offered = []string{"configmaps", "secrets", "namespaces", "roles", "customresourcedefinitions", "apiservices"}

func tappedCluster(w *world.World, removal string) (*world.Cluster, *tapped) {
	tap := &tapped{lists: map[string]int{}}
	config := w.Front(offered, func(out http.ResponseWriter, r *http.Request, proxy httputil.ReverseProxy) {
		if r.Method == http.MethodDelete && tap.hangAtDelete.Load() {
			tap.hangs.Store(true)
		}
		for tap.hangs.Load() && r.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		if resource := path.Base(r.URL.Path); r.Method == http.MethodGet && slices.Contains(offered, resource) && !r.URL.Query().Has("watch") {
			tap.mu.Lock()
			tap.lists[resource]++
			tap.mu.Unlock()
		}
		proxy.ServeHTTP(out, r)
	})
	credential := w.Create(w.KubeconfigSecret(world.Name(), config))
	return w.Cluster("target: {kubeconfigSecretRef: {name: %s}}, removal: {%s}", credential.GetName(), removal), tap
}

// take returns the lists since the last call.
func (t *tapped) take() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	lists := t.lists
	t.lists = map[string]int{}
	return lists
}

func TestABlockedRemovalWaitsOnTheWatch(t *testing.T) {
	w := shared(t)
	c, tap := tappedCluster(w, "stuckAfter: 1s")
	held := c.One(world.ConfigMap(w.NewNamespace(), "held").With("metadata: {finalizers: [example.com/hold]}"))
	tap.take()
	w.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Stuck")
	assert.Equal(t, 1, tap.take()["roles"], "a kind that it does not touch is listed once")

	for i := range 30 {
		w.Patch(world.Stranger, held, "metadata: {annotations: {beat: '%d'}}", i)
		time.Sleep(100 * time.Millisecond)
	}
	assert.Empty(t, tap.take())
	w.Patch(world.Stranger, held, "metadata: {finalizers: null}")
	c.AwaitPhase(model.Removed)
}

func TestARefusedDeleteIsRetriedWithNoList(t *testing.T) {
	w := shared(t)
	c, tap := tappedCluster(w, "")
	namespace := w.NewNamespace()
	refused := c.One(world.ConfigMap(namespace, "refused"))
	webhook := w.Create(world.Make("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", namespace).With(
		"webhooks: [{name: dead.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: missing}}, "+
			"namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]}]", namespace))
	world.Until(t, "the webhook to be called", func() bool {
		return w.Resource(refused).Delete(t.Context(), refused.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})
	w.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Denied")
	tap.take()
	time.Sleep(3 * time.Second) // for two retries
	assert.Empty(t, tap.take())
	w.Delete(webhook)
	w.AwaitGone(refused)
}

func TestAMemberThatHangsBlocksTheRemoval(t *testing.T) {
	w := shared(t)
	c, tap := tappedCluster(w, "")
	made := c.One(world.ConfigMap(w.NewNamespace(), "made"))
	tap.hangAtDelete.Store(true)
	w.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unreachable")
	tap.hangAtDelete.Store(false)
	tap.hangs.Store(false)
	w.AwaitGone(made)
}
