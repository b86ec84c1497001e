package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// cluster is one cluster's goroutine, and what it keeps from one pass to the
// next. Other goroutines touch only the first two groups of fields.
type cluster struct {
	ctl *Controller
	key model.Key
	log *slog.Logger

	inbox    inbox
	snapshot atomic.Pointer[Snapshot]
	// reconciled is true once a whole pass has ended, and stopped is closed once the goroutine has.
	reconciled atomic.Bool
	stopped    chan struct{}
	// wanted is when someone last asked for it. The controller's lock guards it.
	wanted time.Time

	journal   journal
	orders    orders
	status    statusWriter
	grants    *access.Grants
	anchors   *anchor.Watcher
	link      *link
	collector collector
	subs      []SubReconciler

	// How the effects of these names have gone.
	reading, rechecking, marking, unmarking, deleting tries
	// trouble paces the passes while anything asks for a retry.
	trouble pace.Backoff
	// restores is the controller's count, as far as this cluster has taken note of it.
	restores int64
	// refusedSince is from when the target has refused the credential, without a break.
	refusedSince time.Time
	// lastRefused is the user whose DELETE of an anchor was last recorded.
	lastRefused string
}

// longestRetry bounds every back-off.
const longestRetry = 10 * time.Second

func newCluster(ctl *Controller, key model.Key) *cluster {
	c := &cluster{
		ctl: ctl, key: key, log: ctl.Log.With("cluster", key.String()), stopped: make(chan struct{}),
		inbox:     inbox{woken: pace.NewSignal(), nudges: pace.NewSignal(), commands: make(chan *command, 16)},
		journal:   journal{store: ctl.Store, key: key},
		orders:    orders{lastGiven: time.Now()},
		status:    statusWriter{ctl: ctl, key: key},
		collector: collector{backoff: pace.Backoff{First: 500 * time.Millisecond, Longest: longestRetry}},
		trouble:   pace.Backoff{First: 50 * time.Millisecond, Longest: longestRetry},
		restores:  ctl.restores.Load(),
	}
	_, c.journal.unchecked = ctl.inherited.LoadAndDelete(key)
	c.anchors = &anchor.Watcher{Open: ctl.OpenHome, OnChange: c.inbox.wake, OnArrival: c.inbox.interrupt}
	c.grants = ctl.broker.For(key, func(withdrawn bool) {
		if withdrawn {
			c.inbox.interrupt()
		}
		c.inbox.wake()
	})
	for _, sub := range ctl.SubReconcilers {
		c.subs = append(c.subs, sub(key))
	}
	return c
}

func (c *cluster) run(ctx context.Context) {
	defer close(c.stopped)
	defer func() {
		c.collector.stop()
		for _, sub := range c.subs {
			sub.Close()
		}
		c.disconnect()
		c.orders.stopFollowing()
	}()
	next, mayRest := time.NewTimer(resync), false
	defer next.Stop()
	for ctx.Err() == nil {
		var cmd *command
		select {
		case <-ctx.Done():
			return
		case <-c.inbox.woken:
		case cmd = <-c.inbox.commands:
		case <-c.inbox.nudges:
			c.inbox.nudged.Store(false) // first, so that a change during the check nudges again
			if c.inStalemate() {
				continue
			}
			c.inbox.nudged.Store(true)
		case <-next.C:
			if mayRest && c.ctl.retire(c) {
				return
			}
		}
		p := c.reconcile(ctx, cmd)
		c.reconciled.Store(true)
		mayRest = p.mayRest()
		if mayRest {
			p.within(lingerTime)
		}
		next.Reset(p.next)
	}
}

func (c *cluster) objectsChanged() {
	for _, sub := range c.subs {
		sub.Changed()
	}
	c.inbox.nudge()
}

// disconnect ends every watch, and gives every credential up.
func (c *cluster) disconnect() {
	c.dropLink()
	c.anchors.Close()
	c.grants.Close()
}

// tries follows how one effect goes.
type tries struct {
	phase.Attempt
	failures int
}

// patience is how often an effect fails in a row before a removal is Blocked on it.
const patience = 5

// note takes the outcome of an attempt. Losing a race, or being interrupted, does not count against it.
func (t *tries) note(err error) {
	if err == nil {
		*t = tries{Attempt: phase.Attempt{Outcome: phase.Succeeded}}
		return
	}
	t.Attempt = phase.Attempt{Outcome: phase.Failed, Error: err.Error()}
	if apierrors.IsConflict(err) || errors.Is(err, context.Canceled) || errors.Is(err, errOrdersChanged) {
		return
	}
	t.failures++
	if t.failures >= patience || errors.As(err, new(*access.Refusal)) {
		t.Outcome = phase.FailsStill
	}
}
