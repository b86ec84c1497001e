package collect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

const (
	// settleTime is how long an object that appears during a removal is left alone.
	// A redeploy may make some objects just before its anchor.
	settleTime = time.Second
	// maxAdmissions is how often a run takes on objects that have appeared.
	maxAdmissions = 5
	// admissionLag is how long a deleted webhook may still be called.
	admissionLag = 3 * time.Second
	// reclaimTime is the head start that a provisioner gets on a volume that it is to delete.
	reclaimTime = 5 * time.Second
)

// run is the state of one Executor.Run.
type run struct {
	*Executor
	tracker *observe.Tracker
	saver   *saver

	reading
	// cutOff ends the run, for a target that does not answer.
	cutOff func(error)

	// admitted holds the UIDs that the run has taken on. The others have appeared since.
	admitted map[string]bool
	// began tells what the removal began with from what came later, across runs.
	began model.Instant
	// sawNewcomer is true if the system has created something since then.
	sawNewcomer bool
	// judged holds, by UID, the deletes of the plan that is being carried out.
	judged map[string]*plan.Verdict
	// errors holds, by UID, why a DELETE was given up.
	errors          map[string]error
	givenUp         map[string]*plan.Keep
	webhooksDeleted time.Time

	// admissions counts the times that newcomers were taken on.
	admissions int
	// waits counts the waves in a row that left something terminating.
	waits int
	// conflicts counts the waves in a row in which an object changed under its DELETE.
	conflicts int
	// strips counts the times that finalizers were taken off in this wave.
	strips int
	// handOvers counts the attempts at the last step.
	handOvers int
}

// outcome is what a step comes to.
type outcome struct {
	ended bool
	Result
}

var goOn = outcome{}

func newRun(x *Executor) *run {
	r := &run{tracker: x.planner.Tracker, errors: map[string]error{}, givenUp: map[string]*plan.Keep{}}
	r.touched, r.due = map[model.GroupKind]bool{}, everyKind
	r.saver = newSaver(x.options.Save, r.tracker.Session, r.tracker.Rules())
	if x.options.Started != 0 {
		r.began, r.due = x.options.Started.Add(settleTime), touchedKinds // nothing more is read unless something can be done
	}
	planner := x.planner
	planner.Anchors.Delete = false
	planner.Exclude = func(record *model.Record) *plan.Keep {
		if keep := r.givenUp[record.UID]; keep != nil || x.planner.Exclude == nil {
			return keep
		}
		return x.planner.Exclude(record)
	}
	r.Executor = &Executor{planner, x.permit, x.options}
	return r
}

// step reads, judges, and runs at most one wave.
func (r *run) step(ctx context.Context) (outcome, error) {
	if err := r.read(ctx); err != nil {
		return goOn, err
	}
	verdicts, err := r.planner.judge(ctx, r.survey)
	if err != nil {
		return goOn, err
	}
	wave, comingBack := r.nextWave(verdicts)
	last := len(wave) == 0 || wave[0].Wave.Stage == plan.StageAccess
	switch {
	case comingBack != nil && (last || hasContainer(wave) || graph.AwaitsController(comingBack.Live)):
		return blocked(verdicts, Block{model.CauseStillInUse, comingBack.String() + " keeps coming back: stop what creates it"}), nil
	case len(wave) == 0 && r.planner.only != nil:
		// Deleting a few objects of a living cluster ends nothing, and so needs no last look.
		return outcome{true, Result{Verdicts: verdicts}}, nil
	case last:
		return r.finish(ctx, verdicts, wave)
	}
	attempts := attemptsAt(wave)
	r.tryAsDryRun(ctx, attempts)
	if !slices.ContainsFunc(attempts, r.changesTarget) {
		return r.runWave(ctx, verdicts, attempts) // it only waits, or gives up
	}
	if r.readAt.IsZero() {
		if err := r.saver.check(ctx); err != nil {
			return blocked(verdicts, BlockBy(err)), nil
		}
	}
	if r.isStale() || (hasContainer(wave) && r.fresh != everyKind) {
		r.due = everyKind
		return goOn, nil
	}
	if wait := r.timeToSettle(wave); wait > 0 {
		pace.Sleep(ctx, wait)
		r.fresh, r.due = noKind, touchedKinds
		return goOn, nil
	}
	if err := r.confirm(ctx); err != nil {
		return goOn, err
	}
	return r.runWave(ctx, verdicts, attempts)
}

// hasContainer tells whether a wave has a namespace or a CRD, whose DELETE takes along whatever is in it by then.
func hasContainer(wave []plan.Verdict) bool {
	return slices.ContainsFunc(wave, func(v plan.Verdict) bool { return v.GroupKind().IsContainer() })
}

// changesTarget is false for an attempt that has been answered, or that can only wait for an object to go.
func (r *run) changesTarget(a attempt) bool {
	strips := r.options.StripFinalizers && r.overdue(a) && len(graph.ThirdPartyFinalizers(a.Live)) > 0
	return a.answer == "" && (strips || !needsNoDelete(a.Live, a.Orphan))
}

