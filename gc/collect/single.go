package collect

import (
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

// Some is what became of an object that DeleteSome was given.
type Some struct {
	plan.Verdict
	// Answer is empty unless the verdict is a delete.
	Answer Answer
	Err    error
}

// DeleteSome deletes the objects with those UIDs, by every rule of a removal,
// while the cluster's others stay. It is how the built-in syncer deletes copies.
// It sends one DELETE for each, and waits only a moment for them to go.
func (j Job) DeleteSome(ctx context.Context, uids map[string]bool) ([]Some, error) {
	j.Hold = func(r *model.Record) *plan.Keep {
		if uids[r.UID] || (r.Origin == model.Derived && r.Parent != "") {
			return nil
		}
		return &plan.Keep{Reason: model.ReasonInUse, Detail: "the cluster lives", Term: plan.ForNow}
	}
	r := &run{Job: j}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	verdicts, err := r.judge(ctx, r.survey)
	if err != nil {
		return nil, err
	}
	r.remember(deletesOf(verdicts))
	var results []Some
	var deletes []plan.Verdict
	for _, v := range verdicts {
		switch {
		case !uids[v.UID]:
		case v.Action == model.Delete && v.Wave.Stage != plan.StageAccess:
			deletes = append(deletes, v)
		case v.Action == model.Delete:
			v.Action, v.Keep = model.Keep, plan.Keep{Reason: model.ReasonInUse, Detail: "it grants the identity in use", Term: plan.ForNow}
			fallthrough
		default:
			results = append(results, Some{Verdict: v})
		}
	}
	attempts, err := r.sendAll(ctx, deletes)
	if err != nil {
		return nil, err
	}
	r.await(ctx, slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return a.answer != Accepted }), time.Second)
	for _, a := range attempts {
		results = append(results, Some{a.Verdict, a.answer, a.err})
	}
	return results, r.recordAnswers(ctx, attempts)
}
