package collect

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Block is what a removal waits for.
type Block struct {
	Cause   model.Cause
	Message string
}

// BlockBy is for a request that failed.
func BlockBy(err error) Block {
	if errors.Is(err, errCannotSave) {
		return Block{model.CauseCannotSave, err.Error()}
	}
	return Block{model.Cause(kube.ReasonFor(err)), err.Error()}
}

// giveUp sets aside the objects whose DELETE failed. The next plan says what can go without them.
func (r *run) giveUp(failed []attempt) {
	for _, a := range failed {
		keep := &plan.Keep{Reason: model.ReasonDenied, Detail: a.err.Error(), Term: plan.Blocking}
		if a.answer == Failed {
			keep.Reason = model.ReasonUnreachable
		}
		r.givenUp[a.UID], r.errors[a.UID] = keep, a.err
	}
}

func (r *run) overdue(a attempt) bool {
	return a.Intent != nil && r.now() >= a.Intent.At.Add(r.options.StuckAfter)
}

const (
	maxConflicts = 10
	maxStrips    = 3
)

// afterConflict has an object judged again that changed under its DELETE.
func (r *run) afterConflict(ctx context.Context, changed attempt) (outcome, error) {
	pace.Sleep(ctx, min(time.Second, time.Duration(r.conflicts)*20*time.Millisecond))
	r.conflicts++
	r.due = touchedKinds
	if r.conflicts > maxConflicts && r.overdue(changed) {
		return r.blockedNow(ctx, Block{model.CauseStillInUse, changed.String() + " keeps changing: stop what writes to it"})
	}
	return goOn, nil
}

// afterWait deals with the objects of a wave that are still terminating.
func (r *run) afterWait(ctx context.Context, left []attempt) (outcome, error) {
	r.waits++
	if bits.OnesCount(uint(r.waits)) == 1 {
		r.due = touchedKinds // ever less often, in case the watch has missed their going
	}
	stuck := slices.DeleteFunc(slices.Clone(left), func(a attempt) bool { return !r.overdue(a) })
	switch {
	case len(stuck) == 0:
		return goOn, nil
	case r.options.StripFinalizers && r.strips < maxStrips:
		r.strips++
		for _, a := range stuck {
			r.strip(ctx, a.Live)
		}
		return goOn, nil
	}
	ended, err := r.blockedNow(ctx, Block{model.CauseStuck, fmt.Sprintf("%s %s%s", stuck[0].String(), holding(stuck[0].Live), more(len(left)-1))})
	if len(r.givenUp) == 0 && !r.options.StripFinalizers {
		for _, a := range left {
			ended.Terminating = append(ended.Terminating, a.Live)
		}
	}
	return ended, err
}

func (r *run) blockedNow(ctx context.Context, block Block) (outcome, error) {
	verdicts, err := r.planner.judge(ctx, r.survey)
	if err != nil {
		return goOn, err
	}
	return blocked(verdicts, block), nil
}

// strip leaves Kubernetes' own finalizers on. If it fails, the object is still stuck, and the run says so.
func (r *run) strip(ctx context.Context, m *model.Meta) {
	others := graph.ThirdPartyFinalizers(m)
	if len(others) == 0 {
		return
	}
	own := slices.DeleteFunc(slices.Clone(m.Finalizers), func(f string) bool { return slices.Contains(others, f) })
	_ = Patch(ctx, r.tracker.Conn, m, map[string]any{"finalizers": own})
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

func blocked(verdicts []plan.Verdict, block Block) outcome {
	return outcome{true, Result{Blocked: &block, Verdicts: MarkLeaked(verdicts, func(v plan.Verdict) plan.Keep {
		keep := plan.Keep{Reason: model.ReasonStuck, Detail: "the removal is blocked: " + block.Message, Term: plan.Blocking}
		if v.Live.Terminating {
			keep.Detail = "it " + holding(v.Live)
		}
		return keep
	})}}
}

// BlockOf names the first cause, among the verdicts, that keeps a removal from ending.
func BlockOf(verdicts []plan.Verdict) *Block {
	var first *plan.Verdict
	var others int
	for i := range verdicts {
		if v := &verdicts[i]; v.Action == model.Keep && v.Term == plan.Blocking {
			others++
			if first == nil || (first.Reason == model.ReasonStuck && v.Reason != model.ReasonStuck) {
				first = v
			}
		}
	}
	if first == nil {
		return nil
	}
	return &Block{model.Cause(first.Reason), first.String() + more(others-1) + ": " + first.Detail}
}
