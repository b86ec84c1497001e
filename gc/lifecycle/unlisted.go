package lifecycle

import (
	"context"
	"encoding/json"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// informer follows the TrackedClusters of one namespace, or of all.
type informer struct {
	cache.SharedIndexInformer
	namespace string
	listed    cache.DoneChecker
	// refused is closed at the first 403 in a namespace that the daemon can do without.
	refused chan struct{}
}

func (c *Controller) newInformer(namespace string, lw cache.ListerWatcher) (*informer, error) {
	i := &informer{SharedIndexInformer: cache.NewSharedIndexInformer(lw, &v1alpha1.TrackedCluster{}, 0, nil), namespace: namespace, refused: make(chan struct{})}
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

// standIns are the TrackedClusters of namespaces that have not been listed, as
// the store last knew them. Unknown is not absent: they are not run, but they
// keep their claims against other clusters.
type standIns struct {
	mu    sync.RWMutex
	byKey map[model.Key]*v1alpha1.TrackedCluster
}

func (s *standIns) get(key model.Key) *v1alpha1.TrackedCluster {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[key]
}

func (s *standIns) drop(key model.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
}

// standIn returns the stored clusters of a namespace, and makes stand-ins for those that may be live.
func (c *Controller) standIn(namespace string, stored map[model.Key]model.ClusterState) (keys []model.Key, err error) {
	for key, life := range stored {
		if key.Namespace != namespace {
			continue
		}
		if keys = append(keys, key); life.LastSpec == "" || life.Phase.Ended() || (life.Untracked && !life.HandedOff) {
			continue
		}
		tc := &v1alpha1.TrackedCluster{
			// With a deletionTimestamp, no runner can take it for orders.
			ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{v1alpha1.ShardLabel: c.Shard}, DeletionTimestamp: &metav1.Time{},
			},
			Status: v1alpha1.Status{TargetID: life.Target, AnchorUIDs: life.Anchors},
		}
		if err := json.Unmarshal([]byte(life.LastSpec), &tc.Spec); err != nil {
			return nil, err
		}
		c.unlessCached(key, func() {
			c.standIns.byKey[key] = tc
			c.rivals.set(tc, c.Namespace)
		})
	}
	return keys, nil
}

// resumeOnceListed starts a namespace's stored clusters when it is known which still have a TrackedCluster.
func (c *Controller) resumeOnceListed(ctx context.Context, i *informer, keys []model.Key) {
	if !cache.WaitFor(ctx, "", i.listed) {
		return
	}
	for _, key := range keys {
		c.unlessCached(key, func() {
			delete(c.standIns.byKey, key)
			c.rivals.remove(key)
		})
		c.wake(key, true)
	}
}

// unlessCached holds the lock that changed takes first, so a real TrackedCluster always has the last word.
func (c *Controller) unlessCached(key model.Key, do func()) {
	c.standIns.mu.Lock()
	defer c.standIns.mu.Unlock()
	if c.cached(key) == nil {
		do()
	}
}
