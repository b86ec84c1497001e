package collect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Result is how a run ended.
type Result struct {
	// Verdicts says why each object that is left has stayed. None is a delete.
	Verdicts []plan.Verdict
	// Blocked is nil if a pass over fresh state found nothing left to delete.
	Blocked *Block
	// Revoked is true if the run deleted its own access. Its tracker is then stopped.
	Revoked bool
}

const (
	// staleAfter is how long a fresh read serves for further waves.
	staleAfter = time.Second
	// settleTime is how long an object that appears during a removal is left alone.
	// A redeploy may make some objects just before its anchor.
	settleTime = time.Second
	// maxRounds is how often a run starts over for objects that have appeared.
	maxRounds = 3
	// admissionLag is how long a deleted webhook may still be called.
	admissionLag = 3 * time.Second
)

// run is the state of one Run.
type run struct {
	Job
	survey    *observe.Survey
	surveyed  time.Time
	permitted bool
	// drained is true if the last wave was all that was left.
	drained bool
	// from is the earliest wave that this round may still run. An object that
	// comes back waits for the next round, so it cannot starve the later waves.
	from   plan.Wave
	rounds int
	// cutoff tells newcomers from what the removal began with.
	cutoff   model.Instant
	arrivals int
	unquiet  bool
	refused  map[string]*plan.Keep
	stalls   int
	webhooks time.Time
}

// Run deletes what the plan says, wave by wave, judging anew before each. It
// may be ended at any point and started again. An error means that nothing is
// known of the target's state, or that Permit said no.
func (j Job) Run(ctx context.Context) (Result, error) {
	r := &run{Job: j, refused: map[string]*plan.Keep{}}
	r.Hold = func(record *model.Record) *plan.Keep {
		if keep := r.refused[record.UID]; keep != nil || j.Hold == nil {
			return keep
		}
		return j.Hold(record)
	}
	if j.Started != 0 {
		r.cutoff = j.Started.Add(settleTime)
	}
	for {
		result, err := r.step(ctx)
		if err == nil {
			err = ctx.Err()
		}
		if result != nil && (err == nil || result.Revoked) {
			return *result, nil
		} else if err != nil {
			return Result{}, err
		}
	}
}

