package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// standIn returns the stored clusters of a namespace that cannot be listed, and makes stand-ins for those that may be live.
func (r *resources) standIn(namespace, shard string, stored map[model.Key]model.ClusterState) (keys []model.Key, err error) {
	for key, state := range stored {
		if key.Namespace != namespace {
			continue
		}
		keys = append(keys, key)
		if state.LastSpec == "" || state.Phase.Ended() || state.Tracking == model.Untracked {
			continue
		}
		tc := &v1alpha1.TrackedCluster{
			// With a deletionTimestamp, no cluster can take it for orders.
			ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{v1alpha1.ShardLabel: shard}, DeletionTimestamp: &metav1.Time{},
			},
			Status: v1alpha1.Status{TargetID: state.Target, AnchorUIDs: state.AnchorUIDs},
		}
		if err := json.Unmarshal([]byte(state.LastSpec), &tc.Spec); err != nil {
			return nil, err
		}
		r.unlessCached(key, func() {
			r.standIns[key] = tc
			r.roster.Set(tc)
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
		c.resources.unlessCached(key, func() {
			delete(c.resources.standIns, key)
			c.resources.roster.Remove(key)
		})
		c.wake(key, true)
	}
}

// unlessCached holds the lock that dropStandIn takes, so a real TrackedCluster always has the last word.
func (r *resources) unlessCached(key model.Key, do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cached(key) == nil {
		do()
	}
}

func (r *resources) dropStandIn(key model.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.standIns, key)
}

func (r *resources) standInKeys() []model.Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.standIns))
}
