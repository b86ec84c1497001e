package mirror

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// copier syncs one kind. Its queue holds the names of copies on the target.
type copier struct {
	*session
	kind *model.Kind
	// label is the mark of the cluster's copies.
	label     model.Mark
	queue     workqueue.TypedDelayingInterface[model.Ref]
	deletions chan *deletion
	stop      func()

	// mu is taken under the lock of the target's session, so the session is never called under it.
	mu    sync.Mutex
	items map[model.Ref]*item
	// listed is true once the source has been read, and heard once its watch has begun or failed.
	listed, heard bool
	fault         *problem

	following sync.Mutex
	followers map[string]*observe.Follower
}

// item is a name that has a source, a copy or both.
type item struct {
	// The copier's lock guards these.
	original
	// outcome is nil until the name has been dealt with once.
	outcome *outcome
	// body is the copy as the first list showed it.
	body *object

	// memory belongs to the one worker that has the name.
	memory
}

// original is what the source has for a name.
type original struct {
	// source is nil if it has nothing.
	source *object
	// lost is when the source went, and seenDeleted is true if the watch showed that.
	lost        time.Time
	seenDeleted bool
}

// outcome is how a name stands. Its zero value has neither a source nor a copy.
type outcome struct {
	copied bool
	// problem is why a source has no right copy, or a copy cannot be deleted.
	problem *problem
	// lingering says why a copy that has no source is still there.
	lingering string
	// after, if not zero, is when to look again. retry asks for the usual pause.
	after time.Duration
	retry bool
}

// workers is several times what a connection lets through, so that the
// intents of the next creates share a commit while the last ones are on the wire.
const workers = 4 * kube.InFlight

// resync is how often every name is looked at, which takes no request. It picks
// up what no watch tells of: an operator's claim, or another cluster's new marker.
const resync = time.Minute

func (s *session) startCopier(ctx context.Context, kind *model.Kind) *copier {
	c := &copier{
		session: s, kind: kind, label: model.Label(v1alpha1.CopyLabel, s.copyID), queue: workqueue.NewTypedDelayingQueue[model.Ref](),
		deletions: make(chan *deletion, workers), items: map[model.Ref]*item{}, followers: map[string]*observe.Follower{},
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { c.watchSource(ctx) })
	running.Go(func() { c.dispatch(ctx) })
	running.Go(func() { c.reap(ctx) })
	running.Go(func() {
		for pace.Sleep(ctx, resync) {
			c.queueAll(ctx)
		}
		c.queue.ShutDown()
	})
	c.stop = func() {
		cancel()
		running.Wait()
		for _, f := range c.followers {
			f.Stop()
		}
	}
	return c
}

// dispatch starts a goroutine for each name, since a fleet's idle workers would add up.
func (c *copier) dispatch(ctx context.Context) {
	var g errgroup.Group
	g.SetLimit(workers)
	for {
		name, closed := c.queue.Get()
		if closed || ctx.Err() != nil {
			break
		}
		g.Go(func() error {
			defer c.queue.Done(name)
			c.work(ctx, name)
			return nil
		})
	}
	_ = g.Wait() // no worker returns an error
}

// patience is how long a passing problem goes unreported.
const patience = 5 * time.Second

