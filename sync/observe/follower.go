package observe

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// Selection chooses objects of one kind and namespace, by name or, if Name is
// empty, by marks.
type Selection struct {
	model.Ref
	Marks []model.Mark
}

// Follower is told of changes to a few objects, such as an anchor.
// It shares the session's watch of their kind.
type Follower struct {
	session *Session
	Selection
	on func(Change)
}

// Change is news of a followed object. It has no Meta when the watch breaks.
type Change struct {
	*model.Meta
	// Gone is true once it is deleted or no longer selected.
	Gone bool
	// Witnessed is false if only a list showed that it has gone. Meta is then an earlier version.
	Witnessed bool
}

// Follow calls on with each change to a selected object.
// on runs under the session's lock, and may not block.
func (s *Session) Follow(selection Selection, on func(Change)) *Follower {
	f := &Follower{s, selection, on}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers[f.key()] = append(s.followers[f.key()], f)
	s.followed[f.GroupKind()]++
	if s.followed[f.GroupKind()] == 1 {
		s.arrangeFeeds()
	}
	if s.catalog == nil {
		s.kindsChanged.Raise()
	}
	return f
}

func (f *Follower) key() model.Ref { return f.Named() }

// Stop ends the calls.
func (f *Follower) Stop() {
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers[f.key()] = slices.DeleteFunc(s.followers[f.key()], func(o *Follower) bool { return o == f })
	if len(s.followers[f.key()]) == 0 {
		delete(s.followers, f.key())
	}
	s.followed[f.GroupKind()]--
	if s.followed[f.GroupKind()] == 0 {
		delete(s.followed, f.GroupKind())
		s.arrangeFeeds()
	}
}

// Objects returns the selected objects as the watch last showed them. If
// watching is false, changes go unseen and the caller has to poll.
func (f *Follower) Objects() (objects []*model.Meta, watching bool) {
	s := f.session
	s.mu.RLock()
	defer s.mu.RUnlock()
	feed := s.feeds[s.feedKeyOf(f.GroupKind(), f.Namespace)]
	if feed == nil {
		return nil, false
	}
	if f.Name != "" {
		if m := s.cache.Named(f.Ref); m != nil {
			objects = append(objects, m)
		}
		return objects, feed.fault() == nil
	}
	for m := range s.cache.OfKind(f.GroupKind(), f.Namespace) {
		if match.HasAll(&m.Sight, f.Marks) {
			objects = append(objects, m)
		}
	}
	return objects, feed.fault() == nil
}

func (s *Session) tellFollowersOfBreak(broken *feed) {
	if s.followed[broken.feedKey.kind] == 0 {
		return
	}
	for key, followers := range s.followers {
		if s.feedKeyOf(key.GroupKind(), key.Namespace) == broken.feedKey {
			for _, f := range followers {
				f.on(Change{})
			}
		}
	}
}

func (s *Session) tellFollowers(old *model.Meta, change Change) {
	m := change.Meta
	if s.followed[m.Kind.GroupKind] == 0 {
		return
	}
	for _, name := range []string{m.Name, ""} {
		for _, f := range s.followers[m.Kind.Named(m.Namespace, name)] {
			if match.HasAll(&m.Sight, f.Marks) {
				f.on(change)
			} else if old != nil && match.HasAll(&old.Sight, f.Marks) {
				f.on(Change{Meta: m, Gone: true, Witnessed: change.Witnessed})
			}
		}
	}
}
