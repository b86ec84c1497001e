// Package match tells which objects a cluster's rules describe. It uses no
// network, disk or clock.
package match

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// Rule is one rule, ready to be tested.
type Rule struct {
	v1alpha1.Rule
	// Marks are the labels and annotations that it asks for.
	Marks   []model.Mark
	kinds   []model.KindName
	anchors []string
}

// Rules are all of one cluster's.
type Rules struct {
	All []*Rule
	// Managers are those of every rule.
	Managers []string
	// Confined is true if it is the daemon that is limited to some namespaces,
	// and not the cluster. What lies outside is then out of reach, but not released.
	Confined bool
	// KeepsVolumes is true unless a removal would delete them.
	KeepsVolumes bool
	// ClusterCreated is when the cluster's first anchor was created, in Unix seconds, or 0 if that is not known.
	ClusterCreated int64
}

// Compile prepares a cluster's rules, with those of the built-in syncer.
// anchors are the UIDs that ownedByAnchor accepts.
func Compile(key model.Key, spec *v1alpha1.Spec, anchors []string) *Rules {
	copied := map[string]string{v1alpha1.CopyLabel: CopyID(key)}
	rules := append(slices.Clone(spec.Match),
		v1alpha1.Rule{Labels: copied, Managers: []string{v1alpha1.SyncManager}, NeverAdopts: true},
		v1alpha1.Rule{Labels: copied, Managers: []string{v1alpha1.AdoptManager}})

	compiled := &Rules{KeepsVolumes: !ptr.Deref(spec.Policy().DeleteVolumes, false)}
	for _, r := range rules {
		rule := &Rule{Rule: r, Marks: Labels(r.Labels), kinds: model.ParseKindNames(r.Resources), anchors: anchors}
		for k, v := range r.Annotations {
			rule.Marks = append(rule.Marks, model.Annotation(k, v))
		}
		compiled.All = append(compiled.All, rule)
		compiled.Managers = append(compiled.Managers, r.Managers...)
	}
	return compiled
}

// CopyID is the value of CopyLabel on a cluster's copies.
func CopyID(key model.Key) string {
	sum := sha256.Sum256([]byte(key.String()))
	return hex.EncodeToString(sum[:16])
}

// Labels returns the marks of some labels.
func Labels(labels map[string]string) []model.Mark {
	var marks []model.Mark
	for k, v := range labels {
		marks = append(marks, model.Label(k, v))
	}
	return marks
}

// HasAll tells whether an object carries every mark.
func HasAll(s *model.Sight, marks []model.Mark) bool {
	return !slices.ContainsFunc(marks, func(m model.Mark) bool { return !s.Has(m) })
}

// Matches tells whether any rule matches an object as it is now.
func (rs *Rules) Matches(m *model.Meta) bool {
	return slices.ContainsFunc(rs.All, func(r *Rule) bool { return r.Matches(m, &m.Sight) })
}

// Matches tells whether the rule matches an object as it was at some sight.
func (r *Rule) Matches(m *model.Meta, s *model.Sight) bool {
	return r.matchesButForOwner(m, s) && (!r.OwnedByAnchor || slices.ContainsFunc(r.anchors, s.OwnedBy))
}

// MatchesDetached is Matches for an object whose reference to an anchor inventoryd has removed.
func (rs *Rules) MatchesDetached(m *model.Meta) bool {
	return slices.ContainsFunc(rs.All, func(r *Rule) bool { return r.matchesButForOwner(m, &m.Sight) })
}

func (r *Rule) matchesButForOwner(m *model.Meta, s *model.Sight) bool {
	return HasAll(s, r.Marks) &&
		(len(r.Namespaces) == 0 || slices.Contains(r.Namespaces, m.Namespace)) &&
		(len(r.Names) == 0 || Name(r.Names, m.Name)) &&
		(r.Scope == "" || (r.Scope == v1alpha1.ScopeNamespaced) == m.Kind.Namespaced) &&
		(len(r.kinds) == 0 || model.AnyFits(r.kinds, m.Kind))
}

// ByNameAlone tells whether the rule asks for nothing that a manager would have to write.
func (r *Rule) ByNameAlone() bool { return len(r.Marks) == 0 && !r.OwnedByAnchor }

// System tells whether a field manager is one of the system's.
func (rs *Rules) System(manager string) bool { return Name(rs.Managers, manager) }

// SystemOf is System for one object. Where rules match it, only their managers
// count: a system's installer has no say in what its syncer made.
func (rs *Rules) SystemOf(m *model.Meta, manager string) bool {
	matching := slices.DeleteFunc(slices.Clone(rs.All), func(r *Rule) bool { return !r.Matches(m, &m.Sight) })
	if len(matching) == 0 {
		return rs.System(manager)
	}
	return slices.ContainsFunc(matching, func(r *Rule) bool { return Name(r.Managers, manager) })
}

// KnowsCopies tells whether the marker and the owner are enough to know one of
// the system's copies. Such a copy may bring the managedFields of its original along.
func (r *Rule) KnowsCopies() bool {
	return r.OwnedByAnchor && r.NeverAdopts && r.CopiesKeepMarkers && len(r.Marks) > 0
}

// Name tells whether a name is among patterns, in which a trailing * makes a prefix.
func Name(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool {
		prefix, open := strings.CutSuffix(p, "*")
		return p == name || (open && strings.HasPrefix(name, prefix))
	})
}

// KeepMarker returns a keep marker of the object that was not Copied.
func (rs *Rules) KeepMarker(m *model.Meta) (key string, found bool) {
	for _, marker := range m.Keep {
		if !rs.Copied(m, marker.Writers) {
			return marker.Key, true
		}
	}
	return "", false
}

// Copied tells whether a label or annotation with those owners is a tenant's:
// the system copied it, or Kubernetes passed it on from such a copy.
func (rs *Rules) Copied(m *model.Meta, owners model.WriterSet) bool {
	return slices.ContainsFunc(rs.All, func(r *Rule) bool { return r.copied(m, owners) })
}

func (r *Rule) copied(m *model.Meta, owners model.WriterSet) bool {
	if !r.CopiesKeepMarkers || owners == 0 || !r.Matches(m, &m.Sight) {
		return false
	}
	for i, w := range m.Writers {
		if owners.Has(i) && !w.Kubernetes && !Name(r.Managers, w.Manager) && (!r.KnowsCopies() || !cameWithCopy(m, w)) {
			return false
		}
	}
	return true
}

// cameWithCopy tells whether an entry was the original's, and has not been written to since the copy was made.
func cameWithCopy(m *model.Meta, w model.Writer) bool {
	same := func(first model.Writer) bool { return first.Manager == w.Manager && first.Time == w.Time }
	return w.Time < m.Created || (w.Time == m.Created && w.Has(model.OwnsBody)) || (m.Born && slices.ContainsFunc(m.First().Writers, same))
}

// Mimics tells whether another system's rules match an object only by marks that were Copied from a tenant.
func (rs *Rules) Mimics(m *model.Meta, other *Rules) bool {
	return !slices.ContainsFunc(other.All, func(r *Rule) bool {
		return r.Matches(m, &m.Sight) && !slices.ContainsFunc(r.Marks, func(mark model.Mark) bool {
			field, _ := m.Field(mark)
			return slices.ContainsFunc(rs.All, func(own *Rule) bool {
				return own.copied(m, field.Writers) && !slices.Contains(own.Marks, mark) &&
					!slices.ContainsFunc(own.Managers, func(manager string) bool { return Name(r.Managers, manager) })
			})
		})
	})
}
