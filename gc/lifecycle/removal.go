package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// The reasons of a Blocked removal, beside those of leaks and collect.StillInUse.
const (
	blockedByHold    = "hold"
	blockedByDoubt   = "unconfirmed"
	blockedByAnchors = "anchors"
)

// retrying paces a removal's runs.
type retrying struct {
	attempts int
	retryAt  time.Time
	ranAt    time.Time
	// revoked is a collection that deleted its own access. Its result has to be taken, since there can be no other.
	revoked *collection
	// lastRefused is the user whose DELETE was last refused.
	lastRefused string
}

// job describes the cluster to the collector.
func (r *runner) job() collect.Job {
	removal := r.spec.Policy()
	job := collect.Job{
		Store: r.Store, Cluster: r.key, Unreachable: r.unreachable, OnDelete: r.OnDelete,
		Policy:     plan.Policy{DeleteVolumes: ptr.Deref(removal.DeleteVolumes, false), DeleteCRDs: ptr.Deref(removal.DeleteCRDs, false), Leave: removal.Leave},
		StuckAfter: removal.StuckAfter.Or(v1alpha1.DefaultStuckAfter),
	}
	if r.unreachable != nil || r.link == nil {
		return job
	}
	job.Tracker = r.link.tracker
	for _, o := range removal.Unless {
		job.Unless = append(job.Unless, model.Ref{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
	}
	local := !r.spec.Remote() || job.Tracker.ID == r.HomeID
	job.Rival = r.rivalOf(r.key, r.life.Phase.Ended(), job.Tracker, local)
	if local {
		job.Home, job.OwnIdentity = r.Namespace, job.Tracker.Conn == r.Home
	}
	if local && r.anchors != nil {
		anchors := r.anchors.served()
		job.IsAnchor = func(m *model.Meta) bool {
			return slices.ContainsFunc(anchors, func(a Anchor) bool { return a.selects(m) })
		}
	}
	return job
}

// remove drives a removal that is due.
func (r *runner) remove(ctx context.Context) error {
	if block := r.obstacle(); block != nil {
		return r.block(ctx, *block, nil)
	}
	if kube.Denied(r.seen.err) || kube.Denied(r.unreachable) {
		if ended, err := r.endIfRevoked(ctx); ended || err != nil {
			return err
		}
	}
	if r.seen.err != nil {
		var verdicts []plan.Verdict
		if r.refusal != nil || kube.Denied(r.seen.err) { // that will not pass by itself
			var err error
			if verdicts, err = r.outOfReach(ctx, r.seen.err, model.ReasonDenied); err != nil {
				return err
			}
		}
		return r.block(ctx, collect.Block{Reason: blockedByAnchors, Message: "the anchors cannot be read: " + r.seen.err.Error()}, verdicts)
	}
	if r.life.Request != nil && len(r.spec.Anchors) > 0 {
		if done, err := r.offboard(ctx); !done {
			return r.awaitAnchors(ctx, err)
		}
	}
	if r.unreachable != nil {
		return r.blockUnreachable(ctx, r.unreachable)
	}
	if r.collection != nil {
		return nil
	}
	if awaited := r.awaited()(ctx); awaited != nil {
		if r.retry(); r.life.Phase == model.Collecting && r.now() < r.life.StartedAt.Add(r.job().StuckAfter) {
			r.enter(model.Collecting, blockedByAnchors, awaited.Error(), "")
			r.within(time.Second)
			return nil
		}
		return r.block(ctx, collect.Block{Reason: blockedByAnchors, Message: awaited.Error()}, nil)
	}
	resumed := slices.Contains([]string{blockedByHold, blockedByDoubt, blockedByAnchors}, r.life.Reason)
	if resumed {
		r.enter(model.Collecting, "Collecting", "what it waited for has ended", "")
	} else if !r.retryDue() {
		return r.abandonIfDue(ctx)
	}
	job := r.job()
	if r.life.Phase == model.Blocked {
		job.Started = r.life.StartedAt
	}
	job.StripFinalizers = r.life.Request != nil && r.life.Request.StripFinalizers
	if err := r.save(ctx); err != nil {
		return err
	}
	r.startCollection(job, false)
	return nil
}

// retryDue is true after the back-off, or sooner if an object has changed.
func (r *runner) retryDue() bool {
	at := r.retryAt
	if soon := r.ranAt.Add(time.Second); r.nudged.Load() && soon.Before(at) {
		at = soon
	}
	if wait := time.Until(at); wait > 0 {
		r.within(wait)
		return false
	}
	r.nudged.Store(false)
	return true
}

func (r *runner) retryLater() {
	r.ranAt = time.Now()
	r.retryAt, r.attempts = r.ranAt.Add(backoff(500*time.Millisecond, r.attempts)), r.attempts+1
}

func (r *runner) awaitAnchors(ctx context.Context, failure error) error {
	r.stopCollection()
	overdue := r.life.StartedAt.Add(r.job().StuckAfter) - r.now()
	switch terminating := r.seen.terminating(); {
	case failure != nil && !apierrors.IsConflict(failure) && r.troubles >= anchorTries:
		r.retry()
		return r.block(ctx, collect.Block{Reason: blockedByAnchors, Message: failure.Error()}, nil)
	case failure != nil:
		r.retry()
	case len(r.seen.live()) > 0:
		r.poke()
	case overdue <= 0:
		return r.block(ctx, collect.Block{Reason: blockedByAnchors, Message: "the anchor " + terminating[len(terminating)-1].Ref().String() + " is still terminating"}, nil)
	default:
		r.within(time.Duration(overdue))
	}
	return nil
}

// endIfRevoked ends a removal whose identity is refused because its last step has worked.
func (r *runner) endIfRevoked(ctx context.Context) (bool, error) {
	if r.stopCollection(); r.revoked != nil {
		return true, r.harvest(ctx)
	}
	result, err := r.job().AfterRevocation(ctx, r.life.Incarnation)
	if result != nil {
		r.end(*result)
	}
	return result != nil, err
}

func (r *runner) blockUnreachable(ctx context.Context, cause error) error {
	reason := kube.ReasonFor(cause)
	verdicts, err := r.outOfReach(ctx, cause, reason)
	if err != nil {
		return err
	}
	return r.block(ctx, collect.Block{Reason: string(reason), Message: cause.Error()}, verdicts)
}

// outOfReach judges the inventory without the target.
func (r *runner) outOfReach(ctx context.Context, cause error, reason model.Reason) ([]plan.Verdict, error) {
	r.stopCollection()
	job := r.job()
	job.Tracker, job.Unreachable = nil, cause
	verdicts, err := job.Preview(ctx)
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Reason = reason
		}
	}
	// What a pass over the target had decided to keep is still kept.
	return slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Stay != nil && !v.Stay.Reason.Leak() }), err
}

