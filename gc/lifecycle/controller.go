// Package lifecycle is the TrackedCluster controller. It follows each cluster's
// anchors, keeps its phase, and starts and stops its recording and its removal.
//
// Each cluster has a goroutine of its own, so one with a dead target or a
// blocked removal delays no other.
package lifecycle

import (
	"cmp"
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
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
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
	Store *store.Store
	Hub   *observe.Hub
	Log   *slog.Logger
	// Clock times grace periods. It defaults to the real one.
	Clock clock.Clock
	// SubReconcilers are made for each cluster.
	SubReconcilers []func(model.Key) SubReconciler
	// OnDelete follows each DELETE, and OnRemoved each removal that ends well. Both may be nil.
	OnDelete  func(collect.Answer)
	OnRemoved func(took time.Duration)
}

// Controller runs the clusters of one shard.
type Controller struct {
	Config
	resources rest.Interface
	scheme    *runtime.Scheme
	informers []*informer
	events    record.EventRecorder
	pool      kube.Pool
	rivals    rivals
	standIns  standIns
	// home keeps the catalog by which anchors are resolved.
	home *observe.Session

	started   chan struct{}
	suspended atomic.Bool
	// unchecked counts the stored clusters that doubtBackup has yet to see, and the start.
	unchecked atomic.Int64
	mu        sync.RWMutex
	ctx       context.Context
	runners   map[model.Key]*runner
	running   sync.WaitGroup
}

// New makes no request.
func New(config Config) (*Controller, error) {
	if config.Clock == nil {
		config.Clock = clock.RealClock{}
	}
	c := &Controller{Config: config, scheme: runtime.NewScheme(), started: make(chan struct{}), runners: map[model.Key]*runner{}}
	c.standIns.byKey = map[model.Key]*v1alpha1.TrackedCluster{}
	if err := v1alpha1.AddToScheme(c.scheme); err != nil {
		return nil, err
	}
	rc := rest.CopyConfig(c.Home.Config)
	rc.APIPath, rc.GroupVersion, rc.ContentType = "/apis", &v1alpha1.GroupVersion, runtime.ContentTypeJSON
	rc.NegotiatedSerializer = serializer.NewCodecFactory(c.scheme).WithoutConversion()
	var err error
	if c.resources, err = rest.RESTClientForConfigAndClient(rc, c.Home.HTTP); err != nil {
		return nil, err
	}
	namespaces := c.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{corev1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		lw := cache.NewListWatchFromClient(c.resources, v1alpha1.Resource, namespace, fields.Everything())
		informer, err := c.newInformer(namespace, lw)
		if err != nil {
			return nil, err
		}
		c.informers = append(c.informers, informer)
	}
	return c, nil
}

// Run returns once ctx has ended and every cluster has stopped.
func (c *Controller) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	c.home = c.Hub.Open(c.homeTarget(c.Home, nil))
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// Each phase has an allowance of its own, so that many retries cannot crowd out the end.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.Home.Typed().CoreV1().Events("")})
	c.events = broadcaster.NewRecorder(c.scheme, corev1.EventSource{Component: v1alpha1.AppName})
	defer func() {
		c.mu.Lock()
		cancel() // under the lock, so that no runner starts after it
		c.mu.Unlock()
		c.running.Wait()
		c.home.Close()
	}()

	for _, informer := range c.informers {
		c.running.Go(func() { informer.RunWithContext(ctx) })
	}
	// No cluster starts before all are known that can be: any of them may claim its objects too.
	for _, informer := range c.informers {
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
	<-ctx.Done()
	return nil
}

func (c *Controller) start(ctx context.Context) error {
	stored, err := store.Get(c.Store, func(tx *store.Tx) map[model.Key]model.ClusterState {
		lives := map[model.Key]model.ClusterState{}
		for cluster := range tx.Clusters("", model.Key{}) {
			if lives[cluster.Key] = cluster.ClusterState; cluster.Resource != "" {
				c.unchecked.Add(1)
			}
		}
		return lives
	})
	if err != nil {
		return err
	}
	c.unchecked.Add(1)
	defer c.checkedOne()
	for _, informer := range c.informers {
		if !cache.IsDone(informer.listed) {
			keys, err := c.standIn(informer.namespace, stored)
			if err != nil {
				return err
			}
			maps.DeleteFunc(stored, func(key model.Key, _ model.ClusterState) bool { return key.Namespace == informer.namespace })
			// Deferred, because no runner starts before c.ctx is set.
			defer c.running.Go(func() { c.resumeOnceListed(ctx, informer, keys) })
		}
	}
	c.mu.Lock()
	c.ctx = ctx
	c.mu.Unlock()
	for key := range stored {
		c.wake(key, true)
	}
	for _, informer := range c.informers {
		for _, obj := range informer.GetStore().List() {
			tc := obj.(*v1alpha1.TrackedCluster)
			c.wake(keyOf(tc), c.handles(tc))
		}
	}
	close(c.started)
	return nil
}

