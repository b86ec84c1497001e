package guard

import (
	"cmp"
	"context"
	"fmt"

	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// reportLeak puts a policy that could not be lifted, and its binding, into the cluster's inventory as leaks.
func (g *guard) reportLeak(ctx context.Context, s *lifecycle.Snapshot) {
	detail := "inventoryd's guard, which could not be lifted"
	if len(g.owners) > 0 {
		detail += ", and goes with " + model.ClusterRoleBinding.Named("", g.owners[0].Name).String()
	}
	g.amend(ctx, s, func(tx *store.Tx, kind *model.Kind, known *model.Record) {
		if known != nil && known.Leaked() {
			return
		}
		ref := kind.Named("", g.name)
		if known != nil {
			ref = known.Ref
		} else {
			// A daemon that has not reached the target since it started knows the name alone.
			ref.UID = cmp.Or(g.watch.UID(kind), "unknown-"+Digest(fmt.Sprint(ref, g.target, s.Incarnation)))
			facts := &model.Facts{Origin: model.Created, Evidence: "inventoryd made it for its guard", Resource: kind.Resource, Target: g.target}
			tx.Append(model.Event{Type: model.EventCreated, Cluster: g.key, Object: ref, Facts: facts})
		}
		tx.Append(model.Event{Type: model.EventLeaked, Cluster: g.key, Object: ref, Reason: model.ReasonUnverified, Detail: detail})
	})
}

// closeLeak follows the lifting of a policy that may have been reported.
func (g *guard) closeLeak(ctx context.Context, s *lifecycle.Snapshot) {
	g.amend(ctx, s, func(tx *store.Tx, _ *model.Kind, known *model.Record) {
		if known != nil {
			tx.Append(model.Event{Type: model.EventDeleted, Cluster: g.key, Object: known.Ref})
		}
	})
}

// amend calls change for the policy and for its binding, each with its record on this target, or nil.
func (g *guard) amend(ctx context.Context, s *lifecycle.Snapshot, change func(*store.Tx, *model.Kind, *model.Record)) {
	err := s.Planner.Store.Update(ctx, func(tx *store.Tx) error {
		for _, kind := range []*model.Kind{owned.Policy, owned.Binding} {
			var known *model.Record
			for r := range tx.Records(g.key, store.Filter{Name: g.name, Remaining: true}) {
				if r.GroupKind() == kind.GroupKind && r.Target == g.target {
					known = r
				}
			}
			change(tx, kind, known)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		g.Log.Warn("what became of the guard's policy could not be recorded", "cluster", g.key.String(), "name", g.name, "error", err)
	}
}
