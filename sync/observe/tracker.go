package observe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/origin"
)

// Hooks are told of news, at times under the session's lock. They may not block.
type Hooks struct {
	// OnChange follows a change to the cluster's inventory, its objects or their namespaces.
	OnChange func()
	// OnHealth follows a change in what can be read or recorded.
	OnHealth func()
}

// Tracker records one cluster's objects as a session sees them.
type Tracker struct {
	*Session
	Hooks
	Cluster model.Key

	// The session's lock guards these.
	compiled *match.Rules
	attached map[string]struct{}
	absent   map[string]absentee

	// behind is true if the store has lost a sighting.
	behind  atomic.Bool
	changed broadcast
}

// Track reconciles a cluster's inventory with the cache, and records each
// change from then on. WatchAll comes first. A cluster has one tracker at a time.
func (s *Session) Track(ctx context.Context, cluster model.Key, rules *match.Rules, hooks Hooks) (*Tracker, error) {
	for _, hook := range []*func(){&hooks.OnChange, &hooks.OnHealth} {
		if *hook == nil {
			*hook = func() {}
		}
	}
	t := &Tracker{Session: s, Hooks: hooks, Cluster: cluster, attached: map[string]struct{}{}, absent: map[string]absentee{}}
	if err := t.SetRules(ctx, rules); err != nil {
		t.Stop()
		return nil, err
	}
	return t, nil
}

// Stop ends the recording. The session stays open.
func (t *Tracker) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.trackers, t)
	t.rules.Set(t, nil)
	for uid := range t.attached {
		t.detach(t, uid)
	}
}

// Rules returns the rules in force.
func (t *Tracker) Rules() *match.Rules {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.compiled
}

// Changed returns a channel that is closed when one of the cluster's objects next changes in the cache.
func (t *Tracker) Changed() <-chan struct{} { return t.changed.wait() }

// Flush returns nil once all that the cache shows is in the store.
func (t *Tracker) Flush(ctx context.Context) error {
	if err := t.hub.store.Flush(ctx); err != nil || !t.behind.Load() {
		return err
	}
	return t.SetRules(ctx, t.Rules())
}

// SetRules judges every object anew. What the rules no longer match is released.
func (t *Tracker) SetRules(ctx context.Context, rules *match.Rules) (err error) {
	t.behind.Store(false)
	defer func() {
		if err != nil {
			t.behind.Store(true)
		}
	}()
	if err := t.hub.store.Flush(ctx); err != nil {
		return err
	}
	records, err := store.Get(t.hub.store, func(tx *store.Tx) []*model.Record {
		return slices.Collect(tx.Records(t.Cluster, store.Filter{Remaining: true}))
	})
	if err != nil {
		return err
	}
	if t.rejudge(rules, records) {
		// Only a read from now on can show that they are gone. If it fails, a later one will.
		_, _ = t.Refresh(ctx)
	}
	if err := t.hub.store.Flush(ctx); err != nil || !t.behind.Load() {
		return err
	}
	return store.ErrUnavailable
}

// rejudge tells whether any recorded object is missing from the cache.
func (t *Tracker) rejudge(rules *match.Rules, records []*model.Record) (missing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.Session
	t.compiled, s.trackers[t] = rules, struct{}{}
	s.rules.Set(t, rules)

	for _, r := range records {
		switch {
		case s.cache.Object(r.UID) != nil:
			s.attach(t, r.UID)
		case r.Target != s.ID:
			// It lives on an earlier incarnation's target, of which this one says nothing.
		case !s.Covers(r.Namespace):
			if !rules.Confined {
				t.release(r, "it lies outside target.namespaces")
			}
		default:
			s.attach(t, r.UID)
			t.absent[r.UID] = absentee{r.Ref, r.Resource, r.Aggregated, time.Now()}
		}
	}
	// Parents go before what may be their children, so that few are judged twice.
	var roots, others []*model.Meta
	consider := func(m *model.Meta) {
		if len(m.Owners) == 0 && len(s.cache.Sources(m)) == 0 {
			roots = append(roots, m)
		} else {
			others = append(others, m)
		}
	}
	for uid := range t.attached {
		if s.cache.Object(uid) == nil {
			gone := t.absent[uid].Ref
			gone.UID = uid
			others = append(others, s.cache.Survivors(gone)...)
		}
	}
	for m := range s.cache.All() {
		if rules.Matches(m) || (len(t.attached) > 0 && t.concerns(m.UID)) {
			consider(m)
		}
	}
	for _, m := range append(roots, others...) {
		s.attachTree(t, m)
	}
	return len(t.absent) > 0
}

