// Package lifecycle is the TrackedCluster controller. For each cluster it
// observes, asks gc/phase what follows, commits that, and acts. reconcile.go has
// that loop.
//
// Each cluster has a goroutine of its own, so one with a dead target or a
// blocked removal delays no other.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/policy"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Config is what a controller works with.
type Config struct {
	// Home is inventoryd's own identity on its own API server, and HomeID that server's identity.
	Home   *kube.Conn
	HomeID string
	// Namespace is inventoryd's own.
	Namespace string
	// Namespaces, if any, are the only ones in which inventoryd's identity has rights.
	Namespaces []string
	// Shard is the value of the shard label on the TrackedClusters to handle.
	Shard string
	// ObserveOnly makes it record and report, and change nothing but its own objects.
	ObserveOnly bool
	Store       *store.Store
	Hub         *observe.Hub
	Archive     *undo.Archive
	Log         *slog.Logger
	// SubReconcilers are made for each cluster.
	SubReconcilers []func(model.Key) SubReconciler
	// OnDelete follows each DELETE, and OnRemoved each removal that ends well. Both may be nil.
	OnDelete  func(collect.Answer)
	OnRemoved func(took time.Duration)
}

// Controller runs the clusters of one shard.
type Controller struct {
	Config
	resources resources
	policies  *policy.Policies
	broker    *access.Broker
	events    record.EventRecorder
	// home keeps the catalog by which anchors are resolved.
	home      *observe.Session
	lease     lease
	leftovers leftovers
	brake     brake

	started chan struct{}
	// restores counts the signs that inventoryd's own API server has gone back in time.
	restores atomic.Int64
	// unchecked counts the stored clusters that have yet to be held against their TrackedClusters, and the start.
	unchecked atomic.Int64
	// inherited holds the keys of those clusters, until each has been taken up.
	inherited sync.Map

	mu       sync.RWMutex
	ctx      context.Context
	clusters map[model.Key]*cluster
	running  sync.WaitGroup
}

// New makes no request. It comes before the hub's first use.
func New(config Config) (*Controller, error) {
	c := &Controller{
		Config: config, started: make(chan struct{}), clusters: map[model.Key]*cluster{},
		broker: &access.Broker{Home: config.Home, Namespace: config.Namespace, Namespaces: config.Namespaces, ObserveOnly: config.ObserveOnly},
	}
	c.leftovers.asked = map[model.Key]time.Time{}
	c.lease.onChange = c.wakeAll
	c.Hub.OnWentBack(func(id string) {
		if id == c.HomeID {
			c.wentBack()
		}
	})
	return c, c.makeInformers()
}

// Run returns once ctx has ended and every cluster has stopped.
func (c *Controller) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	c.home = c.OpenHome(c.Home, "")
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// Each phase has an allowance of its own, so that many retries cannot crowd out the end.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.Home.Typed().CoreV1().Events("")})
	c.events = broadcaster.NewRecorder(c.resources.scheme, corev1.EventSource{Component: v1alpha1.AppName})
	defer func() {
		c.mu.Lock()
		cancel() // under the lock, so that no cluster starts after it
		c.mu.Unlock()
		c.running.Wait()
		c.home.Close()
	}()

	for _, informer := range c.resources.informers {
		c.running.Go(func() { informer.RunWithContext(ctx) })
	}
	c.running.Go(func() { c.policies.Run(ctx) })
	select {
	case <-c.policies.Answered():
	case <-ctx.Done():
		return nil
	}
	// No cluster starts before all are known that can be: any of them may have a say in its objects.
	for _, informer := range c.resources.informers {
		select {
		case <-informer.listed.Done():
		case <-informer.refused:
		case <-ctx.Done():
			return nil
		}
	}
	if err := c.start(ctx); err != nil {
		return fmt.Errorf("read the clusters in the store: %w", err)
	}
	c.running.Go(func() { c.tendLeftovers(ctx) })
	c.saveCursors(ctx)
	return nil
}

