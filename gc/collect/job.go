// Package collect carries a plan out. It holds the only DELETE in the program,
// and that one always names a UID and a resourceVersion.
package collect

import (
	"context"
	"time"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Job is what it takes to plan or run one cluster's removal.
type Job struct {
	Store   *store.Store
	Cluster model.Key
	// Tracker is nil if the target is out of reach, and Unreachable then says why.
	Tracker     *observe.Tracker
	Unreachable error
	Policy      plan.Policy
	// Unless names objects on the target. While any exists, everything stays.
	Unless []model.Ref

	// Home is inventoryd's own namespace, if the target is its own API server.
	// OwnIdentity is true if the identity in use is inventoryd's too.
	Home        string
	OwnIdentity bool
	// The functions may be nil.

	// IsAnchor tells whether an object is one of the cluster's anchors.
	IsAnchor func(*model.Meta) bool
	// Rival names another live cluster that claims an object, if one does.
	Rival func(*store.Tx, *model.Meta) plan.Rival
	// Hold keeps an object that would otherwise go.
	Hold func(*model.Record) *plan.Keep
	// IgnoreUsers lets an object go that something needs by name, as when it is about to be replaced.
	IgnoreUsers bool

	// Permit is asked along with each fresh read that leads to a delete. An error ends the run.
	Permit func(context.Context) error
	// BeforeRevoke comes before the step that ends the identity's own access. An error blocks the run.
	BeforeRevoke func(context.Context) error
	// StuckAfter is how long an object may take to go.
	StuckAfter time.Duration
	// StripFinalizers takes the finalizers off an object that is stuck.
	StripFinalizers bool
	// Started is when the removal first became due, if this run is not its first.
	Started model.Instant
	// OnProgress follows a wave that removed some of what the removal began with.
	OnProgress func()
	// OnDelete follows each DELETE.
	OnDelete func(Answer)

	// judged holds, by UID, the deletes of the plan that is being carried out.
	judged map[string]*plan.Object
}

// Plan judges every object that is not known to be gone, on a fresh read of
// the target. It changes nothing there.
func (j Job) Plan(ctx context.Context) ([]plan.Verdict, error) {
	var survey *observe.Survey
	if j.Tracker != nil {
		var err error
		if survey, err = j.Tracker.Refresh(ctx); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			j.Tracker, j.Unreachable = nil, err
		}
	}
	return j.judge(ctx, survey)
}

// Preview is Plan on the watches as they are. It is cheap, and no ground for a delete.
func (j Job) Preview(ctx context.Context) ([]plan.Verdict, error) {
	if j.Tracker == nil {
		return j.judge(ctx, nil)
	}
	return j.judge(ctx, j.Tracker.Current())
}

// Settle records why each object that the verdicts keep has stayed, where that is news.
func Settle(tx *store.Tx, cluster model.Key, verdicts []plan.Verdict) {
	for _, v := range verdicts {
		if v.Action != model.Keep {
			continue
		}
		r, revisit := tx.Record(cluster, v.UID), v.Term == plan.ForNow
		if r == nil || r.State == model.Gone || (r.Stay != nil && r.Stay.Reason == v.Reason && r.Stay.Revisit == revisit) {
			continue
		}
		if r.ReleasedBy != v.ReleasedBy {
			continue // an operator has spoken since
		}
		e := model.Event{Type: model.EventKept, Cluster: cluster, Object: v.Ref, Reason: v.Reason, Detail: v.Detail, Revisit: revisit}
		if v.Reason.Leak() {
			e.Type = model.EventLeaked
		}
		tx.Append(e)
	}
}

// MarkLeaked turns the deletes among the verdicts into keeps, for a removal that cannot go on.
func MarkLeaked(verdicts []plan.Verdict, why func(plan.Verdict) plan.Keep) []plan.Verdict {
	for i, v := range verdicts {
		if v.Action == model.Delete {
			verdicts[i].Action, verdicts[i].Keep = model.Keep, why(v)
		}
	}
	return verdicts
}