func (t *Tracker) concerns(uid string) bool {
	_, ok := t.attached[uid]
	return ok
}

func (t *Tracker) sighting(m *model.Meta, authors []string) sighting {
	s := sighting{cluster: t.Cluster, target: t.ID, rules: t.compiled, meta: m, authors: authors}
	s.sources = sourcesOf(t.cache, m)
	if origin.Bare(m) {
		if namespace := t.cache.Named(model.Namespace.Named("", m.Namespace)); namespace != nil {
			s.namespace = namespace.UID
		}
	}
	return s
}

func (t *Tracker) see(m *model.Meta, authors []string) { t.enqueue(t.sighting(m, authors).record) }

func (t *Tracker) seeGone(ref model.Ref, last *model.Meta) {
	rules := t.compiled
	t.enqueue(func(tx *store.Tx) {
		if r := tx.Record(t.Cluster, ref.UID); r != nil && r.State != model.Gone {
			tx.Append(model.Event{Type: model.EventDeleted, Cluster: t.Cluster, Object: ref, Reason: wasToStay(r, last, rules)})
		}
	})
}

// wasToStay returns the reason for which a removal had kept an object that has gone, or was sure to. last may be nil.
func wasToStay(r *model.Record, last *model.Meta, rules *match.Rules) model.Reason {
	var marked bool
	if last != nil {
		_, marked = rules.KeepMarker(last)
	}
	switch {
	case r.Intent != nil && r.Intent.Failure == "", r.Kept() && r.Stay.Reason == model.ReasonSystem:
		return ""
	case r.Kept():
		return r.Stay.Reason
	case r.Disowned:
		return model.ReasonReleased
	case r.Origin == model.Adopted:
		return model.ReasonAdopted
	case marked:
		return model.ReasonKeepMarker
	case rules.KeepsVolumes && r.GroupKind().IsVolume():
		return model.ReasonVolume
	}
	return ""
}

func (t *Tracker) release(r *model.Record, why string) {
	if r.State == model.Live {
		r.Marked = false
		t.enqueue(func(tx *store.Tx) {
			tx.Append(model.Event{Type: model.EventReleased, Cluster: t.Cluster, Object: r.Ref, Facts: &r.Facts, Detail: why})
		})
	}
}

// enqueue is called under the session's lock, which keeps the log in the order of the cache.
func (t *Tracker) enqueue(record func(*store.Tx)) {
	t.changed.notify()
	t.hub.store.Enqueue(func(tx *store.Tx) error {
		record(tx)
		return nil
	}, func(err error) {
		if err == nil {
			t.OnChange()
		} else if !t.behind.Swap(true) {
			t.OnHealth()
		}
	})
}

// Declaration is a statement of an object's origin that needs no evidence.
type Declaration struct {
	Origin model.Origin
	// Evidence says who states it, and User in whose name.
	Evidence, User string
}

// Declare records an object that the caller has just read from the target,
// whether or not a rule matches it. It changes nothing that is already so, and
// leaves released what an operator released. A user's word does not undo the
// loss of a marker either, as it may be a repeat.
func (t *Tracker) Declare(ctx context.Context, m *model.Meta, d Declaration) error {
	t.mu.Lock()
	cached := t.cache.Object(m.UID)
	if cached != nil {
		m = cached
	}
	s := t.sighting(m, nil)
	t.enqueue(func(tx *store.Tx) {
		r := tx.Record(t.Cluster, m.UID)
		if r != nil && d.User != "" && wasReleased(tx, r) {
			return
		}
		if r == nil || (r.State != model.Gone && r.ReleasedBy == "" && (r.Origin != d.Origin || r.State != model.Live)) {
			e := s.event(model.EventFor(d.Origin), s.facts(origin.Verdict{Origin: d.Origin, Evidence: d.Evidence}, nil))
			e.Facts.Waived = origin.DeployerMarks(m)
			e.User, e.Source, e.Written = d.User, m.Source, max(1, origin.LastWrite(m, s.rules.Managers))
			tx.Append(e)
		}
	})
	if cached != nil {
		t.attachTree(t, m)
	} else {
		t.attach(t, m.UID)
		t.absent[m.UID] = absentee{m.Ref(), m.Kind.Resource, m.Kind.Aggregated, time.Now()}
	}
	t.mu.Unlock()
	if err := t.hub.store.Flush(ctx); err != nil || !t.behind.Load() {
		return err
	}
	return store.ErrUnavailable
}

// wasReleased tells whether an object has ever left the cluster.
func wasReleased(tx *store.Tx, r *model.Record) bool {
	return r.State == model.Released || releasedAt(tx, r) != 0
}
