package observe

import (
	"iter"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/model"
)

// put files an object's new version.
func (s *Session) put(f *feed, m *model.Meta, born bool) {
	old := f.objects[m.Namespace][m.Name]
	if old != nil && old.UID != m.UID {
		s.remove(f, old)
		old = nil
	}
	switch {
	case old == nil:
		m.Born = born
	case old.ResourceVersion == m.ResourceVersion && old.Kind == m.Kind:
		return
	default:
		if m.Born, m.Earlier = old.Born, old.Earlier; m.Earlier == nil {
			first := old.Sight
			m.Earlier = &first
		}
		s.unindex(f, old)
	}
	s.index(f, m)
	s.dispatch(old, m)
	s.tellFollowers(old, m, false)
}

// remove takes an object out as gone. last is its final version, if that is known.
func (s *Session) remove(f *feed, last *model.Meta) {
	old := f.objects[last.Namespace][last.Name]
	if old != nil && old.UID == last.UID {
		s.unindex(f, old)
	}
	s.dispatchGone(last.Ref())
	s.tellFollowers(old, last, true)
}

// replace brings a feed's cache into line with a list that began at start.
func (s *Session) replace(f *feed, found []*model.Meta, start time.Time) {
	present := make(map[string]bool, len(found))
	for _, m := range found {
		present[m.UID] = true
	}
	for m := range f.all("") {
		if !present[m.UID] {
			s.remove(f, m)
		}
	}
	for _, m := range found {
		s.put(f, m, false)
	}
	s.settleAbsent(start, func(a absentee) bool { return s.feedKeyOf(a.GroupKind(), a.Namespace) == f.feedKey })
}

func (s *Session) index(f *feed, m *model.Meta) {
	if f.objects[m.Namespace] == nil {
		f.objects[m.Namespace] = map[string]*model.Meta{}
	}
	f.objects[m.Namespace][m.Name], s.byUID[m.UID] = m, m
	f.count++
	for _, owner := range m.Owners {
		if s.dependents[owner.UID] == nil {
			s.dependents[owner.UID] = map[string]struct{}{}
		}
		s.dependents[owner.UID][m.UID] = struct{}{}
	}
}

func (s *Session) unindex(f *feed, m *model.Meta) {
	if delete(f.objects[m.Namespace], m.Name); len(f.objects[m.Namespace]) == 0 {
		delete(f.objects, m.Namespace)
	}
	delete(s.byUID, m.UID)
	f.count--
	for _, owner := range m.Owners {
		if delete(s.dependents[owner.UID], m.UID); len(s.dependents[owner.UID]) == 0 {
			delete(s.dependents, owner.UID)
		}
	}
}

// all yields the feed's objects in one namespace or, given "", in any or none.
func (f *feed) all(namespace string) iter.Seq[*model.Meta] {
	return func(yield func(*model.Meta) bool) {
		scope := f.objects
		if namespace != "" {
			scope = map[string]map[string]*model.Meta{namespace: f.objects[namespace]}
		}
		for _, names := range scope {
			for _, m := range names {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// View reads the cache. It is valid only inside Session.Read.
type View struct{ s *Session }

// Read runs fn while the cache stands still. fn may not block.
func (s *Session) Read(fn func(View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	fn(View{s})
}

// Object returns the object with that UID, or nil.
func (v View) Object(uid string) *model.Meta { return v.s.byUID[uid] }

// Named returns the object with that kind and name, whatever its UID, or nil.
func (v View) Named(r model.Ref) *model.Meta {
	if f := v.s.feeds[v.s.feedKeyOf(r.GroupKind(), r.Namespace)]; f != nil {
		return f.objects[r.Namespace][r.Name]
	}
	return nil
}

// Dependents returns the objects that have an ownerReference to uid.
func (v View) Dependents(uid string) (found []*model.Meta) {
	for dependent := range v.s.dependents[uid] {
		if m := v.s.byUID[dependent]; m != nil {
			found = append(found, m)
		}
	}
	return found
}

// Objects yields the objects of the kinds that pass a test, in one namespace
// or, given "", in any or none.
func (v View) Objects(kinds func(*model.Kind) bool, namespace string) iter.Seq[*model.Meta] {
	return func(yield func(*model.Meta) bool) {
		for _, f := range v.s.feeds {
			if !kinds(f.kind) {
				continue
			}
			for m := range f.all(namespace) {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// namesakeParent returns the Service of some Endpoints, or the StatefulSet of a
// claim. Kubernetes makes both with no ownerReference.
func (v View) namesakeParent(m *model.Meta) (parent *model.Meta) {
	if !m.Is(model.Endpoints) && !m.Is(model.PersistentVolumeClaim) {
		return nil
	}
	writers := m.First().Writers
	if slices.ContainsFunc(writers, func(w model.Writer) bool { return w.Counts() && w.Body && w.Time <= m.Created+slack }) ||
		!slices.ContainsFunc(writers, func(w model.Writer) bool { return w.Manager == model.ControllerManager && !w.Status }) {
		return nil
	}
	if m.Is(model.Endpoints) {
		parent = v.Named(model.Service.Named(m.Namespace, m.Name))
	} else {
		parent = v.statefulSetOf(m)
	}
	if parent == nil || parent.Created > m.Created {
		return nil
	}
	return parent
}

// statefulSetOf reads a claim's name as TEMPLATE-SET-ORDINAL. If two sets fit, neither is known.
func (v View) statefulSetOf(claim *model.Meta) (set *model.Meta) {
	stem := strings.TrimRight(claim.Name, "0123456789")
	rest, ok := strings.CutSuffix(stem, "-")
	if !ok || stem == claim.Name {
		return nil
	}
	for {
		if _, rest, ok = strings.Cut(rest, "-"); !ok {
			return set
		}
		if found := v.Named(model.StatefulSet.Named(claim.Namespace, rest)); found != nil {
			if set != nil {
				return nil
			}
			set = found
		}
	}
}

// children returns an object's dependents, and what is its by name.
func (v View) children(m *model.Meta) []*model.Meta {
	children := v.Dependents(m.UID)
	add := func(child *model.Meta) {
		if child != nil && v.namesakeParent(child) == m {
			children = append(children, child)
		}
	}
	switch {
	case m.Is(model.Service):
		add(v.Named(model.Endpoints.Named(m.Namespace, m.Name)))
	case m.Is(model.StatefulSet):
		if claims := v.s.feeds[v.s.feedKeyOf(model.PersistentVolumeClaim, m.Namespace)]; claims != nil {
			for claim := range claims.all(m.Namespace) {
				add(claim)
			}
		}
	}
	return children
}
