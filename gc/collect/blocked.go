package collect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Block is what a removal waits for.
type Block struct{ Reason, Message string }

// StillInUse is the reason of a removal whose objects keep coming back. Any
// other has that of the leak that blocks it.
const StillInUse = "still-in-use"

func comingBack(verdicts []plan.Verdict, v plan.Verdict) *Result {
	return blocked(verdicts, Block{StillInUse, v.String() + " keeps coming back: stop what creates it"})
}

// refuse sets aside the objects whose DELETE failed, so that the rest can go.
// One with a finalizer blocks at once, since its controller may be among the rest.
func (r *run) refuse(failed []attempt) (block *Block) {
	for _, a := range failed {
		keep := &plan.Keep{Reason: model.ReasonDenied, Detail: a.err.Error(), Term: plan.Blocking}
		if a.answer == Failed {
			keep.Reason = model.ReasonUnreachable
		}
		if r.refused[a.UID] = keep; len(plan.ThirdPartyFinalizers(a.Live)) > 0 {
			block = &Block{string(keep.Reason), keep.Detail}
		}
	}
	return block
}

// stalled deals with a wave that is not done yet.
func (r *run) stalled(ctx context.Context, left []attempt, changed *attempt) (*Result, error) {
	overdue := func(a attempt) bool { return a.Intent != nil && time.Since(a.Intent.At.Time()) >= r.StuckAfter }
	if changed != nil {
		r.surveyed = time.Time{}
		if pace.Sleep(ctx, min(time.Second, time.Duration(r.stalls-1)*20*time.Millisecond)); r.stalls > 10 && overdue(*changed) {
			return r.blockedNow(ctx, Block{StillInUse, changed.String() + " keeps changing: stop what writes to it"})
		}
	}
	i := slices.IndexFunc(left, overdue)
	if i < 0 {
		return nil, nil
	}
	if r.StripFinalizers && r.stalls <= 3 {
		for _, a := range left {
			if overdue(a) && len(plan.ThirdPartyFinalizers(a.Live)) > 0 {
				r.strip(ctx, a.Live)
			}
		}
		return nil, nil
	}
	return r.blockedNow(ctx, Block{string(model.ReasonStuck), fmt.Sprintf("%s %s%s", left[i].String(), holding(left[i].Live), more(len(left)-1))})
}

// strip leaves Kubernetes' own finalizers on. If it fails, the object is still stuck, and the run says so.
func (r *run) strip(ctx context.Context, m *model.Meta) {
	others := plan.ThirdPartyFinalizers(m)
	own := slices.DeleteFunc(slices.Clone(m.Finalizers), func(f string) bool { return slices.Contains(others, f) })
	_ = Patch(ctx, r.Tracker.Conn, m, map[string]any{"finalizers": own})
}

func holding(m *model.Meta) string {
	if len(m.Finalizers) == 0 {
		return "is still terminating"
	}
	return "is held by the finalizer " + strings.Join(m.Finalizers, ", ")
}

func more(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}

func (r *run) blockedNow(ctx context.Context, block Block) (*Result, error) {
	verdicts, err := r.judge(ctx, r.survey)
	if err != nil {
		return nil, err
	}
	return blocked(verdicts, block), nil
}

func blocked(verdicts []plan.Verdict, block Block) *Result {
	return &Result{Blocked: &block, Verdicts: MarkLeaked(verdicts, func(v plan.Verdict) plan.Keep {
		keep := plan.Keep{Reason: model.ReasonStuck, Detail: "the removal is blocked: " + block.Message, Term: plan.Blocking}
		if v.Live.Terminating {
			keep.Detail = "it " + holding(v.Live)
		}
		return keep
	})}
}

// BlockOf names the first cause, among the verdicts, that keeps a removal from ending.
func BlockOf(verdicts []plan.Verdict) *Block {
	var first *plan.Verdict
	var others int
	for i := range verdicts {
		if v := &verdicts[i]; v.Action == model.Keep && v.Term == plan.Blocking {
			if others++; first == nil || (first.Reason == model.ReasonStuck && v.Reason != model.ReasonStuck) {
				first = v
			}
		}
	}
	if first == nil {
		return nil
	}
	return &Block{string(first.Reason), first.String() + more(others-1) + ": " + first.Detail}
}
