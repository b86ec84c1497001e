package lifecycle

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// runner is one cluster's goroutine. Only that touches the fields that are not
// atomic or channels.
type runner struct {
	*Controller
	key model.Key
	log *slog.Logger

	woken    chan struct{}
	commands chan func()
	snapshot atomic.Pointer[Snapshot]
	// deleting cancels the deletes that are under way.
	deleting atomic.Pointer[context.CancelFunc]
	// attentive is true in the phases in which a change to an object matters.
	attentive, nudged atomic.Bool
	reconciled        atomic.Bool

	tc   *v1alpha1.TrackedCluster
	spec v1alpha1.Spec
	state
	grants
	retrying
	// paused keeps a reconcile from starting a collection, while a command waits.
	paused         bool
	anchors        *anchorWatch
	link           *link
	collection     *collection
	subReconcilers []SubReconciler
	published      *v1alpha1.Status

	// pass is what the current reconcile has found.
	pass
	// troubles counts the reconciles in a row that had to ask for a retry.
	troubles int
}

// pass starts empty with each reconcile.
type pass struct {
	// next is how soon to reconcile again.
	next     time.Duration
	troubled bool
	refusal  *problem
	seen     sighting
	// unreachable says why the target cannot be used.
	unreachable error
	reports     []Report
}

// problem is a reason in CamelCase, and a message that says what to do.
type problem struct{ reason, message string }

func (p *problem) Error() string { return p.message }

func newRunner(c *Controller, key model.Key) *runner {
	r := &runner{Controller: c, key: key, log: c.Log.With("cluster", key.String()), woken: make(chan struct{}, 1), commands: make(chan func(), 16)}
	for _, subReconciler := range c.SubReconcilers {
		r.subReconcilers = append(r.subReconcilers, subReconciler(key))
	}
	return r
}

// resync is how often a cluster is looked at with no cause.
const resync = 10 * time.Minute

func (r *runner) run(ctx context.Context) {
	defer func() {
		r.stopCollection()
		for _, subReconciler := range r.subReconcilers {
			subReconciler.Close()
		}
		r.disconnect()
	}()
	<-r.woken
	for ctx.Err() == nil {
		r.reconcile(ctx)
		r.reconciled.Store(true)
		timer := r.Clock.NewTimer(r.next)
		select {
		case <-ctx.Done():
		case <-r.woken:
		case <-timer.C():
		case command := <-r.commands:
			command()
		}
		timer.Stop()
	}
}

// poke never blocks.
func (r *runner) poke() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// interrupt is poke for news after which no further DELETE may be sent unchecked.
func (r *runner) interrupt() {
	if cancel := r.deleting.Load(); cancel != nil {
		(*cancel)()
	}
	r.poke()
}

// objectsChanged follows every recorded change, so it wakes the cluster seldom.
func (r *runner) objectsChanged() {
	for _, subReconciler := range r.subReconcilers {
		subReconciler.Changed()
	}
	if r.attentive.Load() && r.nudged.CompareAndSwap(false, true) {
		time.AfterFunc(300*time.Millisecond, r.poke)
	}
}

func (r *runner) within(d time.Duration) { r.next = max(0, min(r.next, d)) }

// retry asks for another reconcile, the later the longer the trouble lasts.
func (r *runner) retry() {
	r.troubled = true
	r.within(backoff(50*time.Millisecond, r.troubles))
}

const longestRetry = 10 * time.Second

func backoff(first time.Duration, failures int) time.Duration {
	return wait.Jitter(min(longestRetry, first<<min(failures, 10)), 0.2)
}

func (r *runner) now() model.Instant { return model.At(r.Clock.Now()) }

func (r *runner) disconnect() {
	r.stopCollection()
	r.dropLink()
	r.anchors.close()
	r.anchors = nil
	r.dropGrants()
}