func (c *Controller) start(ctx context.Context) error {
	stored := map[model.Key]model.ClusterState{}
	c.unchecked.Add(1)
	err := c.Store.View(func(tx *store.Tx) error {
		for cluster := range tx.Clusters("", model.Key{}) {
			// After a restore, even one at rest has to be held against its TrackedCluster.
			if atRest(cluster) && !c.Store.Restored() {
				c.leftovers.add(cluster.Key)
				continue
			}
			stored[cluster.Key] = cluster.ClusterState
			if cluster.Resource != "" {
				c.unchecked.Add(1)
				c.inherited.Store(cluster.Key, true)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer c.checkedOne()
	c.brake.load(stored)

	waiting := map[*informer][]model.Key{}
	for _, informer := range c.resources.informers {
		if cache.IsDone(informer.listed) {
			continue
		}
		waiting[informer], err = c.resources.standIn(informer.namespace, c.Shard, stored)
		if err != nil {
			return err
		}
		maps.DeleteFunc(stored, func(key model.Key, _ model.ClusterState) bool { return key.Namespace == informer.namespace })
	}
	c.mu.Lock()
	c.ctx = ctx
	c.mu.Unlock()
	for key := range stored {
		c.wake(key, true)
	}
	for _, informer := range c.resources.informers {
		for _, obj := range informer.GetStore().List() {
			tc := obj.(*v1alpha1.TrackedCluster)
			c.wake(roster.KeyOf(tc), c.handles(tc))
		}
	}
	for informer, keys := range waiting {
		c.running.Go(func() { c.resumeOnceListed(ctx, informer, keys) })
	}
	close(c.started)
	return nil
}

func (c *Controller) checkedOne() {
	if c.unchecked.Add(-1) == 0 {
		c.Store.CaughtUp()
	}
}

// saveCursors lets the next process resume the watches. The last one's cursors
// stay until each cluster has had its turn at the replay, or for a minute at most.
func (c *Controller) saveCursors(ctx context.Context) {
	started := time.Now()
	for pace.Sleep(ctx, 2*time.Second) {
		behind := time.Since(started) < time.Minute && slices.ContainsFunc(c.all(), func(cl *cluster) bool { return !cl.reconciled.Load() })
		if !behind && c.lease.err() == nil {
			c.Hub.SaveCursors()
		}
	}
}

// Err is nil once the controller has started, while it holds its Lease.
func (c *Controller) Err() error {
	select {
	case <-c.started:
		return c.lease.err()
	default:
		return errors.New("the controller has not started: it waits for its Lease or for the list of TrackedClusters")
	}
}

// Started is closed once the controller knows every TrackedCluster that it may list.
func (c *Controller) Started() <-chan struct{} { return c.started }

func (c *Controller) handles(tc *v1alpha1.TrackedCluster) bool {
	return tc.Labels[v1alpha1.ShardLabel] == c.Shard
}

// wake stops a cluster's deletes at once and has it look at its orders again.
func (c *Controller) wake(key model.Key, create bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cl := c.clusters[key]
	if cl == nil && create && c.ctx != nil && c.ctx.Err() == nil {
		cl = newCluster(c, key)
		c.clusters[key] = cl
		c.running.Go(func() { cl.run(c.ctx) })
	}
	if cl != nil {
		cl.wanted = time.Now()
		cl.inbox.interrupt()
	}
}

func (c *Controller) wakeAll() {
	for _, cl := range c.all() {
		cl.inbox.interrupt()
	}
}

func (c *Controller) wentBack() {
	c.restores.Add(1)
	c.wakeAll()
}

func (c *Controller) cluster(key model.Key) *cluster {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.clusters[key]
}

func (c *Controller) all() []*cluster {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.clusters))
}

// OpenHome returns the session through which an identity watches one namespace of inventoryd's
// own API server or, given "", all. inventoryd's own identity shares one among all, if it may.
func (c *Controller) OpenHome(identity *kube.Conn, namespace string) *observe.Session {
	target := observe.Target{Conn: identity, ID: c.HomeID, Witness: c.Home}
	if namespace != "" && (identity != c.Home || len(c.Namespaces) > 0) {
		target.Namespaces = []string{namespace}
	}
	return c.Hub.Open(target)
}

// Roster knows every TrackedCluster that this daemon may list, of whatever shard.
func (c *Controller) Roster() *roster.Roster { return &c.resources.roster }

// Snapshot returns a cluster's latest, or nil if this controller has none.
func (c *Controller) Snapshot(key model.Key) *Snapshot {
	if cl := c.cluster(key); cl != nil {
		return cl.snapshot.Load()
	}
	return nil
}

// Keys returns the clusters of this shard that are not at rest.
func (c *Controller) Keys() []model.Key {
	keys := c.resources.standInKeys()
	for _, cl := range c.all() {
		keys = append(keys, cl.key)
	}
	return keys
}
