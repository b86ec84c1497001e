package lifecycle

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// collector runs a cluster's executor on a goroutine of its own, so that the
// cluster goes on watching for reasons to stop it.
type collector struct {
	current *run
	// ended is kept until a step that has taken it in is committed.
	ended *runResult

	backoff pace.Backoff
	// failingSince is when the first of the runs ended that have failed in a row.
	failingSince, endedAt, nextAt time.Time
	stalemate                     *stalemate
}

type run struct {
	cancel context.CancelFunc
	done   chan struct{}
	began  time.Time
	// fence and tracker are those that it began with.
	fence   context.Context
	tracker *observe.Tracker
	// advanced is true once a retry has deleted something.
	advanced atomic.Bool
	runResult
}

type runResult struct {
	collect.Result
	// sweep is true if the removal had ended, and this deleted what was kept only for a while.
	sweep bool
	// err is a failure of the target.
	err error
}

func (c *collector) running() bool { return c.current != nil }

// stop returns once no DELETE is under way. The result of a run that has
// deleted its own access is kept, since there can be no other.
func (c *collector) stop() {
	r := c.current
	if r == nil {
		return
	}
	r.cancel()
	<-r.done
	c.current = nil
	if r.Revoked {
		c.ended = &r.runResult
	}
}

// harvest takes the result of a run that has ended by itself.
func (c *collector) harvest() {
	r := c.current
	if r == nil {
		return
	}
	select {
	case <-r.done:
	default:
		return
	}
	c.stop()
	if errors.Is(r.err, context.Canceled) {
		return
	}
	c.endedAt = time.Now()
	if r.sweep || r.err != nil || r.Blocked != nil {
		if c.backoff.Failures() == 0 {
			c.failingSince = c.endedAt
		}
		delay := c.backoff.Fail()
		if r.Blocked != nil && delay > pace.Relaxed(0) {
			delay = max(delay, pace.Relaxed(time.Since(c.failingSince)))
		}
		c.nextAt = c.endedAt.Add(delay)
	}
	c.stalemate = nil
	if len(r.Terminating) > 0 && !r.sweep {
		c.stalemate = &stalemate{fence: r.fence, tracker: r.tracker, objects: r.Terminating, remaining: len(r.Verdicts)}
	}
	if !errors.Is(r.err, errNoPermit) {
		c.ended = &r.runResult
	}
}

func (c *collector) forget(taken *runResult) {
	if c.ended == taken {
		c.ended = nil
	}
}

// describe reduces the state of the run to what the machine needs.
func (c *collector) describe() phase.Run {
	switch r := c.ended; {
	case r == nil && c.current == nil:
		return phase.Run{}
	case r == nil && c.current.advanced.Load():
		return phase.Run{Progress: phase.Advancing}
	case r == nil:
		return phase.Run{Progress: phase.Running}
	case r.sweep:
		return phase.Run{Revoked: r.Revoked}
	case r.err != nil:
		block := collect.BlockBy(r.err)
		return phase.Run{Progress: phase.CutOff, Cause: block.Cause, Message: block.Message}
	case r.Blocked != nil:
		return phase.Run{Progress: phase.Stopped, Cause: r.Blocked.Cause, Message: r.Blocked.Message, Revoked: r.Revoked}
	default:
		return phase.Run{Progress: phase.Finished, Left: len(r.Verdicts), Revoked: r.Revoked}
	}
}

// pace shortens the wait for the next run if an object has changed, and ends it if no run is wanted.
func (c *collector) pace(wanted, nudged bool) {
	if !wanted {
		c.startAfresh()
	}
	if soon := c.endedAt.Add(pace.Relaxed(c.endedAt.Sub(c.failingSince) / 6)); nudged && soon.Before(c.nextAt) {
		c.nextAt = soon
	}
}

func (c *collector) startAfresh() {
	c.backoff.Reset()
	c.nextAt, c.stalemate = time.Time{}, nil
}

// collect is the effect of that name.
func (p *pass) collect() {
	if s := p.collector.stalemate; s != nil && s.tracker == p.tracker() && p.inStalemate() {
		return
	}
	state := p.journal.state
	options := collect.Options{StripFinalizers: state.Request != nil && state.Request.StripFinalizers}
	if state.Phase == model.Blocked {
		options.Started = state.StartedAt
	}
	p.startRun(p.planner(), options)
}

// startRun does nothing before the back-off is over, or while a command waits.
func (p *pass) startRun(planner collect.Planner, options collect.Options) {
	if wait := time.Until(p.collector.nextAt); wait > 0 {
		p.within(wait)
		return
	}
	if len(p.inbox.commands) > 0 || p.collector.ended != nil {
		p.inbox.wake()
		return
	}
	ctx, cancel := context.WithCancel(p.fenced)
	r := &run{cancel: cancel, done: make(chan struct{}), began: time.Now(), fence: p.fenced, tracker: planner.Tracker, runResult: runResult{sweep: p.journal.state.Phase.Ended()}}
	c := p.cluster
	options.BeforeRevoke, options.Save = c.beforeRevoke, p.save()
	if options.Started != 0 {
		options.OnProgress = func() {
			r.advanced.Store(true)
			c.inbox.wake()
		}
	}
	executor := p.executor(planner, p.permit(), options)
	c.collector.current = r
	c.inbox.attentive.Store(false) // the run follows the objects itself
	go func() {
		defer c.inbox.wake()
		defer close(r.done)
		r.Result, r.err = executor.Run(ctx)
		if r.err != nil && c.ctl.Store.Err() != nil {
			r.err = errors.Join(errNoPermit, r.err) // it says nothing of the target
		}
	}()
}

func (p *pass) executor(planner collect.Planner, permit collect.Permit, options collect.Options) *collect.Executor {
	options.StuckAfter, options.OnDelete = p.seen.Spec.StuckAfter, p.ctl.OnDelete
	return collect.NewExecutor(planner, permit, options)
}

// save returns nil if the spec keeps no manifests. The function is safe on any goroutine.
func (p *pass) save() collect.Save {
	keepFor := p.orders.spec.Policy().UndoFor.Or(v1alpha1.DefaultUndoFor)
	if keepFor == 0 {
		return nil
	}
	ctl, key, incarnation := p.ctl, p.key, p.journal.state.Incarnation
	var credential *model.Ref
	if secret := p.grants.TargetSecret(); secret != nil {
		credential = new(secret.Name)
	}
	return func(ctx context.Context, manifests []undo.Manifest) error {
		for i := range manifests {
			manifests[i].Incarnation = incarnation
			if manifests[i].Server != ctl.HomeID {
				manifests[i].Credential = credential
			}
		}
		return ctl.Archive.Save(ctx, key, keepFor, manifests)
	}
}

func (c *cluster) beforeRevoke(ctx context.Context) error {
	for _, sub := range c.subs {
		if tidier, ok := sub.(Tidier); ok {
			if err := tidier.BeforeRevoke(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