// step runs at most one wave. It returns a result if that ends the run.
func (r *run) step(ctx context.Context) (*Result, error) {
	fresh := time.Since(r.surveyed) > staleAfter
	if fresh {
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
	verdicts, err := r.judge(ctx, r.survey)
	if err != nil {
		return nil, err
	}
	if r.cutoff == 0 {
		r.cutoff = model.At(time.Now())
	}
	deletes := deletesOf(verdicts)
	wave := firstWave(deletes, r.from)
	// What takes its content along, and the end itself, wait for all else and for fresh state.
	final := len(wave) == 0 || wave[0].Wave.Stage >= plan.StageNamespaces
	switch {
	case final && len(deletes) > 0 && deletes[0].Wave.Compare(r.from) < 0:
		return r.startOver(verdicts), nil
	case final && !fresh:
		r.surveyed = time.Time{}
		return nil, nil
	case len(wave) == 0 || wave[0].Wave.Stage == plan.StageAccess:
		return r.finish(ctx, verdicts, wave)
	case r.arrivals > 2*maxRounds:
		return comingBack(verdicts, wave[0]), nil
	case r.settling(ctx, wave):
		return nil, nil
	}
	if err := r.permit(ctx); err != nil {
		return nil, err
	}
	r.remember(deletes)
	return r.runWave(ctx, verdicts, wave)
}

func (r *run) refresh(ctx context.Context) error {
	var g errgroup.Group
	if r.permitted = false; !r.drained {
		g.Go(func() error { return r.permit(ctx) })
	}
	if r.survey == nil {
		// This fetches, meanwhile, the bodies that the plan will ask for.
		g.Go(func() error { _, _ = r.Preview(ctx); return nil })
	}
	survey, err := r.Tracker.Refresh(ctx)
	if refusal := g.Wait(); refusal != nil {
		return refusal
	}
	r.survey, r.surveyed = survey, time.Now()
	return err
}

// permit asks once for each fresh read. A pass that deletes nothing needs no permit.
func (r *run) permit(ctx context.Context) error {
	if r.permitted || r.Permit == nil {
		return nil
	}
	err := r.Permit(ctx)
	r.permitted = err == nil
	return err
}

// deletesOf relies on a plan's deletes coming first.
func deletesOf(verdicts []plan.Verdict) []plan.Verdict {
	if i := slices.IndexFunc(verdicts, func(v plan.Verdict) bool { return v.Action != model.Delete }); i >= 0 {
		return verdicts[:i]
	}
	return verdicts
}

func firstWave(deletes []plan.Verdict, from plan.Wave) []plan.Verdict {
	for len(deletes) > 0 && deletes[0].Wave.Compare(from) < 0 {
		deletes = deletes[1:]
	}
	if end := slices.IndexFunc(deletes, func(v plan.Verdict) bool { return v.Wave != deletes[0].Wave }); end >= 0 {
		return deletes[:end]
	}
	return deletes
}

func (r *run) startOver(verdicts []plan.Verdict) *Result {
	r.from = plan.Wave{}
	if r.rounds++; r.rounds <= maxRounds {
		return nil
	}
	return comingBack(verdicts, verdicts[0])
}

// settling waits, and returns true, if the system has only just made one of the objects.
func (r *run) settling(ctx context.Context, wave []plan.Verdict) bool {
	var newest model.Instant
	for _, v := range wave {
		if v.FirstSeen > r.cutoff && v.Origin == model.Created {
			newest, r.unquiet = max(newest, v.FirstSeen), true
		}
	}
	if wait := time.Until(newest.Add(settleTime).Time()); wait > 0 && r.stalls == 0 {
		r.stalls, r.arrivals, r.surveyed = 1, r.arrivals+1, time.Time{}
		return pace.Sleep(ctx, min(wait, settleTime))
	}
	return false
}

func (r *run) runWave(ctx context.Context, verdicts, wave []plan.Verdict) (*Result, error) {
	r.drained = false
	attempts, err := r.sendAll(ctx, wave)
	var pending, failed []attempt
	var changed *attempt
	for i, a := range attempts {
		switch a.answer {
		case Accepted, Missing:
			pending = append(pending, a)
		case Refused, Failed:
			failed = append(failed, a)
		default:
			changed = &attempts[i]
		}
	}
	// Most objects are gone at once, and then need no event for the answer.
	left := r.await(ctx, pending, 100*time.Millisecond)
	if recordErr := r.recordAnswers(ctx, slices.Concat(left, failed)); err != nil || recordErr != nil || ctx.Err() != nil {
		return nil, cmp.Or(err, recordErr)
	}
	if changed == nil {
		left = r.await(ctx, left, min(r.StuckAfter, time.Second<<min(r.stalls, 3)))
	}
	if len(left) < len(pending) && r.OnProgress != nil && slices.ContainsFunc(pending, func(a attempt) bool { return a.FirstSeen <= r.cutoff }) {
		r.OnProgress()
	}
	if wave[0].Wave.Stage == plan.StageAdmission && len(pending) > 0 {
		r.webhooks = time.Now()
	}

	if len(failed) > 0 && time.Since(r.webhooks) < admissionLag {
		pace.Sleep(ctx, 100*time.Millisecond)
		return nil, nil
	}
	if block := r.refuse(failed); block != nil {
		return r.blockedNow(ctx, *block)
	}
	if len(left) == 0 && changed == nil {
		r.from, r.stalls = plan.Wave{Stage: wave[0].Wave.Stage, Depth: wave[0].Wave.Depth + 1}, 0
		if slices.ContainsFunc(verdicts, func(v plan.Verdict) bool {
			return v.Action == model.Delete && v.Wave.Stage == r.from.Stage && v.Wave.Depth > 0
		}) {
			r.from.Depth = 0 // the children have no parents now
		} else if len(deletesOf(verdicts)) == len(wave) {
			r.surveyed, r.drained = time.Time{}, true
		}
		return nil, nil
	}
	r.stalls++
	return r.stalled(ctx, left, changed)
}

// finish ends a run in which a fresh pass has found nothing to delete but the identity's own access.
func (r *run) finish(ctx context.Context, verdicts, access []plan.Verdict) (*Result, error) {
	if block := BlockOf(verdicts); block != nil {
		return blocked(verdicts, *block), nil
	}
	if err := r.survey.BuiltinFault(); err != nil {
		return blocked(verdicts, Block{string(unreadable(err).Reason), err.Error()}), nil
	}
	if r.unquiet {
		// What made an object during the removal may be about to make it again.
		r.unquiet, r.surveyed = false, time.Time{}
		pace.Sleep(ctx, settleTime)
		return nil, nil
	}
	if len(access) > 0 {
		if err := r.permit(ctx); err != nil {
			return nil, err
		}
		return r.revoke(ctx, verdicts, access)
	}
	return &Result{Verdicts: verdicts}, nil
}
