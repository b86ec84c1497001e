package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
)

// collection is a run of the collector, on a goroutine of its own so that the
// cluster goes on watching for reasons to stop it.
type collection struct {
	cancel context.CancelFunc
	done   chan struct{}
	began  time.Time
	// sweep is true if the removal has ended, and this deletes what was kept only for a while.
	sweep      bool
	progressed atomic.Bool
	result     collect.Result
	err        error
}

var errOrdersChanged = errors.New("the TrackedCluster or its anchors have changed")

func (r *runner) startCollection(job collect.Job, sweep bool) {
	if r.paused || len(r.commands) > 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background()) // run stops it before it returns
	c := &collection{cancel: cancel, done: make(chan struct{}), began: time.Now(), sweep: sweep}
	r.collection = c
	r.deleting.Store(&cancel)
	job.Permit, job.BeforeRevoke = r.permit(), r.beforeRevoke
	if r.saved.Phase.Removing() && job.Started != 0 {
		job.OnProgress = func() {
			if !c.progressed.Swap(true) {
				r.poke()
			}
		}
	}
	go func() {
		defer r.poke()
		defer close(c.done)
		c.result, c.err = job.Run(ctx)
	}()
}

func (r *runner) beforeRevoke(ctx context.Context) error {
	for _, subReconciler := range r.subReconcilers {
		if tidier, ok := subReconciler.(Tidier); ok {
			if err := tidier.BeforeRevoke(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// stopCollection returns once no DELETE is under way.
func (r *runner) stopCollection() {
	if c := r.collection; c != nil {
		c.cancel()
		<-c.done
		r.collection = nil
		if c.result.Revoked {
			r.dropLink() // its tracker has stopped
			r.revoked = c
		}
	}
}

// justRead is how long the read of the anchors that starts a removal also serves as its first check.
const justRead = 100 * time.Millisecond

// permit returns the check that live reads still call for the removal. The
// watches would say so too, but they may lag or be broken.
func (r *runner) permit() func(context.Context) error {
	tc, reader, seen := r.tc, r.anchorReader(), r.life.Seen && !r.life.Phase.Ended()
	read, awaited := r.seen.at, r.awaited()
	return func(ctx context.Context) error {
		var g errgroup.Group
		g.Go(func() error { return r.ordersStand(ctx, tc) })
		g.Go(func() error {
			if err := awaited(ctx); err != nil {
				return errors.Join(errOrdersChanged, err)
			}
			return nil
		})
		if time.Since(read) < justRead {
			return g.Wait()
		}
		if s, _ := reader.read(ctx); s.err != nil || len(s.live()) > 0 || (seen && s.uninstalled != "") {
			return errors.Join(errOrdersChanged, g.Wait())
		}
		return g.Wait()
	}
}

// ordersStand returns nil if a live read shows that a TrackedCluster still asks for the same.
func (c *Controller) ordersStand(ctx context.Context, tc *v1alpha1.TrackedCluster) error {
	var live v1alpha1.TrackedCluster
	err := c.resources.Get().Namespace(tc.Namespace).Resource(v1alpha1.Resource).Name(tc.Name).Timeout(kube.Timeout).Do(ctx).Into(&live)
	if kube.Absent(err) || (err == nil && !sameOrders(tc, &live)) {
		return errOrdersChanged
	} else if err != nil {
		return fmt.Errorf("read the TrackedCluster: %w", err)
	}
	return nil
}
