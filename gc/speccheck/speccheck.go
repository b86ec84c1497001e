// Package speccheck looks up the kinds that a spec names, and finds the fields
// that can match nothing. It uses no network, disk or clock.
package speccheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Fault is a field that can match nothing.
type Fault struct {
	Field, Cause string
	// Safeguard is true if the field is there to stop deletes, so that a removal cannot run without it.
	Safeguard bool
}

func (f Fault) String() string { return "spec." + f.Field + ": " + f.Cause }

// Describe joins the faults that pass a test, or returns "".
func Describe(faults []Fault, test func(Fault) bool) string {
	var texts []string
	for _, f := range faults {
		if test(f) {
			texts = append(texts, f.String())
		}
	}
	return strings.Join(texts, "; ")
}

// IsSafeguard is a test for Describe.
func IsSafeguard(f Fault) bool { return f.Safeguard }

// Safeguards are removal.leave and removal.unless, as the target knows their kinds.
type Safeguards struct {
	Leave  []model.KindName
	Unless []model.Ref
	// Kinds are those that the spec names one by one.
	Kinds  []*model.Kind
	Faults []Fault
}

// OnTarget resolves a removal's safeguards.
func OnTarget(removal v1alpha1.Removal, target *kube.Catalog) (s Safeguards) {
	fault := func(field, cause string) { s.Faults = append(s.Faults, Fault{field, cause, true}) }
	for i, text := range removal.Leave {
		name := model.ParseKindName(text)
		found := target.Resolve(name)
		s.Leave = append(s.Leave, name)
		if preset.OptionalKind(text) {
			continue
		}
		if len(found) == 0 {
			fault(fmt.Sprintf("removal.leave[%d]", i), notServed("the target", text))
		}
		for _, served := range found {
			s.Leave, s.Kinds = append(s.Leave, model.ParseKindName(served.Plural())), append(s.Kinds, served.Kind)
		}
	}
	for i, o := range removal.Unless {
		field, text := fmt.Sprintf("removal.unless[%d]", i), strings.TrimSuffix(o.Kind+"."+o.Group, ".")
		found := target.Resolve(model.ParseKindName(text))
		if len(found) == 0 {
			fault(field+".kind", notServed("the target", text))
		}
		for _, served := range found {
			s.Kinds = append(s.Kinds, served.Kind)
			switch {
			case !served.Namespaced:
				s.Unless = append(s.Unless, served.Named("", o.Name))
			case o.Namespace == "":
				fault(field+".namespace", "it is needed, since "+served.Plural()+" have one")
			default:
				s.Unless = append(s.Unless, served.Named(o.Namespace, o.Name))
			}
		}
	}
	return s
}

func notServed(server, kind string) string {
	return fmt.Sprintf("%s serves no kind that is called %q: check its spelling with `kubectl api-resources`", server, kind)
}

// Check returns every fault of a spec. A catalog that is not known yet is nil.
func Check(spec *v1alpha1.Spec, home, target *kube.Catalog) (faults []Fault) {
	removal := spec.Policy()
	for i, anchor := range spec.Anchors {
		faults = append(faults, checkLabels(fmt.Sprintf("anchors[%d].labels", i), anchor.Labels, false)...)
	}
	for i, awaited := range removal.WaitFor {
		field := fmt.Sprintf("removal.waitFor[%d]", i)
		faults = append(faults, checkLabels(field+".labels", awaited.Labels, true)...)
		if home != nil && len(home.Resolve(KindOf(awaited))) == 0 {
			faults = append(faults, Fault{field + ".kind", notServed(fmt.Sprintf("in %q, the API server", awaited.APIVersion), awaited.Kind), true})
		}
	}
	for i, rule := range spec.Match {
		faults = append(faults, checkLabels(fmt.Sprintf("match[%d].labels", i), rule.Labels, false)...)
		for k, text := range rule.Resources {
			faults = append(faults, checkKind(fmt.Sprintf("match[%d].resources[%d]", i, k), text, target)...)
		}
	}
	for i, ignored := range removal.IgnoreInNamespace {
		faults = append(faults, checkKind(fmt.Sprintf("removal.ignoreInNamespace[%d].kind", i), ignored.Kind, target)...)
	}
	if target != nil {
		faults = append(faults, OnTarget(removal, target).Faults...)
	}
	return faults
}

// KindOf returns the name of an anchor's kind, in any of its spellings.
func KindOf(a v1alpha1.Anchor) model.KindName {
	gk := a.GroupKind()
	if strings.Contains(gk.Kind, ".") {
		return model.ParseKindName(gk.Kind)
	}
	return model.KindInGroup(gk.Kind, gk.Group)
}

// checkKind is for a name that is matched against each object's kind, and not looked up.
func checkKind(field, text string, target *kube.Catalog) []Fault {
	if target == nil || preset.OptionalKind(text) {
		return nil
	}
	name := model.ParseKindName(text)
	if slices.ContainsFunc(target.Resolve(name), func(served kube.Served) bool { return name.Fits(served.Kind) }) {
		return nil
	}
	return []Fault{{Field: field, Cause: notServed("the target", text)}}
}

func checkLabels(field string, labels map[string]string, safeguard bool) (faults []Fault) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if causes := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(causes) > 0 {
			faults = append(faults, Fault{field, fmt.Sprintf("no object can have the label %q: %s", key+"="+labels[key], causes[0]), safeguard})
		}
	}
	return faults
}