func (c *copier) work(ctx context.Context, name model.Ref) {
	c.follow(name.Namespace)
	c.mu.Lock()
	it := c.item(name)
	t, was := &task{copier: c, name: name, original: it.original, listedBody: it.body, memory: &it.memory}, it.outcome
	it.body = nil
	c.mu.Unlock()

	now := t.do(ctx)
	if ctx.Err() != nil {
		return
	}
	if now.problem == nil && !now.retry {
		it.failingSince = time.Time{}
	} else if now.after == 0 {
		if it.failingSince.IsZero() {
			it.failingSince, it.retries = time.Now(), objectRetries
		}
		now.after = it.retries.Fail()
	}
	if now.after > 0 {
		c.queue.AddAfter(name, now.after)
	}
	if now.problem != nil && now.problem.passing && time.Since(it.failingSince) < patience {
		return
	}
	if now.problem != nil && (was == nil || was.problem == nil || was.problem.reason != now.problem.reason) {
		c.log.Warn("an object could not be synced", "kind", name.Kind, "namespace", name.Namespace, "name", name.Name, "reason", now.problem.reason)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	it.outcome = &now
	if now == (outcome{}) && it.source == nil {
		delete(c.items, name)
	}
	if was == nil || *was != now {
		c.news.Raise()
	}
}

func (c *copier) item(name model.Ref) *item {
	if c.items[name] == nil {
		c.items[name] = &item{}
	}
	return c.items[name]
}

// follow has the target's changes in a namespace queue their names.
func (c *copier) follow(namespace string) {
	c.following.Lock()
	defer c.following.Unlock()
	if c.followers[namespace] != nil {
		return
	}
	c.followers[namespace] = c.target.Follow(observe.Selection{Ref: c.kind.Named(namespace, "")}, func(change observe.Change) {
		m := change.Meta
		if m == nil {
			return
		}
		name := m.Ref().Named()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.items[name] != nil || m.Has(c.label) {
			c.queue.Add(name)
		}
	})
}

func (c *copier) setSource(name model.Ref, source *object, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if source != nil {
		c.item(name).original = original{source: source}
	} else if it := c.items[name]; it != nil && it.source != nil {
		it.original = original{lost: time.Now(), seenDeleted: deleted}
	} else {
		return
	}
	c.queue.Add(name)
}

func (c *copier) replaceSources(ctx context.Context, sources map[model.Ref]*object) {
	var bodies map[model.Ref]*object
	if !c.listed { // only this goroutine writes it
		bodies = c.listCopies(ctx)
	}
	c.mu.Lock()
	for name, it := range c.items {
		if it.source != nil && sources[name] == nil {
			it.original = original{lost: time.Now()}
		}
	}
	for name, source := range sources {
		it := c.item(name)
		it.original, it.body = original{source: source}, bodies[name]
	}
	c.listed = true
	c.mu.Unlock()
	c.queueAll(ctx)
}

// listCopies spares a start one read for each copy. What it misses is read by itself.
func (c *copier) listCopies(ctx context.Context) map[model.Ref]*object {
	namespaces := c.target.Namespaces
	if c.kind.Namespaced && !c.same {
		namespaces = []string{c.cluster.Namespace}
	} else if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	bodies := map[model.Ref]*object{}
	for _, namespace := range namespaces {
		_, _ = list(ctx, c.target.Conn.Dynamic.Resource(kube.GVR(c.kind)).Namespace(namespace), v1alpha1.CopyLabel+"="+c.copyID, func(o *object) error {
			bodies[c.kind.Named(o.GetNamespace(), o.GetName())] = o
			return nil
		})
	}
	return bodies
}

// queueAll queues every source's name, and every recorded copy's. If the store
// cannot be read, the next resync finds the copies.
func (c *copier) queueAll(ctx context.Context) {
	_ = c.target.Flush(ctx)
	recorded, _ := store.Get(c.planner().Store, func(tx *store.Tx) (names []model.Ref) {
		for r := range tx.Records(c.cluster, store.Filter{Kind: c.kind.Kind, Group: &c.kind.Group, Origin: model.Created, State: model.Live}) {
			if r.Source != "" {
				names = append(names, r.Named())
			}
		}
		return names
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.listed {
		return
	}
	for _, name := range recorded {
		c.item(name)
	}
	for name := range c.items {
		c.queue.Add(name)
	}
}

func (c *copier) setFault(fault *problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fault != nil && c.fault == nil {
		c.log.Warn("the source cannot be read", "kind", c.kind.Kind, "reason", fault.reason)
	}
	c.fault, c.heard = fault, true
	c.news.Raise()
}
