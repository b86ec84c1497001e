package observe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// Session is the set of watches on one target, and their cache.
type Session struct {
	Target
	hub   *Hub
	users int // guarded by hub.mu

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	verifying   pace.Shared[struct{}]
	discovering pace.Shared[*kube.Catalog]
	refreshing  pace.Shared[*Survey]
	// checking is the partial refresh, of the kinds in toCheck. The lock guards that.
	checking  pace.Shared[*Survey]
	toCheck   map[model.GroupKind]bool
	manifests manifestQueue
	// planning holds a token for each plan that is being made from the cache.
	planning chan struct{}
	// kindsChanged is a hint that discovery will soon have news.
	kindsChanged pace.Signal

	mu         sync.RWMutex
	catalog    *kube.Catalog
	discovered time.Time
	fault      error
	// watchingAll counts the callers of WatchAll that have not stopped.
	watchingAll int
	// rewound is true once the server has gone back in time, after which no stored cursor is believed.
	rewound bool
	// tap, if set, sees each object before it is reduced.
	tap   Tap
	feeds map[feedKey]*feed
	cache *graph.Index

	followers map[model.Ref][]*Follower
	followed  map[model.GroupKind]int
	trackers  map[*Tracker]struct{}
	rules     match.Index[*Tracker]
	// trackersOf lists, by UID, the trackers that an object concerns.
	trackersOf map[string][]*Tracker
	// lingering are deleted objects that stay attached a while: watches have no
	// order across kinds, so a child may yet turn up.
	lingering []departure
}

func newSession(h *Hub, t Target) *Session {
	if t.Witness == nil {
		t.Witness = t.Conn
	}
	s := &Session{
		Target: t, hub: h, kindsChanged: pace.NewSignal(),
		feeds: map[feedKey]*feed{}, cache: graph.NewIndex(),
		followers: map[model.Ref][]*Follower{}, followed: map[model.GroupKind]int{},
		trackers: map[*Tracker]struct{}{}, trackersOf: map[string][]*Tracker{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.verifying.Run, s.discovering.Run, s.refreshing.Run = s.verify, s.discover, s.refresh
	s.checking.Run, s.toCheck, s.manifests.orders, s.planning = s.check, map[model.GroupKind]bool{}, map[feedKey][]manifestOrder{}, make(chan struct{}, plansAtOnce)
	s.refreshing.Gather = time.Second // a fleet that goes at once would otherwise list without pause
	s.workers.Go(s.followKinds)
	return s
}

func (s *Session) stop() {
	s.mu.Lock()
	s.cancel() // under the lock, so that no feed starts after it
	s.mu.Unlock()
	s.workers.Wait()
}

// Err is nil while the right server answers.
func (s *Session) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.fault
}

// Verify asks the server now, and updates Err.
func (s *Session) Verify(ctx context.Context) error {
	_, err := s.verifying.Do(ctx)
	return err
}

func (s *Session) verify() (struct{}, error) {
	err := s.Witness.Verify(s.ctx, s.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed := (err == nil) != (s.fault == nil); changed {
		defer s.healthChanged()
		if err == nil {
			for _, f := range s.feeds {
				f.retryNow()
			}
		}
	}
	s.fault = err
	return struct{}{}, err
}

func (s *Session) healthChanged() {
	for t := range s.trackers {
		t.OnHealth()
	}
}

// Catalog returns what the target serves, as of at most maxAge ago.
func (s *Session) Catalog(ctx context.Context, maxAge time.Duration) (*kube.Catalog, error) {
	s.mu.RLock()
	catalog, age := s.catalog, time.Since(s.discovered)
	s.mu.RUnlock()
	if catalog != nil && age < maxAge {
		return catalog, nil
	}
	return s.discovering.Do(ctx)
}

func (s *Session) discover() (*kube.Catalog, error) {
	s.mu.RLock()
	earlier, start := s.catalog, time.Now()
	s.mu.RUnlock()
	catalog, err := s.Conn.Discover(s.ctx, earlier)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog, s.discovered = catalog, start
	s.arrangeFeeds()
	if earlier != nil && len(earlier.Broken) != len(catalog.Broken) {
		s.healthChanged()
	}
	return catalog, nil
}

// followKinds keeps the catalog current. Discovery lags behind a change to a
// CRD, so after one it looks again soon, and then ever less often.
func (s *Session) followKinds() {
	const soon, seldom = 30 * time.Millisecond, 20 * time.Second
	for delay := seldom; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-s.kindsChanged:
			delay = soon
			if !pace.Sleep(s.ctx, soon) {
				return
			}
		case <-time.After(delay):
		}
		// While the watches on CRDs and APIServices show no change, only an aggregated server can have news.
		if delay == seldom && s.catalogStands() && !s.missingKinds() && s.catalogAge() < 5*time.Minute {
			continue
		}
		delay = min(seldom, 3*delay)
		if _, err := s.discovering.Do(s.ctx); err == nil && s.missingKinds() {
			_, _ = s.Refresh(s.ctx) // it settles them if it can; else the next turn does
		}
	}
}

