package observe

import (
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/origin"
)

// dispatch hands a new version to each tracker that it concerns. It looks only
// at those, so its cost does not grow with the number of clusters.
func (s *Session) dispatch(old, m *model.Meta) {
	if trackers := s.trackersOf[m.UID]; len(trackers) > 0 {
		authors := authorsOf(old, m)
		for _, t := range trackers {
			delete(t.absent, m.UID)
			t.see(m, authors)
			if m.Pruner != nil && (old == nil || old.Pruner == nil || !slices.Equal(old.Pruner.Aliases, m.Pruner.Aliases)) {
				s.attachChildren(t, m) // only its status says what its marks look like
			}
		}
	}
	concerned := s.rules.Matching(m)
	for _, owner := range m.Owners {
		concerned = append(concerned, s.trackersOf[owner.UID]...)
	}
	for _, source := range sourcesOf(s.cache, m) {
		concerned = append(concerned, s.trackersOf[source.UID]...)
	}
	for _, t := range concerned {
		if !t.concerns(m.UID) {
			s.attachTree(t, m)
		}
	}
	if old == nil || len(old.Mentions) != len(m.Mentions) || old.Reclaimed != m.Reclaimed || old.Terminating != m.Terminating {
		s.tellTakers(m.Ref(), m)
	}
}

// attachTree makes an object a tracker's concern, and with it all that descends from it.
func (s *Session) attachTree(t *Tracker, m *model.Meta) {
	s.attach(t, m.UID)
	t.see(m, nil)
	s.attachChildren(t, m)
	if !m.Is(model.Namespace) {
		return
	}
	for _, content := range s.cache.InNamespace(m.Name) {
		if origin.Bare(content) && t.concerns(content.UID) {
			t.see(content, nil) // its watch was quicker than that of its namespace
		}
	}
}

func (s *Session) attachChildren(t *Tracker, m *model.Meta) {
	isParent := func(source graph.Source) bool { return source.UID == m.UID }
	for _, child := range s.cache.Children(m) {
		switch {
		case !child.OwnedBy(m.UID) && !slices.ContainsFunc(sourcesOf(s.cache, child), isParent):
		case t.concerns(child.UID):
			t.see(child, nil) // it was judged before its parent was known
		default:
			s.attachTree(t, child)
		}
	}
}

func (s *Session) attach(t *Tracker, uid string) {
	if !t.concerns(uid) {
		s.trackersOf[uid] = append(s.trackersOf[uid], t)
		t.attached[uid] = struct{}{}
	}
}

func (s *Session) detach(t *Tracker, uid string) {
	delete(t.attached, uid)
	s.trackersOf[uid] = slices.DeleteFunc(s.trackersOf[uid], func(other *Tracker) bool { return other == t })
	if len(s.trackersOf[uid]) == 0 {
		delete(s.trackersOf, uid)
	}
}

type departure struct {
	uid string
	at  time.Time
}

const lingerFor = 30 * time.Second

// dispatchGone takes the last version that was seen, which may be nil.
func (s *Session) dispatchGone(ref model.Ref, last *model.Meta) {
	now := time.Now()
	for _, t := range s.trackersOf[ref.UID] {
		delete(t.absent, ref.UID)
		t.seeGone(ref, last)
	}
	if len(s.trackersOf[ref.UID]) > 0 {
		s.lingering = append(s.lingering, departure{ref.UID, now})
	}
	for ; len(s.lingering) > 0 && now.Sub(s.lingering[0].at) > lingerFor; s.lingering = s.lingering[1:] {
		if uid := s.lingering[0].uid; s.cache.Object(uid) == nil {
			for _, t := range slices.Clone(s.trackersOf[uid]) {
				s.detach(t, uid)
			}
		}
	}
	s.tellTakers(ref, last)
}

// tellTakers tells the trackers of what would take an object along, recorded or
// not, since that may now be shared, or no longer. m may be nil.
func (s *Session) tellTakers(ref model.Ref, m *model.Meta) {
	takers := []*model.Meta{s.cache.Named(model.Namespace.Named("", ref.Namespace))}
	if m != nil {
		takers = append(takers, s.cache.Takers(m)...)
	}
	for _, taker := range takers {
		if taker == nil {
			continue
		}
		for _, t := range s.trackersOf[taker.UID] {
			t.OnChange()
		}
	}
}

// absentee is a recorded object that the cache does not have.
type absentee struct {
	model.Ref
	resource   string
	aggregated bool
	since      time.Time
}

// settleAbsent records as gone the absentees that a read, begun at start, has shown to be.
func (s *Session) settleAbsent(start time.Time, shown func(absentee) bool) {
	for t := range s.trackers {
		for _, a := range t.absent {
			if a.since.Before(start) && shown(a) {
				s.dispatchGone(a.Ref, nil)
			}
		}
	}
}

// unservedCRDs returns the CRD names of the absentees whose kind is not served.
func (s *Session) unservedCRDs() map[model.GroupKind]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	names := map[model.GroupKind]string{}
	for t := range s.trackers {
		for _, a := range t.absent {
			if s.catalog.Kind(a.GroupKind()) == nil && !a.aggregated {
				names[a.GroupKind()] = a.resource + "." + a.Group
			}
		}
	}
	return names
}

func (s *Session) missingKinds() bool { return len(s.unservedCRDs()) > 0 }

// authorsOf returns the managers that may have made the write, status aside,
// that turned old into m.
func authorsOf(old, m *model.Meta) (authors []string) {
	if old == nil {
		return nil
	}
	// An entry's time moves with each write of its own. Its fields also change
	// when another manager takes some.
	moved := func(w model.Writer) bool {
		return !slices.ContainsFunc(old.Writers, func(o model.Writer) bool {
			return o.Manager == w.Manager && o.Status == w.Status && o.Time == w.Time
		})
	}
	var latest int64
	for _, w := range m.Writers {
		latest = max(latest, w.Time)
	}
	reshaped := func(w model.Writer) bool { return w.Time == latest && !slices.Contains(old.Writers, w) }
	// Times have one-second steps, so a second write within one changes no entry.
	// An entry that has gone explains the write better: its last field was removed.
	repeated := func(w model.Writer) bool {
		return w.Time == latest && len(m.Writers) == len(old.Writers) && m.Seen < old.Seen.Add(2*time.Second) && !m.Terminating &&
			(m.Generation == 0 || m.Generation != old.Generation || !SameFields(old, m))
	}
	for _, wrote := range []func(model.Writer) bool{moved, reshaped, repeated} {
		if !slices.ContainsFunc(m.Writers, wrote) {
			continue
		}
		for _, w := range m.Writers {
			if wrote(w) && !w.Status {
				authors = append(authors, w.Manager)
			}
		}
		break
	}
	return authors
}

// SameFields tells whether two versions have the same labels and annotations.
func SameFields(a, b *model.Meta) bool {
	return len(a.Fields) == len(b.Fields) && !slices.ContainsFunc(a.Fields, func(f model.Field) bool { return !b.Has(f.Mark) })
}