var errSuspended = errors.New("this daemon does not hold its Lease")

// Suspend stops every delete and every write to an API server, or lets them go
// on. Recording continues meanwhile.
func (c *Controller) Suspend(suspended bool) {
	if c.suspended.Swap(suspended) != suspended {
		for _, key := range c.Keys() {
			c.wake(key, false)
		}
	}
}

// Err is nil once the controller has started, unless it is suspended.
func (c *Controller) Err() error {
	select {
	case <-c.started:
		if !c.suspended.Load() {
			return nil
		}
		return errSuspended
	default:
		return errors.New("the controller has not started: it waits for its Lease or for the list of TrackedClusters")
	}
}

// Started is closed once the controller knows every TrackedCluster that it may list.
func (c *Controller) Started() <-chan struct{} { return c.started }

func keyOf(tc *v1alpha1.TrackedCluster) model.Key {
	return model.Key{Namespace: tc.Namespace, Name: tc.Name}
}

func (c *Controller) handles(tc *v1alpha1.TrackedCluster) bool {
	return tc.Labels[v1alpha1.ShardLabel] == c.Shard
}

// sameOrders tells whether two versions of a TrackedCluster ask for the same.
func sameOrders(a, b *v1alpha1.TrackedCluster) bool {
	return a.UID == b.UID && a.Generation == b.Generation && a.Labels[v1alpha1.ShardLabel] == b.Labels[v1alpha1.ShardLabel] &&
		a.Status.Installation == b.Status.Installation && (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) && maps.Equal(holdsOf(a), holdsOf(b))
}

func holdsOf(tc *v1alpha1.TrackedCluster) map[string]string {
	holds := map[string]string{}
	for _, name := range tc.Holds() {
		holds[name] = tc.Annotations[v1alpha1.HoldPrefix+name]
	}
	return holds
}

func (c *Controller) changed(old, tc *v1alpha1.TrackedCluster) {
	c.standIns.drop(keyOf(tc))
	c.rivals.set(tc, c.Namespace)
	if old == nil || !sameOrders(old, tc) {
		c.wake(keyOf(tc), c.handles(tc))
	}
}

func (c *Controller) deleted(obj any) {
	if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
		key := model.Key{Namespace: name.Namespace, Name: name.Name}
		c.rivals.remove(key)
		c.wake(key, false)
	}
}

// wake stops a cluster's deletes at once and has it look at its orders again.
func (c *Controller) wake(key model.Key, create bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.runners[key]
	if r == nil && create && c.ctx != nil && c.ctx.Err() == nil {
		r = newRunner(c, key)
		c.runners[key] = r
		c.running.Go(func() { r.run(c.ctx) })
	}
	if r != nil {
		r.interrupt()
	}
}

func (c *Controller) runner(key model.Key) *runner {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.runners[key]
}

// resource returns a cluster's TrackedCluster, its stand-in, or nil.
func (c *Controller) resource(key model.Key) *v1alpha1.TrackedCluster {
	standIn := c.standIns.get(key) // first, because it is dropped only after the real one is cached
	return cmp.Or(c.cached(key), standIn)
}

func (c *Controller) cached(key model.Key) *v1alpha1.TrackedCluster {
	for _, informer := range c.informers {
		if obj, ok, _ := informer.GetStore().GetByKey(key.String()); ok {
			return obj.(*v1alpha1.TrackedCluster)
		}
	}
	return nil
}

func (c *Controller) homeTarget(identity *kube.Conn, namespaces []string) observe.Target {
	return observe.Target{Conn: identity, Namespaces: namespaces, ID: c.HomeID, Witness: c.Home}
}

// openHome returns the session through which an identity follows objects of one
// namespace. inventoryd's own shares a single watch among all, if it may.
func (c *Controller) openHome(identity *kube.Conn, namespace string) *observe.Session {
	if namespace == "" || (identity == c.Home && len(c.Namespaces) == 0) {
		return c.Hub.Open(c.homeTarget(identity, nil))
	}
	return c.Hub.Open(c.homeTarget(identity, []string{namespace}))
}

// Snapshot returns a cluster's latest, or nil if this controller has none.
func (c *Controller) Snapshot(key model.Key) *Snapshot {
	if r := c.runner(key); r != nil {
		return r.snapshot.Load()
	}
	return nil
}

// Keys returns the clusters that have a TrackedCluster of this shard or an inventory here.
func (c *Controller) Keys() []model.Key {
	c.standIns.mu.RLock()
	keys := slices.Collect(maps.Keys(c.standIns.byKey))
	c.standIns.mu.RUnlock()
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(keys, maps.Keys(c.runners))
}
