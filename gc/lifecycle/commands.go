package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// The kinds of error that the commands return, wrapped.
var (
	// ErrNotFound is for an unknown cluster or object.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that the cluster's state does not allow the command.
	ErrRefused = errors.New("refused")
	// ErrUnavailable means that the command may work later.
	ErrUnavailable = errors.New("unavailable")
)

type commandError struct {
	kind    error
	message string
}

func (e *commandError) Error() string { return e.message }
func (e *commandError) Unwrap() error { return e.kind }

func failure(kind error, format string, args ...any) error {
	return &commandError{kind, fmt.Sprintf(format, args...)}
}

// startWait is how long a command waits for a controller that has not started.
const startWait = 20 * time.Second

// await returns a cluster's runner once it has reconciled.
func (c *Controller) await(ctx context.Context, key model.Key) (*runner, error) {
	for deadline := time.Now().Add(startWait); ; {
		r := c.runner(key)
		select {
		case <-c.started:
			if r = c.runner(key); r == nil {
				return nil, failure(ErrNotFound, "there is no cluster %s", key)
			}
		default:
		}
		if r != nil && r.reconciled.Load() {
			return r, nil
		}
		if time.Now().After(deadline) {
			return nil, failure(ErrUnavailable, "inventoryd has not taken up %s yet: it is starting, or waits for its Lease", key)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// command runs fn on the cluster's goroutine, between two reconciles and with no DELETE under way.
func (c *Controller) command(ctx context.Context, key model.Key, fn func(context.Context, *runner) error) error {
	r, err := c.await(ctx, key)
	if err != nil {
		return err
	}
	c.mu.RLock()
	running := c.ctx
	c.mu.RUnlock()
	result := make(chan error, 1)
	job := func() {
		if r.paused = true; ctx.Err() == nil {
			r.reconcile(running)
		}
		r.paused = false
		r.stopCollection()
		err := ctx.Err()
		if err == nil && r.suspended.Load() {
			err = failure(ErrUnavailable, "%v", errSuspended)
		}
		if err == nil && r.life.HandedOff {
			err = failure(ErrRefused, "%s now belongs to another shard", key)
		}
		if err == nil {
			err = fn(running, r)
		}
		if err == nil {
			err = r.save(running)
		} else {
			r.forgetUnsaved()
		}
		if err == nil {
			r.reconcile(running)
		}
		result <- err
	}
	select {
	case r.commands <- job:
		r.interrupt()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-running.Done():
		return failure(ErrUnavailable, "inventoryd is stopping")
	}
}

// Plan says what a removal would do now, for each object that is not known to be gone.
func (c *Controller) Plan(ctx context.Context, key model.Key) ([]plan.Verdict, error) {
	r, err := c.await(ctx, key)
	if err != nil {
		return nil, err
	}
	return r.snapshot.Load().Job.Plan(ctx)
}

// RemoveOptions vary Remove.
type RemoveOptions struct {
	User string
	// Now skips the grace period.
	Now bool
	// StripFinalizers takes third parties' finalizers off what is stuck.
	StripFinalizers bool
}

// Remove schedules a cluster's removal, or hurries one that is scheduled. On a
// cluster whose removal has ended, it starts another for what is left.
func (c *Controller) Remove(ctx context.Context, key model.Key, o RemoveOptions) error {
	return c.command(ctx, key, func(_ context.Context, r *runner) error {
		live := r.seen.live()
		switch {
		case r.tc == nil:
			return failure(ErrRefused, "%s has no TrackedCluster: create it again first", key)
		case r.refusal != nil:
			return failure(ErrRefused, "%s is not ready: %s", key, r.refusal.message)
		case r.seen.err != nil:
			return failure(ErrUnavailable, "the anchors of %s cannot be read: %v", key, r.seen.err)
		case len(live) > 0 && !r.spec.Protected():
			return failure(ErrRefused, "the anchor %s is alive: delete it, and the removal follows", live[0].Ref())
		}
		for _, m := range live {
			if m.Moving {
				return failure(ErrRefused, "the anchor %s carries a keep or move marker: take that off first", m.Ref())
			}
		}
		// An operator settles only a doubt that has been shown.
		shown := r.life.Phase == model.Blocked && r.life.Reason == blockedByDoubt
		if shown && r.life.Unconfirmed {
			r.life.Unconfirmed = false
		} else if len(live) == 0 && len(r.spec.Anchors) > 0 && (shown || r.life.Vacated == 0) {
			r.life.Vacated = r.now()
		}
		r.schedule(model.Request{User: o.User, Now: o.Now, StripFinalizers: o.StripFinalizers, Cause: o.User + " asked for the removal"})
		return nil
	})
}

func (r *runner) schedule(request model.Request) {
	life := &r.life
	for _, m := range r.seen.live() {
		request.Anchors = append(request.Anchors, m.UID)
	}
	underWay := life.Phase == model.Scheduled || life.Phase.Removing()
	if earlier := life.Request; earlier != nil && underWay {
		request.Anchors, request.Labelled = earlier.Anchors, earlier.Labelled
		request.Now, request.StripFinalizers = request.Now || earlier.Now, request.StripFinalizers || earlier.StripFinalizers
	}
	life.Request, r.attempts, r.retryAt = &request, 0, time.Time{}
	if underWay {
		r.unsaved = append(r.unsaved, model.Event{Type: model.EventClusterChanged, Cluster: r.key, ClusterState: new(*life), User: request.User, Detail: request.Cause})
		return
	}
	life.ScheduledAt, life.Revoked = r.now(), false
	if life.RemoveAt = life.ScheduledAt; !request.Now {
		life.RemoveAt = life.ScheduledAt.Add(r.spec.GracePeriod())
	}
	r.enter(model.Scheduled, "Requested", request.Cause, request.User)
}

// Cancel calls off a removal that someone asked for, while the anchors are still there.
func (c *Controller) Cancel(ctx context.Context, key model.Key, user string) error {
	return c.command(ctx, key, func(ctx context.Context, r *runner) error {
		life, message := &r.life, user+" cancelled the removal"
		switch {
		case life.Phase != model.Scheduled && !life.Phase.Removing():
			return failure(ErrRefused, "%s is %s: there is no removal to cancel", key, life.Phase)
		case r.seen.err != nil:
			return failure(ErrUnavailable, "the anchors of %s cannot be read: %v", key, r.seen.err)
		case len(r.spec.Anchors) == 0 || (len(r.seen.live()) > 0 && len(r.seen.terminating()) == 0):
			return r.activate(ctx, message, user)
		case !life.Seen:
			life.ScheduledAt = 0
			r.wait("NoAnchorSeen", message)
			return nil
		}
		return failure(ErrRefused, "the anchors of %s are gone, so its removal cannot be cancelled: to hold it, annotate the TrackedCluster with hold.inventoryd.dev/NAME", key)
	})
}

// Abandon ends a removal that is due, and keeps the list of what is left.
func (c *Controller) Abandon(ctx context.Context, key model.Key, user string) error {
	return c.command(ctx, key, func(ctx context.Context, r *runner) error {
		switch {
		case !r.life.Phase.Removing():
			return failure(ErrRefused, "%s is %s: only a removal that is Collecting or Blocked can be abandoned", key, r.life.Phase)
		case len(r.seen.live()) > 0:
			return failure(ErrRefused, "the anchors of %s are alive: cancel the removal instead", key)
		}
		return r.abandon(ctx, user+" abandoned the removal", user)
	})
}

func appendEvent(e model.Event) func(*store.Tx) { return func(tx *store.Tx) { tx.Append(e) } }
