// Package anchor reads, watches and marks the objects whose existence means
// that a cluster lives. It deletes nothing.
package anchor

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/speccheck"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// Selector is one of a spec's anchors. It needs no lookup of its kind.
type Selector struct {
	kind            model.KindName
	namespace, name string
	marks           []model.Mark
}

// Selectors are all of one cluster's.
type Selectors []Selector

// SelectorsOf takes the namespace of the TrackedCluster, which is the default.
func SelectorsOf(specs []v1alpha1.Anchor, namespace string) (selectors Selectors) {
	for _, spec := range specs {
		selectors = append(selectors, Selector{speccheck.KindOf(spec), cmp.Or(spec.Namespace, namespace), spec.Name, match.Labels(spec.Labels)})
	}
	return selectors
}

// Selects tells whether an object is this anchor.
func (s Selector) Selects(m *model.Meta) bool {
	return (m.Namespace == "" || m.Namespace == s.namespace) && (s.name == "" || s.name == m.Name) &&
		s.kind.Fits(m.Kind) && match.HasAll(&m.Sight, s.marks)
}

// Selects tells whether an object is any of them.
func (ss Selectors) Selects(m *model.Meta) bool {
	return slices.ContainsFunc(ss, func(s Selector) bool { return s.Selects(m) })
}

// Anchor is one of a spec's, with its kind looked up and its namespace defaulted.
type Anchor struct {
	// Kind is nil if it is not served.
	Kind            *model.Kind
	Namespace, Name string
	Labels          map[string]string
	Selector
}

// Among returns the objects that are this anchor.
func (a Anchor) Among(objects []*model.Meta) []*model.Meta {
	return slices.DeleteFunc(slices.Clone(objects), func(m *model.Meta) bool { return !a.Selects(m) })
}

// Describe names a spec's anchors for a person.
func Describe(specs []v1alpha1.Anchor) string {
	var names []string
	for _, spec := range specs {
		name := cmp.Or(spec.Name, "{"+labels.Set(spec.Labels).String()+"}")
		names = append(names, model.Ref{Kind: spec.Kind, Namespace: spec.Namespace, Name: name}.String())
	}
	return strings.Join(names, ", ")
}
