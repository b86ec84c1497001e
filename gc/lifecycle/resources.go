package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/policy"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// resources reads and writes the TrackedClusters.
type resources struct {
	client    rest.Interface
	scheme    *runtime.Scheme
	informers []*informer
	roster    roster.Roster

	mu sync.RWMutex
	// standIns are the TrackedClusters of namespaces that have not been listed, as
	// the store last knew them. Unknown is not absent: they are not run, but they
	// keep their say in objects.
	standIns map[model.Key]*v1alpha1.TrackedCluster
}

// informer follows the TrackedClusters of one namespace, or of all.
type informer struct {
	cache.SharedIndexInformer
	namespace string
	listed    cache.DoneChecker
	// refused is closed at the first 403 in a namespace that the daemon can do without.
	refused chan struct{}
}

func (c *Controller) makeInformers() error {
	r := &c.resources
	r.scheme, r.standIns = runtime.NewScheme(), map[model.Key]*v1alpha1.TrackedCluster{}
	if err := v1alpha1.AddToScheme(r.scheme); err != nil {
		return err
	}
	config := rest.CopyConfig(c.Home.Config)
	config.APIPath, config.GroupVersion, config.ContentType = "/apis", &v1alpha1.GroupVersion, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(r.scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, c.Home.HTTP)
	if err != nil {
		return err
	}
	r.client = client
	c.policies, err = policy.Follow(client, c.Namespace, c.wakeAll)
	if err != nil {
		return err
	}
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{corev1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		informer, err := c.newInformer(namespace, cache.NewListWatchFromClient(client, v1alpha1.Resource, namespace, fields.Everything()))
		if err != nil {
			return err
		}
		r.informers = append(r.informers, informer)
	}
	return nil
}

func (c *Controller) newInformer(namespace string, lw *cache.ListWatch) (*informer, error) {
	i := &informer{SharedIndexInformer: kube.NewInformer(lw, &v1alpha1.TrackedCluster{}, c.wentBack), namespace: namespace, refused: make(chan struct{})}
	handler, err := i.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.changed(nil, obj.(*v1alpha1.TrackedCluster)) },
		UpdateFunc: func(old, obj any) { c.changed(old.(*v1alpha1.TrackedCluster), obj.(*v1alpha1.TrackedCluster)) },
		DeleteFunc: c.deleted,
	})
	if err != nil {
		return nil, err
	}
	i.listed = handler.HasSyncedChecker()
	refuse := sync.OnceFunc(func() { close(i.refused) })
	return i, i.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if !apierrors.IsForbidden(err) || namespace == metav1.NamespaceAll || namespace == c.Namespace {
			cache.DefaultWatchErrorHandler(ctx, r, err)
			return
		}
		c.Log.Warn("a namespace's TrackedClusters may not be listed: restore its Role, or take it out of --namespaces", "namespace", namespace, "error", err)
		refuse()
	})
}

func (c *Controller) changed(old, tc *v1alpha1.TrackedCluster) {
	key := roster.KeyOf(tc)
	c.resources.dropStandIn(key)
	c.resources.roster.Set(tc)
	if old == nil || !sameOrders(old, tc) || tc.Status.Sequence < old.Status.Sequence {
		c.wake(key, c.handles(tc))
	}
}

func (c *Controller) deleted(obj any) {
	name, _ := cache.DeletionHandlingObjectToName(obj) // every object has a name
	key := model.Key{Namespace: name.Namespace, Name: name.Name}
	c.resources.roster.Remove(key)
	c.wake(key, false)
}

// sameOrders tells whether two versions of a TrackedCluster ask for the same. Nil is none.
func sameOrders(a, b *v1alpha1.TrackedCluster) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.UID == b.UID && a.Generation == b.Generation && a.Labels[v1alpha1.ShardLabel] == b.Labels[v1alpha1.ShardLabel] &&
		(a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) && describeHolds(a) == describeHolds(b) &&
		a.Status.Installation == b.Status.Installation
}

// describeHolds returns "" if there are none.
func describeHolds(tc *v1alpha1.TrackedCluster) string {
	var holds []string
	for _, name := range tc.Holds() {
		holds = append(holds, fmt.Sprintf("%s%s (%q)", v1alpha1.HoldPrefix, name, tc.Annotations[v1alpha1.HoldPrefix+name]))
	}
	if len(holds) == 0 {
		return ""
	}
	return "held by " + strings.Join(holds, ", ")
}

// known returns a cluster's TrackedCluster as the informer has it, its stand-in, or nil.
func (r *resources) known(key model.Key) *v1alpha1.TrackedCluster {
	r.mu.RLock()
	standIn := r.standIns[key] // first, because it is dropped only after the real one is cached
	r.mu.RUnlock()
	return cmp.Or(r.cached(key), standIn)
}

func (r *resources) cached(key model.Key) *v1alpha1.TrackedCluster {
	for _, informer := range r.informers {
		if obj, ok, _ := informer.GetStore().GetByKey(key.String()); ok {
			return obj.(*v1alpha1.TrackedCluster)
		}
	}
	return nil
}

// read asks the API server, and returns nil if there is none.
func (r *resources) read(ctx context.Context, key model.Key) (*v1alpha1.TrackedCluster, error) {
	tc := &v1alpha1.TrackedCluster{}
	err := r.client.Get().Namespace(key.Namespace).Resource(v1alpha1.Resource).Name(key.Name).Timeout(kube.Timeout).Do(ctx).Into(tc)
	switch {
	case kube.Absent(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the TrackedCluster: %w", err)
	}
	return tc, nil
}

// writeStatus fails if the status has another sequence than was last seen, so that the evidence of a restore is not overwritten.
func (r *resources) writeStatus(ctx context.Context, tc *v1alpha1.TrackedCluster, lastSeen int64, status *v1alpha1.Status) (*v1alpha1.TrackedCluster, error) {
	operations := []map[string]any{{"op": "test", "path": "/metadata/uid", "value": tc.UID}}
	if lastSeen != 0 {
		operations = append(operations, map[string]any{"op": "test", "path": "/status/sequence", "value": lastSeen})
	}
	patch, err := json.Marshal(append(operations, map[string]any{"op": "add", "path": "/status", "value": status}))
	if err != nil {
		return nil, err
	}
	written := &v1alpha1.TrackedCluster{}
	return written, r.client.Patch(types.JSONPatchType).Namespace(tc.Namespace).Resource(v1alpha1.Resource).Name(tc.Name).
		SubResource("status").Body(patch).Timeout(kube.Timeout).Do(ctx).Into(written)
}
