package collect

import (
	"cmp"
	"context"
	"time"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Permit says whether deletes may be sent. An error from it ends a run.
type Permit interface {
	// Confirm asks the API server. It comes along with each fresh read that leads to a delete.
	Confirm(context.Context) error
	// Valid makes no request, and comes before every DELETE.
	Valid() error
}

// Options vary an Executor. The functions may be nil.
type Options struct {
	// StuckAfter is how long an object may take to go.
	StuckAfter time.Duration
	// StripFinalizers takes the finalizers off an object that is stuck.
	StripFinalizers bool
	// Started is when the removal first became due, if this run is not its first.
	Started model.Instant
	// BeforeRevoke comes before the step that ends the identity's own access. An error blocks the run.
	BeforeRevoke func(context.Context) error
	// Save comes before each DELETE, for the very version that it names and for all that it takes along.
	Save Save
	// OnProgress follows a wave that removed some of what the removal began with.
	OnProgress func()
	// OnDelete follows each DELETE.
	OnDelete func(Answer)
}

// Executor carries out what a planner says.
type Executor struct {
	planner Planner
	permit  Permit
	options Options
}

// NewExecutor panics without a permit.
func NewExecutor(planner Planner, permit Permit, options Options) *Executor {
	if permit == nil {
		panic("collect: an executor needs a permit")
	}
	return &Executor{planner, permit, options}
}

// Result is how a run ended.
type Result struct {
	// Verdicts says why each object that is left has stayed. None is a delete.
	Verdicts []plan.Verdict
	// Blocked is nil if a pass over fresh state found nothing left to delete.
	Blocked *Block
	// Terminating is set if it is blocked on nothing but these objects. Another run is of no use while they are as they were.
	Terminating []*model.Meta
	// Errors holds, by UID, the failure of each DELETE that was given up.
	Errors map[string]error
	// Revoked is true if the run deleted its own access. Its tracker is then stopped.
	Revoked bool
}

// Run deletes what the plan says, wave by wave, judging anew before each. It
// may be ended at any point and started again. An error means that nothing is
// known of the target's state, or that the permit was refused.
func (x *Executor) Run(ctx context.Context) (Result, error) {
	r := newRun(x)
	ctx, cutOff := context.WithCancelCause(ctx)
	defer cutOff(nil)
	r.cutOff = cutOff
	go r.watchTarget(ctx)
	for {
		step, err := r.step(ctx)
		step.Errors = r.errors
		switch {
		case step.Revoked:
			return step.Result, nil // there can be no other run
		case err != nil || ctx.Err() != nil:
			return Result{}, cmp.Or(context.Cause(ctx), err)
		case step.ended:
			return step.Result, nil
		}
	}
}

// watchTarget ends a run whose target has stopped answering, which its requests would take minutes to show.
func (r *run) watchTarget(ctx context.Context) {
	const every, patience = 5 * time.Second, 2
	for failures := 0; pace.Sleep(ctx, every); {
		err := r.tracker.Verify(ctx)
		failures++
		if err == nil || kube.Denied(err) { // the run's own last step may be what refuses it
			failures = 0
		}
		if failures == patience {
			r.cutOff(err)
		}
	}
}

func (x *Executor) count(answer Answer) {
	if x.options.OnDelete != nil {
		x.options.OnDelete(answer)
	}
}

func (x *Executor) now() model.Instant { return x.planner.Store.Now() }
