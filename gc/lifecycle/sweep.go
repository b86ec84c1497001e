package lifecycle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// review looks after a cluster whose removal has ended. It reports what has appeared
// since and, given the effect Sweep, deletes what was kept for a reason that has ended.
func (p *pass) review(ctx context.Context) error {
	planner, removed := p.planner(), p.journal.state.Phase == model.Removed
	planner.Exclude = func(r *model.Record) *plan.Keep {
		switch stay := r.Stay; {
		case removed && (r.Intent != nil || (stay != nil && stay.Revisit) || (stay == nil && r.Origin == model.Derived)):
			return nil
		case stay != nil:
			return &plan.Keep{Reason: stay.Reason, Detail: stay.Detail}
		}
		return &plan.Keep{Reason: model.ReasonLate, Detail: "it appeared, or was claimed, after the removal: `inventoryd remove` deletes it"}
	}
	verdicts, err := planner.Preview(ctx)
	if err != nil {
		p.retry()
		return ctx.Err()
	}
	deletes := len(plan.Deletes(verdicts)) > 0
	if p.result.Has(phase.ReviewInDoubt) {
		doubt := plan.Keep{Reason: model.ReasonStuck, Detail: cmp.Or(p.seen.Rejoined, p.seen.Policy.Doubt, phase.ReleasesLost), Term: plan.ForNow}
		verdicts = collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep { return doubt })
	}
	if p.result.Has(phase.ReviewUnapproved) {
		waiting := awaitsApproval
		waiting.Term = plan.ForNow
		verdicts = collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep { return waiting })
	}
	if news := newsOfReview(verdicts); len(news) > 0 {
		err := p.ctl.Store.Update(ctx, func(tx *store.Tx) error {
			collect.Settle(tx, p.key, news)
			return nil
		})
		if err != nil {
			return err
		}
	}
	switch {
	case deletes && p.result.Has(phase.Sweep) && stillAwaited(ctx, p.awaitedReader()) != "":
		p.retry()
	case deletes && p.result.Has(phase.Sweep):
		p.startRun(planner, collect.Options{})
	case removed && slices.ContainsFunc(verdicts, func(v plan.Verdict) bool { return v.Action == model.Keep && v.Term != plan.ForGood }):
		// What keeps them is foreign, and no hook tells of its changes.
		p.within(pace.Relaxed(time.Duration(p.ctl.Store.Now() - p.journal.state.EndedAt)))
	}
	return nil
}

// newsOfReview leaves an object's line in the receipt alone while it merely cannot be read.
func newsOfReview(verdicts []plan.Verdict) []plan.Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(v plan.Verdict) bool {
		return v.Action != model.Keep || (v.Term == plan.Blocking && v.Intent == nil && v.Stay != nil)
	})
}
