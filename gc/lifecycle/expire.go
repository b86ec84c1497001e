package lifecycle

import (
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// attended is Observation.Attended. It looks only where that matters.
func (p *pass) attended(cluster *model.Cluster) (bool, error) {
	if p.seen.Spec.ExpireAfter == nil || !cluster.Phase.Ended() || cluster.Remaining() == 0 {
		return false, nil
	}
	return store.Get(p.ctl.Store, func(tx *store.Tx) bool {
		for r := range tx.Records(p.key, store.Filter{Remaining: true}) {
			if r.Stay == nil || r.Stay.Revisit || r.ReleasedBy != "" {
				return true
			}
		}
		return false
	})
}

var trackedClusters = &model.Kind{
	GroupKind: model.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.Kind}, Version: v1alpha1.GroupVersion.Version, Resource: v1alpha1.Resource, Namespaced: true,
}

// expire is the effect of that name. It deletes only the version that the orders came from.
func (p *pass) expire() {
	tc := p.orders.tc
	if tc.Status.Phase != string(p.journal.state.Phase) {
		p.retry() // whoever waits for the end of the removal sees it first
		return
	}
	m := &model.Meta{Kind: trackedClusters, UID: string(tc.UID), Namespace: tc.Namespace, Name: tc.Name, ResourceVersion: tc.ResourceVersion}
	switch answer, err := collect.DeleteOwn(p.fenced, p.ctl.Home, m); answer {
	case collect.Accepted:
		p.log.Info("the TrackedCluster has expired; the receipt and the saved manifests stay")
	case collect.Refused:
		p.log.Warn("the TrackedCluster has expired, and cannot be deleted", "error", err)
	default:
		p.retry()
	}
}
