package observe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

var errNotServed = errors.New("the kind is not served")

// Survey says which parts of the cache can be believed.
type Survey struct {
	session *Session
	catalog *kube.Catalog
	// faults has an entry for each feed, nil if it was read.
	faults map[feedKey]error
}

// Current surveys the watches as they are, with no request.
func (s *Session) Current() *Survey {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.survey((*feed).fault)
}

func (s *Session) survey(fault func(*feed) error) *Survey {
	v := &Survey{session: s, catalog: s.catalog, faults: make(map[feedKey]error, len(s.feeds))}
	for key, f := range s.feeds {
		v.faults[key] = fault(f)
	}
	return v
}

// Fault is nil if the object would be in the cache, were it there.
func (v *Survey) Fault(r model.Ref) error {
	if err, watched := v.faults[v.session.feedKeyOf(r.GroupKind(), r.Namespace)]; watched {
		return err
	}
	if err := v.catalog.Broken[r.Group]; err != nil {
		return err
	}
	if !v.session.Covers(r.Namespace) {
		return fmt.Errorf("%s lies outside the namespaces that inventoryd may watch: add its namespace again or, if that is gone, release its objects", r)
	}
	return fmt.Errorf("read %s: %w", r.GroupKind(), errNotServed)
}

// Watches tells whether objects of that kind and namespace are watched, well or not.
func (v *Survey) Watches(r model.Ref) bool {
	_, watched := v.faults[v.session.feedKeyOf(r.GroupKind(), r.Namespace)]
	return watched
}

// Serves tells whether the target has the kind, or might.
func (v *Survey) Serves(kind model.GroupKind) bool {
	return v.catalog.Kind(kind) != nil || v.catalog.Broken[kind.Group] != nil
}

// NamespacesFault is nil if all that can be in a namespace was read. A refusal
// comes before other faults, since waiting will not end it.
func (v *Survey) NamespacesFault() error {
	err := v.worst(func(kind *model.Kind) bool { return kind == nil || kind.Namespaced })
	if groups := slices.Sorted(maps.Keys(v.catalog.Broken)); err == nil && len(groups) > 0 {
		return v.catalog.Broken[groups[0]]
	}
	return err
}

// CRDFault is nil if the instances of the CRD of that name were read.
func (v *Survey) CRDFault(name string) error {
	for gk, served := range v.catalog.Kinds {
		if served.Plural() == name {
			return v.Fault(gk.Named("", ""))
		}
	}
	return fmt.Errorf("list %s: %w", name, errNotServed)
}

// BuiltinFault is a failure, other than for lack of rights, to read one of
// Kubernetes' own kinds. The target is then in no state to show that nothing is left.
func (v *Survey) BuiltinFault() error {
	for _, failure := range v.Failures() {
		if failure.Builtin {
			return failure.Err
		}
	}
	return nil
}

func (v *Survey) worst(among func(*model.Kind) bool) (found error) {
	for _, key := range v.failing() {
		if err := v.faults[key]; among(v.catalog.Kind(key.kind)) && (found == nil || (kube.Denied(err) && !kube.Denied(found))) {
			found = err
		}
	}
	return found
}

func (v *Survey) failing() (keys []feedKey) {
	for key, err := range v.faults {
		if err != nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b feedKey) int { return a.kind.Named(a.namespace, "").Compare(b.kind.Named(b.namespace, "")) })
	return keys
}

// Unreadable names the kinds that are refused, and the kinds and groups that
// fail otherwise. Both are sorted. A first list that is under way is in neither.
func (v *Survey) Unreadable() (denied, failing []string) {
	for _, key := range v.failing() {
		name := key.kind.String()
		if kind := v.catalog.Kind(key.kind); kind != nil {
			name = kind.Plural()
		}
		if err := v.faults[key]; kube.Denied(err) {
			denied = append(denied, name)
		} else if !errors.Is(err, errNotListed) {
			failing = append(failing, name)
		}
	}
	failing = slices.AppendSeq(failing, maps.Keys(v.catalog.Broken))
	slices.Sort(denied)
	slices.Sort(failing)
	return slices.Compact(denied), slices.Compact(failing)
}

// Catalog returns what the target served.
func (v *Survey) Catalog() *kube.Catalog { return v.catalog }

// Failure is a kind that could not be read.
type Failure struct {
	*model.Kind
	// Namespace is empty unless the session is limited to some.
	Namespace string
	Err       error
}

// Failures returns the kinds that failed for another cause than a lack of rights.
// A built-in group that does not say what it serves counts as a namespaced kind.
func (v *Survey) Failures() (failures []Failure) {
	for _, key := range v.failing() {
		if err := v.faults[key]; !apierrors.IsForbidden(err) {
			kind := cmp.Or(v.catalog.Kind(key.kind), &model.Kind{GroupKind: key.kind, Namespaced: true, Builtin: kube.Builtin(key.kind.Group)})
			failures = append(failures, Failure{kind, key.namespace, err})
		}
	}
	for _, group := range slices.Sorted(maps.Keys(v.catalog.Broken)) {
		if kube.Builtin(group) {
			failures = append(failures, Failure{Kind: &model.Kind{GroupKind: model.GroupKind{Group: group}, Namespaced: true, Builtin: true}, Err: v.catalog.Broken[group]})
		}
	}
	return failures
}

// Updated adds the watches that have broken since the survey was made.
func (v *Survey) Updated() *Survey {
	s := v.session
	s.mu.RLock()
	defer s.mu.RUnlock()
	updated := v
	for key, err := range v.faults {
		f := s.feeds[key]
		if err != nil || f == nil || f.lastFault() == nil {
			continue
		}
		if updated == v {
			updated = &Survey{session: s, catalog: v.catalog, faults: maps.Clone(v.faults)}
		}
		updated.faults[key] = f.lastFault()
	}
	return updated
}
