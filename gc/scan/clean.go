package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Cleaning is the removal of what a scan found. It watches the server as the
// daemon does, and records in a store that lasts until Close.
type Cleaning struct {
	// Removals has one for each cluster that is not in doubt.
	Removals []*Removal

	*scanner
	dir     string
	store   *store.Store
	session *observe.Session
	tracked atomic.Pointer[tracking]

	// mu guards looks, and makes callers share them.
	mu    sync.Mutex
	looks map[*system]look
}

// look is one fresh census.
type look struct {
	began  time.Time
	census *preset.Census
}

// Plan works out what a clean would do, and deletes nothing. The caller closes the result.
func (r *Report) Plan(ctx context.Context) (_ *Cleaning, err error) {
	c := &Cleaning{scanner: r.scanner, looks: map[*system]look{}}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	for _, cluster := range r.Clusters {
		if cluster.Doubt == "" {
			c.Removals = append(c.Removals, &Removal{Cluster: cluster, cleaning: c})
		}
	}
	if len(c.Removals) == 0 {
		return c, nil
	}
	if err := c.open(ctx); err != nil {
		return nil, err
	}
	for _, removal := range c.Removals {
		if err := removal.plan(ctx); err != nil {
			return nil, fmt.Errorf("plan the removal of %s: %w", removal.Cluster, err)
		}
	}
	return c, nil
}

func (c *Cleaning) open(ctx context.Context) (err error) {
	if c.idErr != nil {
		return fmt.Errorf("%w; cleaning needs the right to get the namespace kube-system", c.idErr)
	}
	tracked, err := c.trackedClusters(ctx)
	if err != nil {
		return fmt.Errorf("%w; nothing is deleted that a daemon may be looking after", err)
	}
	c.tracked.Store(tracked)
	c.dir, err = os.MkdirTemp("", "inventoryd-scan-")
	if err != nil {
		return fmt.Errorf("make a folder for the removal's record: %w; set TMPDIR", err)
	}
	c.store, err = store.Open(c.dir, store.Options{})
	if err != nil {
		return err
	}
	c.session = observe.NewHub(c.store).Open(observe.Target{Conn: c.Conn, ID: c.id})
	if _, err := c.session.WatchAll(ctx); err != nil { // it lasts as long as the session
		return err
	}
	_, err = c.session.Refresh(ctx)
	return err
}

// removalsAtOnce lets removals share their fresh reads, and keeps one that is stuck from holding up the rest.
const removalsAtOnce = 16

// Run deletes what the plans say, as far as that still holds, and nothing else.
// Each Removal then says how it ended.
func (c *Cleaning) Run(ctx context.Context) {
	var g errgroup.Group
	g.SetLimit(removalsAtOnce)
	for _, removal := range c.Removals {
		g.Go(func() error {
			removal.Err = removal.run(ctx)
			removal.Err = cmp.Or(removal.Err, removal.readReceipt(ctx))
			return nil
		})
	}
	_ = g.Wait() // each error is with its removal
}

// Close ends the watches, and removes the store.
func (c *Cleaning) Close() {
	if c.session != nil {
		c.session.Close()
	}
	if c.store != nil {
		_ = c.store.Close() // nothing reads it again
	}
	if c.dir != "" {
		_ = os.RemoveAll(c.dir)
	}
}

func (c *Cleaning) stuckAfter() time.Duration {
	return cmp.Or(c.StuckAfter, v1alpha1.DefaultStuckAfter)
}

// ErrBack means that a cluster has shown signs of life since the scan.
var ErrBack = errors.New("the cluster is back")

// stillGone reads the anchors and the TrackedClusters again, or shares a read that began after the call.
func (c *Cleaning) stillGone(ctx context.Context, cluster *Cluster) error {
	called := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.looks[cluster.system].began.Before(called) {
		fresh := look{time.Now(), cluster.system.Census()}
		tracked, err := c.trackedClusters(ctx)
		if err != nil {
			return err
		}
		if err := c.count(ctx, fresh.census); err != nil {
			return fmt.Errorf("its anchors cannot be read: %w", err)
		}
		c.tracked.Store(tracked)
		c.looks[cluster.system] = fresh
	}
	for _, attribution := range cluster.attributions {
		if c.looks[cluster.system].census.Alive(attribution.Attribution) {
			return ErrBack
		}
	}
	return nil
}

// Manifests reads those of all that the plans would delete or take along.
func (c *Cleaning) Manifests(ctx context.Context) (all []undo.Manifest, _ error) {
	var mu sync.Mutex
	for _, removal := range c.Removals {
		err := removal.planner.SaveDeletes(ctx, removal.Plan, func(_ context.Context, manifests []undo.Manifest) error {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, manifests...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
