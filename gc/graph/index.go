package graph

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Index holds the live objects of one API server, and finds them in the ways
// that edges need. It does no locking.
type Index struct {
	byUID  map[string]*model.Meta
	byName map[model.GroupKind]map[string]map[string]*model.Meta // then by namespace and name
	// dependents is by the owner's UID, mentioning by the target of a mention, and aliased by an alias.
	dependents          multimap[string]
	mentioning, aliased multimap[model.Ref]
}

// multimap files objects under keys, each by its UID.
type multimap[K comparable] map[K]map[string]*model.Meta

func (mm multimap[K]) add(key K, m *model.Meta) {
	if mm[key] == nil {
		mm[key] = map[string]*model.Meta{}
	}
	mm[key][m.UID] = m
}

func (mm multimap[K]) remove(key K, m *model.Meta) {
	delete(mm[key], m.UID)
	if len(mm[key]) == 0 {
		delete(mm, key)
	}
}

func (mm multimap[K]) get(key K) []*model.Meta {
	if len(mm[key]) == 0 {
		return nil
	}
	return slices.Collect(maps.Values(mm[key]))
}

// NewIndex returns one that holds these objects.
func NewIndex(objects ...*model.Meta) *Index {
	x := &Index{
		byUID: map[string]*model.Meta{}, byName: map[model.GroupKind]map[string]map[string]*model.Meta{},
		dependents: multimap[string]{}, mentioning: multimap[model.Ref]{}, aliased: multimap[model.Ref]{},
	}
	for _, m := range objects {
		x.Add(m)
	}
	return x
}

// Add files an object. Whatever had its name has to be removed first.
func (x *Index) Add(m *model.Meta) {
	kind := m.Kind.GroupKind
	if x.byName[kind] == nil {
		x.byName[kind] = map[string]map[string]*model.Meta{}
	}
	if x.byName[kind][m.Namespace] == nil {
		x.byName[kind][m.Namespace] = map[string]*model.Meta{}
	}
	x.byName[kind][m.Namespace][m.Name], x.byUID[m.UID] = m, m
	for _, owner := range m.Owners {
		x.dependents.add(owner.UID, m)
	}
	for _, mention := range m.Mentions {
		if target := mention.Target.Value(); target.Kind != "" || mention.Deployer == preset.HelmDeployer {
			x.mentioning.add(target, m)
		}
	}
	for _, alias := range aliases(m) {
		x.aliased.add(alias, m)
	}
}

// Remove takes out the version that was added.
func (x *Index) Remove(m *model.Meta) {
	namespaces := x.byName[m.Kind.GroupKind]
	delete(namespaces[m.Namespace], m.Name)
	if len(namespaces[m.Namespace]) == 0 {
		delete(namespaces, m.Namespace)
	}
	delete(x.byUID, m.UID)
	for _, owner := range m.Owners {
		x.dependents.remove(owner.UID, m)
	}
	for _, mention := range m.Mentions {
		x.mentioning.remove(mention.Target.Value(), m)
	}
	for _, alias := range aliases(m) {
		x.aliased.remove(alias, m)
	}
}

func aliases(m *model.Meta) []model.Ref {
	if m.Pruner == nil {
		return nil
	}
	return m.Pruner.Aliases
}

// Len counts the objects.
func (x *Index) Len() int { return len(x.byUID) }

// All yields every object.
func (x *Index) All() iter.Seq[*model.Meta] { return maps.Values(x.byUID) }

// Object returns the one with that UID, or nil.
func (x *Index) Object(uid string) *model.Meta { return x.byUID[uid] }

// Named returns the object with that kind and name, whatever its UID, or nil.
func (x *Index) Named(r model.Ref) *model.Meta { return x.byName[r.GroupKind()][r.Namespace][r.Name] }

// OfKind yields a kind's objects in one namespace or, given "", in any or none.
func (x *Index) OfKind(kind model.GroupKind, namespace string) iter.Seq[*model.Meta] {
	if namespace != "" {
		return maps.Values(x.byName[kind][namespace])
	}
	return func(yield func(*model.Meta) bool) {
		for _, names := range x.byName[kind] {
			for _, m := range names {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// Count is the number of objects that OfKind yields.
func (x *Index) Count(kind model.GroupKind, namespace string) (n int) {
	if namespace != "" {
		return len(x.byName[kind][namespace])
	}
	for _, named := range x.byName[kind] {
		n += len(named)
	}
	return n
}

// InNamespace returns what a namespace holds.
func (x *Index) InNamespace(name string) (found []*model.Meta) {
	for _, namespaces := range x.byName {
		found = slices.AppendSeq(found, maps.Values(namespaces[name]))
	}
	return found
}

// Instances returns those of the CRD of that name.
func (x *Index) Instances(crd string) (found []*model.Meta) {
	_, group, _ := strings.Cut(crd, ".")
	for kind := range x.byName {
		if kind.Group != group {
			continue
		}
		for m := range x.OfKind(kind, "") {
			if m.Kind.Plural() == crd {
				found = append(found, m)
			}
		}
	}
	return found
}

// Dependents returns the objects that have an ownerReference to uid.
func (x *Index) Dependents(uid string) []*model.Meta { return x.dependents.get(uid) }

// Mentioned returns the objects that a mention may mean.
func (x *Index) Mentioned(mention model.Mention) []*model.Meta {
	target := mention.Target.Value()
	m := x.Named(target)
	if target.UID != "" {
		m = x.Object(target.UID)
	}
	if m != nil {
		return []*model.Meta{m}
	}
	return x.aliased.get(target)
}

// Mentioning returns the objects that mention one.
func (x *Index) Mentioning(m *model.Meta) []*model.Meta {
	found := slices.Concat(x.mentioning.get(m.Ref()), x.mentioning.get(m.Ref().Named()))
	for _, alias := range aliases(m) {
		found = append(found, x.mentioning.get(alias)...)
	}
	return found
}

// Takers returns what may take an object along, its namespace and its owners aside. An entry may be nil.
func (x *Index) Takers(m *model.Meta) (takers []*model.Meta) {
	for _, mention := range m.Mentions {
		takers = append(takers, x.Mentioned(mention)...)
	}
	switch {
	case m.Is(model.Endpoints):
		takers = append(takers, x.Named(model.Service.Named(m.Namespace, m.Name)))
	case !m.Kind.Builtin:
		takers = append(takers, x.Named(model.CRD.Named("", m.Kind.Plural())))
	}
	return takers
}