func (r *runner) block(ctx context.Context, block collect.Block, verdicts []plan.Verdict) error {
	r.stopCollection()
	r.enter(model.Blocked, block.Reason, block.Message, "")
	r.settle(verdicts)
	return r.abandonIfDue(ctx)
}

func (r *runner) abandonIfDue(ctx context.Context) error {
	after := r.spec.Policy().AbandonAfter
	if after == "" || r.life.Phase != model.Blocked {
		return nil
	}
	if remaining := r.life.StartedAt.Add(after.Or(0)) - r.now(); remaining > 0 {
		r.within(time.Duration(remaining))
		return nil
	}
	return r.abandon(ctx, "abandonAfter has passed", "")
}

// abandon ends the removal, and records all that it leaves.
func (r *runner) abandon(ctx context.Context, cause, user string) error {
	r.stopCollection()
	if err := r.save(ctx); err != nil {
		return err
	}
	verdicts, err := r.job().Preview(ctx)
	if err != nil {
		return err
	}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool {
		// The last run knew better why these are left.
		return (v.Action == model.Delete && v.Leaked()) || (v.Term == plan.Blocking && v.Stay != nil)
	})
	r.settle(collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep {
		return plan.Keep{Reason: model.ReasonStuck, Detail: "the removal was abandoned"}
	}))
	r.life.EndedAt, r.life.RemoveAt = r.now(), 0
	r.enter(model.Abandoned, "Abandoned", cause+"; it waited for: "+r.life.Message, user)
	r.poke()
	return nil
}

func (r *runner) end(result collect.Result) {
	r.life.EndedAt, r.life.RemoveAt, r.life.Revoked = r.now(), 0, result.Revoked
	r.attempts, r.retryAt = 0, time.Time{}
	r.settle(result.Verdicts)
	message := "everything that it created is gone"
	if left := slices.DeleteFunc(slices.Clone(result.Verdicts), func(v plan.Verdict) bool { return v.Action != model.Keep }); len(left) > 0 {
		message = fmt.Sprintf("the removal is done; the receipt says why it left %d of the recorded objects", len(left))
	}
	r.enter(model.Removed, "Removed", message, "")
	if r.OnRemoved != nil {
		r.OnRemoved(time.Duration(r.life.EndedAt - r.life.StartedAt))
	}
}

// harvest takes the result of a collection that has ended.
func (r *runner) harvest(ctx context.Context) error {
	c := r.collection
	if r.life.Phase.Removing() || r.life.Phase.Ended() {
		c = cmp.Or(c, r.revoked)
	}
	if r.revoked = nil; c == nil {
		return nil
	}
	if c.progressed.Swap(false) && r.life.Phase == model.Blocked {
		r.enter(model.Collecting, "Collecting", "what it waited for has ended", "")
	}
	select {
	case <-c.done:
	default:
		return nil
	}
	r.stopCollection()
	r.revoked = nil
	switch {
	case errors.Is(c.err, context.Canceled):
		return nil
	case errors.Is(c.err, errOrdersChanged):
		r.retryAt = time.Now().Add(50 * time.Millisecond)
		return nil
	case c.sweep:
		r.retryLater()
		r.settleSweep(c.result.Verdicts)
		r.life.Revoked = c.result.Revoked
	case c.err != nil && r.Store.Err() != nil:
		r.retryLater()
	case c.err != nil:
		r.retryLater()
		return cmp.Or(r.blockUnreachable(ctx, c.err), r.save(ctx))
	case c.result.Blocked != nil:
		r.retryLater()
		return cmp.Or(r.block(ctx, *c.result.Blocked, c.result.Verdicts), r.save(ctx))
	default:
		r.end(c.result)
	}
	if err := r.save(ctx); err != nil || !r.life.Phase.Ended() {
		return err
	}
	r.publishPhase(ctx)
	return nil
}