// nextWave returns the first that is left. Once newcomers have been taken on too
// often it passes over them, so that they cannot starve the later waves, and names one.
func (r *run) nextWave(verdicts []plan.Verdict) (wave []plan.Verdict, comingBack *plan.Verdict) {
	if r.admitted == nil {
		r.began = cmp.Or(r.began, r.now())
		r.admit(verdicts)
	}
	isNew := func(v plan.Verdict) bool { return !r.admitted[v.UID] }
	for deletes := plan.Deletes(verdicts); len(deletes) > 0 && len(wave) == 0; {
		end := slices.IndexFunc(deletes, func(v plan.Verdict) bool { return v.Wave != deletes[0].Wave })
		if end < 0 {
			end = len(deletes)
		}
		wave, deletes = deletes[:end], deletes[end:]
		switch first := slices.IndexFunc(wave, isNew); {
		case first < 0:
		case r.admissions < maxAdmissions:
			r.admissions++
			r.admit(verdicts)
		default:
			comingBack = cmp.Or(comingBack, &wave[first])
			wave = slices.DeleteFunc(slices.Clone(wave), isNew)
		}
	}
	return wave, comingBack
}

func (r *run) admit(verdicts []plan.Verdict) {
	r.admitted = make(map[string]bool, len(verdicts))
	for _, v := range verdicts {
		r.admitted[v.UID] = true
	}
}

// timeToSettle is how long to wait for what the system has only just created.
func (r *run) timeToSettle(wave []plan.Verdict) time.Duration {
	var newest model.Instant
	for _, v := range wave {
		if v.FirstSeen > r.began && v.Origin == model.Created {
			newest, r.sawNewcomer = max(newest, v.FirstSeen), true
		}
	}
	return min(settleTime, time.Duration(newest.Add(settleTime)-r.now()))
}

func (r *run) runWave(ctx context.Context, verdicts []plan.Verdict, attempts []attempt) (outcome, error) {
	deletes := plan.Deletes(verdicts)
	r.fresh, r.judged = noKind, make(map[string]*plan.Verdict, len(deletes))
	for i := range deletes {
		r.judged[deletes[i].UID] = &deletes[i]
	}
	for _, a := range attempts {
		if r.changesTarget(a) {
			r.touched[a.GroupKind()] = true
		}
	}
	r.await(ctx, reclaimed(attempts), reclaimTime)
	sendErr := r.sendAll(ctx, attempts)
	if errors.Is(sendErr, errCannotSave) {
		return r.blockedNow(ctx, BlockBy(sendErr))
	}
	accepted, failed, changed := sortByAnswer(attempts)
	// Most objects are gone at once, and then need no event for the answer.
	left := r.await(ctx, accepted, 100*time.Millisecond)
	if err := cmp.Or(sendErr, r.recordAnswers(ctx, slices.Concat(left, failed)), r.permit.Valid(), ctx.Err()); err != nil {
		return goOn, err
	}
	if len(changed) == 0 && (!r.readAt.IsZero() || !slices.ContainsFunc(left, r.overdue)) {
		left = r.await(ctx, left, min(r.options.StuckAfter, time.Second<<min(r.waits, 3)))
	}
	if len(left) < len(accepted) {
		r.reportProgress(accepted)
	}
	if attempts[0].Wave.Stage == plan.StageAdmission && len(accepted) > 0 {
		r.webhooksDeleted = time.Now()
	}
	if len(failed) > 0 && time.Since(r.webhooksDeleted) < admissionLag {
		pace.Sleep(ctx, 100*time.Millisecond)
		return goOn, nil
	}
	r.giveUp(failed)
	switch {
	case len(changed) > 0:
		return r.afterConflict(ctx, changed[0])
	case len(left) > 0:
		return r.afterWait(ctx, left)
	}
	r.waits, r.conflicts, r.strips = 0, 0, 0
	if len(deletes) == len(attempts) && r.planner.only == nil {
		r.due = touchedKinds
	}
	return goOn, nil
}

// reclaimed returns the volumes that their provisioner is about to delete, along
// with the disk. Without a finalizer of its own, it would miss one that is deleted first.
func reclaimed(attempts []attempt) []attempt {
	var volumes []attempt
	for _, a := range attempts {
		if a.Live.Reclaimed && a.Live.Provisioned && a.Intent == nil && len(graph.ThirdPartyFinalizers(a.Live)) == 0 {
			volumes = append(volumes, a)
		}
	}
	return volumes
}

func sortByAnswer(attempts []attempt) (accepted, failed, changed []attempt) {
	for _, a := range attempts {
		switch a.answer {
		case Accepted, Missing:
			accepted = append(accepted, a)
		case Refused, Failed:
			failed = append(failed, a)
		default:
			changed = append(changed, a)
		}
	}
	return accepted, failed, changed
}

func (r *run) reportProgress(accepted []attempt) {
	if r.options.OnProgress != nil && slices.ContainsFunc(accepted, func(a attempt) bool { return a.FirstSeen <= r.began }) {
		r.options.OnProgress()
	}
}

// finish ends a run in which a fresh pass has found nothing to delete but the identity's own access.
func (r *run) finish(ctx context.Context, verdicts, access []plan.Verdict) (outcome, error) {
	if r.fresh == noKind {
		r.due = touchedKinds
		return goOn, nil
	}
	if block := BlockOf(verdicts); block != nil {
		return blocked(verdicts, *block), nil
	}
	if err := r.survey.BuiltinFault(); err != nil {
		return blocked(verdicts, BlockBy(err)), nil
	}
	if r.sawNewcomer {
		// What made an object during the removal may be about to make it again.
		r.sawNewcomer = false
		pace.Sleep(ctx, settleTime)
		r.due = everyKind
		return goOn, nil
	}
	if r.readAt.IsZero() || (len(access) > 0 && r.fresh != everyKind) {
		r.due = everyKind
		return goOn, nil
	}
	if len(access) == 0 {
		return outcome{true, Result{Verdicts: verdicts}}, nil
	}
	if err := r.confirm(ctx); err != nil {
		return goOn, err
	}
	return r.revoke(ctx, verdicts, access)
}
