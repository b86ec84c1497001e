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

// Follower is told of changes to a few objects, such as an anchor or a Secret.
// It shares the session's watch of their kind.
type Follower struct {
	session *Session
	Selection
	on func(m *model.Meta, gone bool)
}

// Follow calls on with each new version of a selected object. gone is true once
// it is deleted or no longer selected. m is nil when the watch breaks.
// on runs under the session's lock, and may not block.
func (s *Session) Follow(selection Selection, on func(m *model.Meta, gone bool)) *Follower {
	f := &Follower{s, selection, on}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers[f.key()] = append(s.followers[f.key()], f)
	if s.followed[f.GroupKind()]++; s.followed[f.GroupKind()] == 1 {
		s.arrangeFeeds()
	}
	if s.catalog == nil {
		s.hintKindsChanged()
	}
	return f
}

func (f *Follower) key() model.Ref { return f.Named() }

// Stop ends the calls.
func (f *Follower) Stop() {
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.followers[f.key()] = slices.DeleteFunc(s.followers[f.key()], func(o *Follower) bool { return o == f }); len(s.followers[f.key()]) == 0 {
		delete(s.followers, f.key())
	}
	if s.followed[f.GroupKind()]--; s.followed[f.GroupKind()] == 0 {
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
		if m := feed.objects[f.Namespace][f.Name]; m != nil {
			objects = append(objects, m)
		}
		return objects, feed.fault() == nil
	}
	for m := range feed.all(f.Namespace) {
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
				f.on(nil, false)
			}
		}
	}
}

func (s *Session) tellFollowers(old, m *model.Meta, gone bool) {
	if s.followed[m.Kind.GroupKind] == 0 {
		return
	}
	for _, name := range []string{m.Name, ""} {
		for _, f := range s.followers[m.Kind.Named(m.Namespace, name)] {
			if match.HasAll(&m.Sight, f.Marks) {
				f.on(m, gone)
			} else if old != nil && match.HasAll(&old.Sight, f.Marks) {
				f.on(m, true)
			}
		}
	}
}
