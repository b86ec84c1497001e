// Package collect plans a removal over a target's live state, and carries it
// out. A Planner only reads. An Executor holds the only DELETE of a user's
// object, and that one always names a UID and a resourceVersion.
package collect

import (
	"context"
	"maps"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Planner gathers the input of gc/plan for one cluster. It changes nothing, on the target or in the store.
type Planner struct {
	Store   *store.Store
	Cluster model.Key
	// Tracker is nil if the target is out of reach, and Unreachable then says why.
	Tracker     *observe.Tracker
	Unreachable error
	Removal     v1alpha1.Removal
	// Home is inventoryd's own namespace, if the target is its own API server.
	// OwnIdentity is true if the identity in use is inventoryd's too.
	Home        string
	OwnIdentity bool
	Anchors     Anchors

	// OtherOwner names another live cluster that has a say in an object. It may be nil.
	OtherOwner func(*store.Tx, *model.Meta) plan.OtherOwner
	// Exclude keeps an object that would otherwise go. It may be nil.
	Exclude func(*model.Record) *plan.Keep
	// IgnoreNeeds lets an object go that something needs, as when it is about to be replaced.
	IgnoreNeeds bool

	// only is nil unless the plan is for a few objects of a cluster that lives on.
	only map[string]bool
}

// Anchors are a cluster's, as a plan needs them.
type Anchors struct {
	// Objects are those that exist, in the order of the spec.
	Objects []*model.Meta
	// Selects tells whether an object on the target is one of them. It may be nil.
	Selects func(*model.Meta) bool
	// Delete is true if inventoryd is still to delete them.
	Delete bool
	// Credentials are the Secrets that the spec names. One that an anchor owns goes with it.
	Credentials []model.Ref
}

// Plan judges every object that is not known to be gone, on a fresh read of the target.
func (p Planner) Plan(ctx context.Context) ([]plan.Verdict, error) {
	if p.Tracker == nil {
		return p.judge(ctx, nil)
	}
	survey, err := p.Tracker.Refresh(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return p.OutOfReach(err).judge(ctx, nil)
	}
	return p.judge(ctx, survey)
}

// Preview is Plan on the watches as they are. It is cheap, and no ground for a delete.
func (p Planner) Preview(ctx context.Context) ([]plan.Verdict, error) {
	if p.Tracker == nil {
		return p.judge(ctx, nil)
	}
	return p.judge(ctx, p.Tracker.Current())
}

// OutOfReach returns a planner that goes by the inventory alone.
func (p Planner) OutOfReach(cause error) Planner {
	p.Tracker, p.Unreachable = nil, cause
	return p
}

// Only returns a planner for the objects with some UIDs, and for what Kubernetes
// would delete with them, while the cluster's others stay. It also covers what
// an earlier delete of a copy has orphaned.
func (p Planner) Only(uids map[string]bool) Planner {
	p.only, p.Anchors = map[string]bool{}, Anchors{Selects: p.Anchors.Selects}
	maps.Copy(p.only, uids)
	return p
}

var clusterLives = &plan.Keep{Reason: model.ReasonInUse, Detail: "the cluster lives", Term: plan.ForNow}

func (p *Planner) exclusion(r *model.Record, records map[string]*model.Record) *plan.Keep {
	if p.only != nil && !p.inScope(r, records) {
		return clusterLives
	}
	if p.Exclude == nil {
		return nil
	}
	return p.Exclude(r)
}

func (p *Planner) inScope(r *model.Record, records map[string]*model.Record) bool {
	// The bound ends a cycle of owners.
	for range len(records) {
		switch {
		case r == nil:
			return false
		case p.only[r.UID] || (r.State == model.Gone && r.Source != "" && r.Orphans()):
			return true
		case r.Origin != model.Derived || r.ByName:
			return false
		}
		r = records[r.Parent]
	}
	return false
}

// HasOrphans tells whether the inventory has a live object whose owner inventoryd has deleted with Orphan.
func (p Planner) HasOrphans() (bool, error) {
	return store.Get(p.Store, func(tx *store.Tx) bool {
		for r := range tx.Records(p.Cluster, store.Filter{Origin: model.Derived, State: model.Live}) {
			if parent := tx.Record(p.Cluster, r.Parent); parent != nil && parent.State == model.Gone && parent.Orphans() {
				return true
			}
		}
		return false
	})
}

// judge takes a nil survey if the target is out of reach.
func (p Planner) judge(ctx context.Context, survey *observe.Survey) ([]plan.Verdict, error) {
	g := &gathering{Planner: p, survey: survey}
	if p.Tracker != nil {
		if err := p.Tracker.Flush(ctx); err != nil {
			return nil, err
		}
		g.session, g.rules = p.Tracker.Session, p.Tracker.Rules()
	}
	if err := p.Store.View(g.readRecords); err != nil {
		return nil, err
	}
	return g.plan(ctx)
}
