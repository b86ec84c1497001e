// Package policy follows the RemovalPolicies, and says which applies to a cluster. It only reads.
package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Cluster is what policies choose by.
type Cluster struct {
	// Preset and Namespace are empty if it has none.
	Preset, Namespace string
	// Selects tells whether the namespace's labels match. It is called only if that matters.
	Selects func(labels.Selector) (bool, error)
}

// Choose returns the policy that applies, or nil. It is an error if that rests on something that is not known.
func Choose(policies []*v1alpha1.RemovalPolicy, c Cluster) (*v1alpha1.RemovalPolicy, error) {
	ranked := slices.SortedFunc(slices.Values(policies), func(a, b *v1alpha1.RemovalPolicy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
	for _, p := range ranked {
		matches, err := c.matches(p)
		if err != nil {
			return nil, fmt.Errorf("the RemovalPolicy %s may apply, and %w", p.Name, err)
		}
		if matches {
			return p, nil
		}
	}
	return nil, nil
}

// matches is false, with no error, if any one field rules the cluster out.
func (c Cluster) matches(p *v1alpha1.RemovalPolicy) (bool, error) {
	var doubt error
	for _, test := range []func(*v1alpha1.RemovalPolicy) (bool, error){c.hasNamespace, c.hasPreset, c.hasLabels} {
		passes, err := test(p)
		if err == nil && !passes {
			return false, nil
		}
		doubt = cmp.Or(doubt, err)
	}
	return doubt == nil, doubt
}

func (c Cluster) hasNamespace(p *v1alpha1.RemovalPolicy) (bool, error) {
	patterns := p.Spec.Clusters.Namespaces
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, c.Namespace) // the schema allows no pattern that is malformed
		return matched && c.Namespace != ""
	}), nil
}

func (c Cluster) hasPreset(p *v1alpha1.RemovalPolicy) (bool, error) {
	names := p.Spec.Clusters.Presets
	if len(names) == 0 || c.Preset == "" || slices.Contains(names, c.Preset) {
		return len(names) == 0 || c.Preset != "", nil
	}
	for _, name := range names {
		if _, err := preset.Get(name); err != nil {
			return false, fmt.Errorf("its clusters.presets is wrong: %w", err)
		}
	}
	return false, nil
}

func (c Cluster) hasLabels(p *v1alpha1.RemovalPolicy) (bool, error) {
	if p.Spec.Clusters.NamespaceSelector == nil || c.Namespace == "" {
		return p.Spec.Clusters.NamespaceSelector == nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(p.Spec.Clusters.NamespaceSelector)
	if err != nil {
		return false, fmt.Errorf("its clusters.namespaceSelector is wrong: %w", err)
	}
	return c.Selects(selector)
}
