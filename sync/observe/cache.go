package observe

import (
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/origin"
)

// View reads the cache. It is valid only inside Session.Read.
type View = *graph.Index

// Read runs fn while the cache stands still. fn may not block.
func (s *Session) Read(fn func(View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	fn(s.cache)
}

// Cached returns the version of an object that the watch last showed, or nil.
func (s *Session) Cached(uid string) *model.Meta {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.cache.Object(uid)
}

// put files an object's new version.
func (s *Session) put(f *feed, m *model.Meta) {
	old := s.cache.Named(m.Ref())
	if old != nil && old.UID != m.UID {
		s.remove(f, old, false)
		old = nil
	}
	if old != nil {
		if old.ResourceVersion == m.ResourceVersion && old.Kind == m.Kind {
			return
		}
		m.Follow(old)
		s.uncache(f, old)
	}
	s.cache.Add(m)
	f.count++
	s.dispatch(old, m)
	s.tellFollowers(old, Change{Meta: m, Witnessed: true})
}

// remove takes an object out as gone. witnessed is true if last is its final version.
func (s *Session) remove(f *feed, last *model.Meta, witnessed bool) {
	old := s.cache.Object(last.UID)
	if old != nil {
		s.uncache(f, old)
	}
	s.dispatchGone(last.Ref(), last)
	s.tellFollowers(old, Change{Meta: last, Gone: true, Witnessed: witnessed})
}

func (s *Session) uncache(f *feed, m *model.Meta) {
	s.cache.Remove(m)
	f.count--
}

// replace brings a feed's cache into line with a list that began at start.
func (s *Session) replace(f *feed, found []*model.Meta, start time.Time) {
	present := make(map[string]bool, len(found))
	for _, m := range found {
		present[m.UID] = true
	}
	for m := range f.objects() {
		if !present[m.UID] {
			s.remove(f, m, false)
		}
	}
	for _, m := range found {
		s.put(f, m)
	}
	s.settleAbsent(start, func(a absentee) bool { return s.feedKeyOf(a.GroupKind(), a.Namespace) == f.feedKey })
}

// sourcesOf returns what an object may well have been made from.
func sourcesOf(view View, m *model.Meta) []graph.Source {
	return slices.DeleteFunc(view.Sources(m), func(source graph.Source) bool { return !origin.Plausible(m, source) })
}

// plansAtOnce bounds the memory of a fleet that goes at once. On a large target, one plan looks at thousands of objects.
const plansAtOnce = 4

// TakeTurn waits until few others plan on this target. The caller then calls done.
func (s *Session) TakeTurn(ctx context.Context) (done func(), _ error) {
	select {
	case s.planning <- struct{}{}:
		return func() { <-s.planning }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
