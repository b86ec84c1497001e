package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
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

// await returns a cluster once it has reconciled.
func (c *Controller) await(ctx context.Context, key model.Key) (*cluster, error) {
	for deadline := time.Now().Add(startWait); time.Now().Before(deadline); {
		started := false
		select {
		case <-c.started:
			started = true
		default:
		}
		switch cl := c.want(key); {
		case cl == nil && started && !c.isAtRest(key):
			return nil, failure(ErrNotFound, "there is no cluster %s", key)
		case cl == nil && started:
			c.wake(key, true)
		case cl != nil && cl.reconciled.Load():
			return cl, nil
		}
		if !pace.Sleep(ctx, 5*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	return nil, failure(ErrUnavailable, "inventoryd has not taken up %s yet: it is starting, or waits for its Lease", key)
}

// want returns a cluster, or nil, and keeps its goroutine from ending just now.
func (c *Controller) want(key model.Key) *cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	cl := c.clusters[key]
	if cl != nil {
		cl.wanted = time.Now()
	}
	return cl
}

func (c *Controller) isAtRest(key model.Key) bool {
	stored, _ := store.Get(c.Store, func(tx *store.Tx) *model.Cluster { return tx.Cluster(key) })
	return stored != nil && atRest(stored)
}

// command is a phase.Command on its way to a cluster's goroutine.
type command struct {
	// ctx is the caller's.
	ctx context.Context
	// prepare runs with no DELETE under way. The events are recorded unless the command is refused.
	prepare func(*pass) (phase.Command, []model.Event, error)
	done    chan error
}

// reply does nothing on nil.
func (c *command) reply(err error) {
	if c != nil {
		c.done <- err
	}
}

// obey returns why a command was not carried out, or nil.
func (p *pass) obey(ctx context.Context, cmd *command) error {
	if err := cmd.ctx.Err(); err != nil {
		return err
	}
	p.collector.stop()
	p.collector.startAfresh()
	order, events, err := cmd.prepare(p)
	if err != nil {
		return err
	}
	p.seen.Recheck = phase.Attempt{}
	if _, err := p.step(ctx, order, events); err != nil {
		return err
	}
	switch refusal := p.result.Refusal; {
	case refusal != nil && refusal.Passing:
		return failure(ErrUnavailable, "%s: %s", p.key, refusal.Message)
	case refusal != nil:
		return failure(ErrRefused, "%s: %s", p.key, refusal.Message)
	}
	p.objectsChanged()
	return nil
}

// send returns once the cluster has carried a command out, and has acted on what follows from it.
func (c *Controller) send(ctx context.Context, key model.Key, prepare func(*pass) (phase.Command, []model.Event, error)) error {
	cl, err := c.await(ctx, key)
	if err != nil {
		return err
	}
	cmd := &command{ctx: ctx, prepare: prepare, done: make(chan error, 1)}
	select {
	case cl.inbox.commands <- cmd:
		cl.inbox.interrupt()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-cmd.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-cl.stopped:
		return failure(ErrUnavailable, "inventoryd is stopping")
	}
}

func (c *Controller) order(ctx context.Context, key model.Key, order phase.Command) error {
	return c.send(ctx, key, func(*pass) (phase.Command, []model.Event, error) { return order, nil, nil })
}

// Plan says what a removal would do now, for each object that is not known to be gone.
func (c *Controller) Plan(ctx context.Context, key model.Key) ([]plan.Verdict, error) {
	cl, err := c.await(ctx, key)
	if err != nil {
		return nil, err
	}
	return cl.snapshot.Load().Planner.Plan(ctx)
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
	return c.order(ctx, key, phase.Command{Verb: phase.Remove, User: o.User, Now: o.Now, StripFinalizers: o.StripFinalizers})
}

// Cancel calls off a removal that someone asked for, while the anchors are still there.
func (c *Controller) Cancel(ctx context.Context, key model.Key, user string) error {
	return c.order(ctx, key, phase.Command{Verb: phase.Cancel, User: user})
}

// Abandon ends a removal that is due, and keeps the list of what is left.
func (c *Controller) Abandon(ctx context.Context, key model.Key, user string) error {
	return c.order(ctx, key, phase.Command{Verb: phase.Abandon, User: user})
}

// DeleteRefused tells the controller that admission has refused a user's DELETE
// of a protected anchor. That schedules the removal, once the cluster has been
// taken up. It never blocks.
func (c *Controller) DeleteRefused(key model.Key, refused *model.Meta, user string) {
	cl, s := c.cluster(key), c.Snapshot(key)
	if cl == nil {
		return
	}
	order := phase.Command{Verb: phase.RefusedDelete, User: user, Anchor: refused.Ref()}
	// Told apart now, so that a repeat cannot undo a cancel that comes after it.
	if refused.MarkedForRemoval && s != nil && s.Request != nil && !s.Phase.Ended() {
		if s.Request.User == user {
			return
		}
		order = phase.Command{}
	}
	prepare := func(p *pass) (phase.Command, []model.Event, error) {
		// A controller that retries for the whole grace period is recorded once.
		if request := p.journal.state.Request; p.orders.tc == nil || (request != nil && (request.User == user || p.lastRefused == user)) {
			return phase.Command{}, nil, nil
		}
		p.lastRefused = user
		detail := "a DELETE of " + refused.Ref().String() + " by " + user + " was refused"
		return order, []model.Event{{Type: model.EventDeleteRefused, Cluster: key, Object: refused.Ref().Named(), User: user, Detail: detail}}, nil
	}
	select {
	case cl.inbox.commands <- &command{ctx: context.Background(), prepare: prepare, done: make(chan error, 1)}:
	default: // many refusals are waiting, and one is enough
	}
}
