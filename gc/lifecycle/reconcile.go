package lifecycle

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/util/wait"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// reconcile brings the cluster in line with its orders, its anchors and the clock.
func (r *runner) reconcile(ctx context.Context) {
	r.pass = pass{next: wait.Jitter(resync, 0.2), unreachable: errNotConnected}
	if r.suspended.Load() {
		r.stopCollection()
		r.seen.err, r.unreachable = errSuspended, errSuspended
		r.accompany(ctx)
		return
	}
	err := r.load()
	if r.tc = r.resource(r.key); err == nil {
		err = r.doubtBackup(ctx)
	}
	if err != nil {
		r.tc = nil // whose it is has not been settled
	} else {
		switch {
		case r.tc == nil || r.tc.DeletionTimestamp != nil || r.replaced():
			r.tc = nil
			err = r.untracked(ctx, false)
		case !r.handles(r.tc) || r.handledElsewhere(ctx):
			r.tc = nil
			err = r.untracked(ctx, true)
		default:
			err = r.tracked(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		r.log.Warn("the cluster could not be brought up to date", "error", err)
		r.forgetUnsaved()
		r.stopCollection()
		r.retry()
	}
	if r.Store.Err() != nil {
		r.retry()
	}
	r.attentive.Store(r.collection == nil && (r.life.Untracked || (r.life.Phase != model.Active && r.life.Phase != model.Pending)))
	r.publish(ctx)
	if r.troubles++; !r.troubled {
		r.troubles = 0
	}
}

// replaced tells whether the TrackedCluster has taken the place of one that has not been tidied up after.
func (r *runner) replaced() bool {
	return r.life.Resource != "" && r.life.Resource != string(r.tc.UID) && !r.life.Untracked
}

// tracked returns an error only if something could not be recorded or undone.
func (r *runner) tracked(ctx context.Context) error {
	r.resume()
	if err := r.harvest(ctx); err != nil {
		return err
	}
	if err := r.prepare(ctx); err != nil {
		if !errors.As(err, &r.refusal) {
			r.seen.err, r.unreachable = err, err
			r.retry()
		} else {
			r.stopCollection()
			r.dropLink()
			r.anchors.close()
			r.anchors, r.seen.err, r.unreachable = nil, err, err
		}
	} else {
		r.seen = r.lookAtAnchors(ctx)
		if err := r.followAnchors(ctx); err != nil {
			return err
		}
		if err := r.noteVacancy(); err != nil {
			return err
		}
		// The incarnation is durable before anything is recorded under it.
		if err := r.save(ctx); err != nil {
			return err
		}
		if r.unreachable = r.connect(ctx); r.unreachable != nil && !errors.Is(r.unreachable, errNotConnected) {
			r.retry()
		}
	}
	if err := r.checkDeadline(ctx); err != nil {
		return err
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	r.accompany(ctx)
	if err := r.act(ctx); err != nil {
		return err
	}
	return r.save(ctx)
}

// prepare works out the spec in force and the credentials that it was granted.
// An error that is a *problem refuses the cluster.
func (r *runner) prepare(ctx context.Context) (err error) {
	if r.spec, err = preset.Resolve(r.tc); err != nil {
		return &problem{"InvalidSpec", err.Error()}
	}
	if err := r.checkGrants(ctx); err != nil {
		return err
	}
	if len(r.Namespaces) > 0 && r.identity == r.Home && r.spec.Target == nil {
		r.spec.Target = &v1alpha1.Target{Namespaces: r.Namespaces} // it has no rights anywhere else
	}
	footprint, err := json.Marshal(r.spec)
	r.life.LastSpec = string(footprint)
	return err
}

// act does what the phase calls for.
func (r *runner) act(ctx context.Context) error {
	switch phase := r.life.Phase; {
	case phase == model.Scheduled:
		r.markAnchors(ctx)
	case phase.Removing():
		return r.remove(ctx)
	case phase.Ended():
		if r.life.Offboarding && r.letGo(ctx) {
			r.life.Offboarding = false
		}
		return r.sweep(ctx)
	}
	return nil
}

func (r *runner) accompany(ctx context.Context) {
	snapshot := r.share()
	r.reports = nil
	for _, subReconciler := range r.subReconcilers {
		report := subReconciler.Reconcile(ctx, snapshot)
		if r.reports = append(r.reports, report); report.Retry > 0 {
			r.within(report.Retry)
		}
	}
}

// share makes the current snapshot the one that others see.
func (r *runner) share() *Snapshot {
	s := &Snapshot{
		Key: r.key, ClusterState: r.life, Object: r.tc, Spec: r.spec, Refused: r.refusal != nil, Wake: r.poke,
		Terminating: r.seen.err != nil || len(r.seen.terminating()) > 0, Job: r.job(),
		AnchorErr: r.seen.err, Live: r.anchors.live, Leaving: r.seen.leaving(), Identity: r.identity,
		Source: r.source.conn(), SourceErr: r.sourceErr,
	}
	if s.Tracker = s.Job.Tracker; r.anchors != nil {
		s.Anchors = r.anchors.served()
	}
	if r.published != nil && r.tc != nil {
		s.Conditions = r.published.Conditions
	}
	r.snapshot.Store(s)
	return s
}
