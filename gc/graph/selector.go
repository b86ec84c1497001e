package graph

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/model"
)

// labelMarks holds the digest of each label, and of each key.
type labelMarks []model.Mark

func keyMark(key string) model.Mark { return model.Digest("label key", key, "") }

func marksOf(labels any) (marks labelMarks) {
	values, _ := labels.(map[string]any)
	for key := range values {
		marks = append(marks, model.Label(key, text(values, key)), keyMark(key))
	}
	return marks
}

// selector is a label selector over digests. An empty one chooses everything.
type selector []requirement

type requirement struct {
	anyOf   []model.Mark
	negated bool
	// onKey is true if it asks about a key, whatever its value.
	onKey bool
}

func selectorOf(value any) (s selector) {
	fields, _ := value.(map[string]any)
	labels, _ := fields["matchLabels"].(map[string]any)
	for key := range labels {
		s = append(s, requirement{anyOf: []model.Mark{model.Label(key, text(labels, key))}})
	}
	for _, expression := range items(fields, "matchExpressions") {
		key, operator := text(expression, "key"), metav1.LabelSelectorOperator(text(expression, "operator"))
		r := requirement{
			negated: operator == metav1.LabelSelectorOpNotIn || operator == metav1.LabelSelectorOpDoesNotExist,
			onKey:   operator == metav1.LabelSelectorOpExists || operator == metav1.LabelSelectorOpDoesNotExist,
		}
		if r.onKey {
			r.anyOf = []model.Mark{keyMark(key)}
		}
		values, _, _ := unstructured.NestedStringSlice(expression, "values")
		for _, value := range values {
			r.anyOf = append(r.anyOf, model.Label(key, value))
		}
		s = append(s, r)
	}
	return s
}

func (s selector) matches(labels labelMarks) bool {
	return !slices.ContainsFunc(s, func(r requirement) bool {
		return slices.ContainsFunc(r.anyOf, func(mark model.Mark) bool { return slices.Contains(labels, mark) }) == r.negated
	})
}

// mayMatch is matches for an object whose body was not read. Its metadata has no digests of keys.
func (s selector) mayMatch(m *model.Meta) bool {
	return !slices.ContainsFunc(s, func(r requirement) bool { return !r.onKey && slices.ContainsFunc(r.anyOf, m.Has) == r.negated })
}

// selects tells whether one of the body's selectors chooses the other's labels. Nil is neither.
func (b *Body) selects(other *Body) bool {
	return b != nil && other != nil && slices.ContainsFunc(b.selectors, func(s selector) bool { return s.matches(other.labels) })
}
