package api

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// view runs fn on a snapshot that has the cluster in the path.
func (c *call) view(fn func(*store.Tx, *model.Cluster) error) error {
	return c.store.View(func(tx *store.Tx) error {
		cluster := tx.Cluster(c.key)
		if cluster == nil {
			return noCluster(c.key)
		}
		return fn(tx, cluster)
	})
}

func (c *call) stored() (cluster *model.Cluster, err error) {
	err = c.view(func(_ *store.Tx, found *model.Cluster) error {
		cluster = found
		return nil
	})
	return cluster, err
}

func (c *call) cluster() (any, error) {
	cluster, err := c.stored()
	if err != nil {
		return nil, err
	}
	return c.describe(cluster), nil
}

func (c *call) clusters() (any, error) {
	visible, err := c.visible()
	if err != nil {
		return nil, err
	}
	q := &c.query
	var page wire.List[wire.Cluster]
	found, err := store.Get(c.store, func(tx *store.Tx) (found []*model.Cluster) {
		for cluster := range tx.Clusters(q.cluster.Namespace, q.from.cluster) {
			if !visible(cluster.Key) || !allows(q.phase, cluster.Phase) || !q.isCalled(cluster) {
				continue
			}
			if len(found) == q.limit {
				page.Continue = cursor{cluster: found[len(found)-1].Key}.encode(q.seal)
				break
			}
			found = append(found, cluster)
		}
		return found
	})
	page.Items = convert(found, c.describe)
	return page, err
}

// describe adds to what is stored what only the controller knows.
func (s *Server) describe(c *model.Cluster) wire.Cluster {
	out := wire.Cluster{
		Key: c.Key, System: systemName(c), Phase: c.Phase, Incarnation: c.Incarnation, Reason: string(c.Cause), Message: c.Message, Tracked: c.Tracking == model.Tracked,
		RemoveAt: wire.Time(c.RemoveAt), Objects: c.Remaining() - c.Released, Origins: c.Objects, Released: c.Released, Leaks: c.Leaks,
		Removals: convert(c.Removals, wire.RemovalOf), Home: c.Namespace == s.controller.Namespace,
		Policy: c.Policy, Waiting: c.Cause == model.CauseAwaitingApproval || c.HeldByBrake(), ObserveOnly: s.controller.ObserveOnly,
	}
	if c.Leaks > 0 {
		leaks := s.summarizeLeaks(c)
		out.LeakReasons, out.OldestLeak = leaks.reasons, wire.Time(leaks.oldest)
	}
	if c.Phase == model.Blocked {
		out.WayOut = c.Cause.WayOut(c.Key)
	}
	if c.Request != nil {
		out.RequestedBy = c.Request.User
	}
	now := s.controller.Snapshot(c.Key)
	if now == nil {
		return out
	}
	if now.Phase == c.Phase && now.Incarnation == c.Incarnation {
		// These change too often to be stored each time.
		out.RemoveAt, out.Message = wire.Time(now.RemoveAt), now.Message
	}
	if now.Object == nil {
		return out
	}
	out.Ready = meta.IsStatusConditionTrue(now.Conditions, v1alpha1.ConditionReady)
	out.Protected, out.GracePeriod = now.Spec.Protected(), now.Spec.GracePeriod().String()
	for _, a := range now.Anchors {
		out.Anchors = append(out.Anchors, wire.Anchor{Group: a.Kind.Group, Kind: a.Kind.Kind, Namespace: a.Namespace, Name: a.Name, Labels: a.Labels})
	}
	for _, condition := range now.Conditions {
		out.Conditions = append(out.Conditions, wire.Condition{
			Type: condition.Type, Status: string(condition.Status), Reason: condition.Reason, Message: condition.Message,
		})
	}
	return out
}
