package lifecycle

import (
	"context"
	"slices"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

// sweep looks after a cluster whose removal has ended. It reports what has
// appeared since, and deletes what was kept for a reason that has now ended.
func (r *runner) sweep(ctx context.Context) error {
	if r.collection != nil || r.unreachable != nil {
		return nil
	}
	if r.nudged.Swap(false) {
		r.attempts = 0
	}
	if cluster, err := r.stored(); err != nil || cluster.Remaining() == 0 {
		return err
	}
	job, removed := r.job(), r.life.Phase == model.Removed
	job.Hold = func(record *model.Record) *plan.Keep {
		switch stay := record.Stay; {
		case removed && (record.Intent != nil || (stay != nil && stay.Revisit) || (stay == nil && record.Origin == model.Derived)):
			return nil
		case stay != nil:
			return &plan.Keep{Reason: stay.Reason, Detail: stay.Detail}
		}
		return &plan.Keep{Reason: model.ReasonLate, Detail: "it appeared, or was claimed, after the removal: `inventoryd remove` deletes it"}
	}
	verdicts, err := job.Preview(ctx)
	if err != nil {
		r.retry()
		return ctx.Err()
	}
	r.settleSweep(verdicts)
	switch {
	case !removed:
	case len(verdicts) > 0 && verdicts[0].Action == model.Delete && r.seen.err == nil:
		switch block := r.obstacle(); {
		case block != nil && block.Reason == blockedByDoubt:
			r.settleSweep(collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep {
				return plan.Keep{Reason: model.ReasonStuck, Detail: block.Message, Term: plan.ForNow}
			}))
		case block != nil:
		case r.awaited()(ctx) != nil:
			r.retry()
		case r.retryDue():
			r.startCollection(job, true)
		}
	case slices.ContainsFunc(verdicts, func(v plan.Verdict) bool { return v.Action == model.Keep && v.Term != plan.ForGood }):
		// What keeps them is foreign, and no hook tells of its changes.
		r.within(backoff(longestRetry/20, r.attempts))
		r.attempts++
	}
	return nil
}

// settleSweep leaves an object's line in the receipt alone while it merely cannot be read.
func (r *runner) settleSweep(verdicts []plan.Verdict) {
	r.settle(slices.DeleteFunc(slices.Clone(verdicts), func(v plan.Verdict) bool {
		return v.Action != model.Keep || (v.Term == plan.Blocking && v.Intent == nil && v.Stay != nil)
	}))
}