func (s *Session) catalogAge() time.Duration {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return time.Since(s.discovered)
}

// Unwatched are kinds that expire by themselves, and second names for other
// kinds, through which a delete would escape the rules of the first.
func Unwatched(k model.GroupKind) bool {
	return (k.Kind == "Event" && (k.Group == "" || k.Group == "events.k8s.io")) ||
		k.Group == "project.openshift.io" || k.Group == "authorization.openshift.io"
}

// arrangeFeeds starts and stops feeds to fit the catalog.
func (s *Session) arrangeFeeds() {
	if s.catalog == nil || s.ctx.Err() != nil {
		return
	}
	wanted := map[feedKey]*model.Kind{}
	for gk, served := range s.catalog.Kinds {
		if s.followed[gk] == 0 && (s.watchingAll == 0 || !served.Deletable || Unwatched(gk)) {
			continue
		}
		if len(s.Namespaces) == 0 {
			wanted[feedKey{kind: gk}] = served.Kind
		}
		for _, namespace := range s.Namespaces {
			if served.Namespaced {
				wanted[feedKey{gk, namespace}] = served.Kind
			}
		}
	}
	for key, f := range s.feeds {
		switch kind := wanted[key]; {
		case kind == nil && s.catalog.Broken[key.kind.Group] == nil:
			s.dropFeed(f)
		case kind != nil && kind != f.kind:
			f.kind = kind
			f.listAgain()
		}
	}
	for key, kind := range wanted {
		if s.feeds[key] == nil {
			s.startFeed(key, kind)
		}
	}
}

// stalled is how long WatchAll waits for a list that makes no progress.
const stalled = 5 * time.Second

// WatchAll starts a watch on every kind that can be listed, watched and deleted,
// now and later, until stop is called. It returns once each has been listed, or
// has failed to be. After an error there is nothing to stop.
func (s *Session) WatchAll(ctx context.Context) (stop func(), err error) {
	if _, err := s.Catalog(ctx, time.Minute); err != nil {
		return nil, err
	}
	count := func(change int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchingAll += change
		s.arrangeFeeds()
	}
	count(+1)
	stop = func() { count(-1) }
	for ctx.Err() == nil && s.listing() {
		pace.Sleep(ctx, 5*time.Millisecond)
	}
	if err := cmp.Or(ctx.Err(), s.Err()); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// Tap is shown each version of each object, with the values that the cache
// does not keep. It is called from many goroutines, and may not block.
type Tap func(*model.Meta, metav1.Object)

// SetTap comes before anything is watched.
func (s *Session) SetTap(tap Tap) { s.tap = tap }

func (s *Session) reduce(kind *model.Kind, o metav1.Object) *model.Meta {
	m := MetaOf(kind, o)
	if s.tap != nil {
		s.tap(m, o)
	}
	return m
}

// listing is true while a first list is due and any of them gets on. They
// share a connection, so one may be slow only for waiting its turn.
func (s *Session) listing() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var due bool
	var progress time.Time
	for _, f := range s.feeds {
		due = due || f.attempted.IsZero()
		if f.paged.After(progress) {
			progress = f.paged
		}
	}
	return due && time.Since(progress) < stalled
}

// Covers tells whether objects of that namespace, or "" for none, are in view.
func (s *Session) Covers(namespace string) bool {
	return len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)
}

func (s *Session) feedKeyOf(kind model.GroupKind, namespace string) feedKey {
	if len(s.Namespaces) == 0 {
		namespace = ""
	}
	return feedKey{kind, namespace}
}
