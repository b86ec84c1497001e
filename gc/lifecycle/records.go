package lifecycle

import (
	"cmp"
	"context"
	"slices"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// writes turns the effects on the inventory into what to do in the step's transaction.
func (p *pass) writes(ctx context.Context, ended *runResult) (writes []func(*store.Tx), err error) {
	settle := func(verdicts []plan.Verdict) {
		if len(verdicts) > 0 {
			writes = append(writes, func(tx *store.Tx) { collect.Settle(tx, p.key, verdicts) })
		}
	}
	if ended != nil && ended.sweep && p.result.State.Phase.Ended() {
		settle(newsOfReview(ended.Verdicts))
	}
	for _, effect := range p.result.Effects {
		if p.recorded[effect] && sameState(p.journal.state, p.result.State) && ended == nil {
			continue
		}
		p.recorded[effect] = true
		var verdicts []plan.Verdict
		switch effect {
		case phase.RecordRun:
			verdicts = ended.Verdicts
		case phase.LeakDenied:
			verdicts, err = p.outOfReach(ctx, ended, model.ReasonDenied)
		case phase.LeakUnreachable:
			verdicts, err = p.outOfReach(ctx, ended, model.ReasonUnreachable)
		case phase.LeakUnverified:
			verdicts, err = p.unverified(ctx)
		case phase.LeakAbandoned:
			verdicts, err = p.abandoned(ctx)
		case phase.LeakUntracked:
			verdicts, err = p.untracked(ctx, func(v plan.Verdict) bool {
				return p.evicted == "" || p.orders.spec.Remote() || v.Namespace != p.evicted
			})
		case phase.LeakUnswept:
			verdicts, err = p.untracked(ctx, func(v plan.Verdict) bool {
				return v.Action == model.Delete && !v.Leaked() && (v.Stay == nil || v.Stay.Revisit)
			})
		case phase.LeakUnapproved:
			var spared map[string]bool
			verdicts, spared, err = p.unapproved(ctx)
			if len(spared) > 0 {
				writes = append(writes, p.inherit(func(r *model.Record) bool { return spared[r.UID] }))
			}
		case phase.InheritUnapproved:
			writes = append(writes, p.inherit((*model.Record).AwaitsApproval))
		case phase.Inherit:
			writes = append(writes, p.inherit(func(*model.Record) bool { return true }))
		case phase.InheritUntracked:
			writes = append(writes, p.inherit(func(r *model.Record) bool { return r.Stay != nil && r.Stay.Reason == model.ReasonUntracked }))
		case phase.InheritOnTarget:
			target := p.result.State.Target
			writes = append(writes, p.inherit(func(r *model.Record) bool { return !r.Leaked() || r.Target == target }))
		default:
		}
		if err != nil {
			return nil, err
		}
		settle(verdicts)
	}
	return writes, nil
}

// inherit takes back what a removal decided, on the objects that pass a test.
func (p *pass) inherit(test func(*model.Record) bool) func(*store.Tx) {
	// While the cluster lives, an intent is the syncer's.
	keepIntents := p.journal.state.Phase == model.Active
	return func(tx *store.Tx) {
		for _, r := range slices.Collect(tx.Records(p.key, store.Filter{Remaining: true})) {
			if (r.Stay != nil || (r.Intent != nil && !keepIntents)) && test(r) {
				tx.Append(model.Event{Type: model.EventInherited, Cluster: p.key, Object: r.Ref})
			}
		}
	}
}

// outOfReach judges the inventory without the target.
func (p *pass) outOfReach(ctx context.Context, ended *runResult, reason model.Reason) ([]plan.Verdict, error) {
	cause := cmp.Or(p.sighting.Err, p.target.err)
	if ended != nil {
		cause = cmp.Or(ended.err, cause)
	}
	verdicts, err := p.planner().OutOfReach(cause).Preview(ctx)
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Reason = reason
		}
	}
	// What a pass over the target had decided to keep is still kept.
	return slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Stay != nil && !v.Stay.Reason.Leak() }), err
}

// unverified returns all that is left once the system has taken the credential back.
func (p *pass) unverified(ctx context.Context) ([]plan.Verdict, error) {
	verdicts, err := p.planner().OutOfReach(nil).Preview(ctx)
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Keep = plan.Keep{Reason: model.ReasonUnverified, Detail: "it was not seen to go before the system took its credential back"}
		}
	}
	// What a pass over the target had decided to keep for good is still kept.
	return slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Kept() && !v.Stay.Revisit }), err
}

// abandoned returns all that a removal leaves by giving up.
func (p *pass) abandoned(ctx context.Context) ([]plan.Verdict, error) {
	if p.result.Has(phase.LeakDenied) || p.result.Has(phase.LeakUnreachable) {
		return nil, nil // those say it better
	}
	verdicts, err := p.planner().Preview(ctx)
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool {
		// The last run knew better why these are left.
		return (v.Action == model.Delete && v.Leaked()) || (v.Term == plan.Blocking && v.Stay != nil)
	})
	return collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep {
		return plan.Keep{Reason: model.ReasonStuck, Detail: "the removal was abandoned"}
	}), err
}

// untracked returns the verdicts that pass a test. What would have been deleted is a leak.
func (p *pass) untracked(ctx context.Context, test func(plan.Verdict) bool) ([]plan.Verdict, error) {
	verdicts, err := p.planner().Preview(ctx)
	leak := plan.Keep{Reason: model.ReasonUntracked, Detail: "the cluster is gone and its TrackedCluster was deleted: create that again, and run `inventoryd remove`"}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool {
		return !test(v) || (v.Term == plan.Blocking && v.Stay != nil && !v.Leaked())
	})
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Keep = leak
		}
	}
	return collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep { return leak }), err
}

var awaitsApproval = plan.Keep{Reason: model.ReasonAwaitingApproval, Detail: "`inventoryd remove` approves its deletion"}

// unapproved returns, as leaks, what a removal would delete and has not reported
// yet. spared holds the UIDs of what it has reported and would now keep.
func (p *pass) unapproved(ctx context.Context) (leaks []plan.Verdict, spared map[string]bool, err error) {
	verdicts, err := p.planner().Preview(ctx)
	spared = map[string]bool{}
	for _, v := range verdicts {
		// What cannot be read may well have to go.
		wouldGo := v.Action == model.Delete || (v.Action == model.Keep && v.Term == plan.Blocking)
		switch {
		case v.Unrecorded:
		case wouldGo && !v.AwaitsApproval():
			v.Action, v.Keep = model.Keep, awaitsApproval
			leaks = append(leaks, v)
		case !wouldGo && v.Action == model.Keep && v.AwaitsApproval():
			spared[v.UID] = true
		}
	}
	return leaks, spared, err
}
