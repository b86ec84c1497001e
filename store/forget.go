package store

import (
	"context"
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// Forget drops all that the store has of a cluster's objects that are gone, and the
// cluster's own events. It keeps the latest state if asked to, or if any object is left.
// After each of its transactions, the log still folds to the views.
func (s *Store) Forget(ctx context.Context, key model.Key, keepState bool) error {
	for more := true; more; {
		err := s.Update(ctx, func(tx *Tx) error {
			p := pruning{Tx: tx}
			more = p.forgetSomeObjects(key)
			if !more {
				p.forgetCluster(key, keepState)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pruning) forgetSomeObjects(key model.Key) (more bool) {
	records, _, _ := p.Page(key, Filter{State: model.Gone}, 0, pruneBatch)
	for _, r := range records {
		for _, e := range slices.Collect(p.History(r, 0)) {
			p.drop(e, r.First)
		}
		p.deleteRecord(key, r)
	}
	return len(records) > 0
}

func (p *pruning) forgetCluster(key model.Key, keepState bool) {
	if p.Cluster(key) == nil {
		return
	}
	c := p.changing(key)
	keepState = keepState || c.Remaining() > 0
	latest := c.StateSeq
	c.ClusterState, c.StateSeq, c.Removals = newCluster(key).ClusterState, 0, nil
	for _, e := range slices.Collect(p.Events(key, 0)) {
		switch {
		case aboutObject(e):
		case keepState && e.Seq == latest:
			foldState(c, e)
		default:
			if p.openIntent(e) {
				p.delete(intentsBucket, intentKey(key, e.Object))
			}
			p.drop(e, 0)
		}
	}
	if !keepState {
		delete(p.clusters, key)
		p.delete(clustersBucket, clusterKey(key))
	}
}
