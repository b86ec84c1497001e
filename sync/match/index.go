package match

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// Index finds the clusters whose rules match an object, at a cost that does
// not grow with their number. Its zero value is empty.
type Index[T comparable] struct {
	buckets map[model.Mark][]entry[T]
	keys    map[T][]model.Mark
}

type entry[T comparable] struct {
	owner T
	rule  *Rule
}

// anywhere files the rules that have nothing exact to be filed under.
const anywhere model.Mark = 0

func nameKey(name string) model.Mark           { return model.Digest("name", name, "") }
func namespaceKey(namespace string) model.Mark { return model.Digest("namespace", namespace, "") }
func ownerKey(uid string) model.Mark           { return model.Digest("owner", uid, "") }

// Set replaces an owner's rules. Nil removes it.
func (x *Index[T]) Set(owner T, rules *Rules) {
	if x.buckets == nil {
		x.buckets, x.keys = map[model.Mark][]entry[T]{}, map[T][]model.Mark{}
	}
	for _, key := range x.keys[owner] {
		x.buckets[key] = slices.DeleteFunc(x.buckets[key], func(e entry[T]) bool { return e.owner == owner })
		if len(x.buckets[key]) == 0 {
			delete(x.buckets, key)
		}
	}
	delete(x.keys, owner)
	if rules == nil {
		return
	}
	for _, rule := range rules.All {
		for _, key := range x.emptiest(rule) {
			x.buckets[key] = append(x.buckets[key], entry[T]{owner, rule})
			x.keys[owner] = append(x.keys[owner], key)
		}
	}
}

// emptiest picks, among the sets of keys of which a match must have one, the
// least used. Many clusters may share a label, and differ only by another.
func (x *Index[T]) emptiest(r *Rule) []model.Mark {
	var choices [][]model.Mark
	for _, mark := range r.Marks {
		choices = append(choices, []model.Mark{mark})
	}
	if r.OwnedByAnchor {
		choices = append(choices, keysOf(r.anchors, ownerKey))
	}
	if len(r.Names) > 0 && !slices.ContainsFunc(r.Names, func(n string) bool { return strings.HasSuffix(n, "*") }) {
		choices = append(choices, keysOf(r.Names, nameKey))
	}
	if len(r.Namespaces) > 0 {
		choices = append(choices, keysOf(r.Namespaces, namespaceKey))
	}
	if len(choices) == 0 {
		return []model.Mark{anywhere}
	}
	load := func(keys []model.Mark) (n int) {
		for _, key := range keys {
			n += len(x.buckets[key])
		}
		return n
	}
	return slices.MinFunc(choices, func(a, b []model.Mark) int { return load(a) - load(b) })
}

func keysOf(values []string, key func(string) model.Mark) []model.Mark {
	keys := make([]model.Mark, len(values))
	for i, v := range values {
		keys[i] = key(v)
	}
	return keys
}

// Matching returns each owner that has a rule that matches the object.
func (x *Index[T]) Matching(m *model.Meta) (owners []T) {
	look := func(key model.Mark) {
		for _, e := range x.buckets[key] {
			if !slices.Contains(owners, e.owner) && e.rule.Matches(m, &m.Sight) {
				owners = append(owners, e.owner)
			}
		}
	}
	for _, f := range m.Fields {
		look(f.Mark)
	}
	for _, o := range m.Owners {
		look(ownerKey(o.UID))
	}
	look(nameKey(m.Name))
	look(namespaceKey(m.Namespace))
	look(anywhere)
	return owners
}
