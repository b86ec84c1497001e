package preset

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
)

// Resolve returns the spec in force: a deep copy of the TrackedCluster's, in
// which the preset supplies what is left out. Anchors and match count as
// wholes; target, sync.source and removal are merged field by field.
func Resolve(tc *v1alpha1.TrackedCluster) (v1alpha1.Spec, error) {
	spec := *tc.Spec.DeepCopy()
	if spec.Preset == nil {
		return spec, nil
	}
	p, err := Get(spec.Preset.Name)
	if err != nil {
		return v1alpha1.Spec{}, err
	}
	c := p.ClusterOf(tc)
	base, err := p.Spec(c)
	if err != nil {
		return v1alpha1.Spec{}, err
	}
	spec.Preset.Cluster = c.Name
	spec.Preset.Namespace = cmp.Or(spec.Preset.Namespace, tc.Namespace)
	if len(spec.Anchors) == 0 {
		spec.Anchors = base.Anchors
	}
	if len(spec.Match) == 0 {
		spec.Match = base.Match
	}
	spec.Target = mergeTarget(spec.Target, base.Target)
	spec.Removal = mergeRemoval(spec.Removal, base.Removal)
	if known := p.spec(c).Sync; spec.Sync != nil && known != nil {
		spec.Sync.Source.KubeconfigSecretRef = cmp.Or(spec.Sync.Source.KubeconfigSecretRef, known.Source.KubeconfigSecretRef)
	}
	// Without a credential, a member's rules would apply to inventoryd's own API server.
	if p.Member && !spec.Remote() {
		return v1alpha1.Spec{}, fmt.Errorf("preset %s acts on a member cluster: set spec.target.kubeconfigSecretRef", p.Name)
	}
	return spec, nil
}

// WithPolicy returns a copy of a TrackedCluster in which a policy's settings supply those that are left out. It comes before Resolve.
func WithPolicy(tc *v1alpha1.TrackedCluster, removal v1alpha1.Removal) *v1alpha1.TrackedCluster {
	merged := *tc
	merged.Spec.Removal = mergeRemoval(tc.Spec.Removal.DeepCopy(), removal.DeepCopy())
	return &merged
}

// ClusterOf returns the cluster that a TrackedCluster with this preset stands for.
func (p Preset) ClusterOf(tc *v1alpha1.TrackedCluster) Cluster {
	given := ptr.Deref(tc.Spec.Preset, v1alpha1.Preset{})
	c := Cluster{Name: cmp.Or(given.Cluster, tc.Name)}
	if p.Anchor.Namespaced {
		c.Namespace = cmp.Or(given.Namespace, tc.Namespace)
	}
	return c
}

// Spec returns what the preset expands to for one cluster.
func (p Preset) Spec(c Cluster) (v1alpha1.Spec, error) {
	if !p.Anchor.Namespaced {
		c.Namespace = ""
	}
	if err := p.check(c); err != nil {
		return v1alpha1.Spec{}, err
	}
	spec := p.spec(c)
	spec.Sync = nil
	return spec, nil
}

// check refuses what no anchor can be called. Names go into rules and guards,
// where a "*" would reach other clusters' objects and users.
func (p Preset) check(c Cluster) error {
	if faults := validation.IsDNS1123Subdomain(c.Name); len(faults) > 0 {
		return fmt.Errorf("preset %s: cluster %q is not an object's name: %s", p.Name, c.Name, faults[0])
	}
	if faults := validation.IsDNS1123Label(c.Namespace); p.Anchor.Namespaced && len(faults) > 0 {
		return fmt.Errorf("preset %s: namespace %q is not a namespace's name: %s", p.Name, c.Namespace, faults[0])
	}
	return nil
}

func mergeTarget(own, base *v1alpha1.Target) *v1alpha1.Target {
	if own == nil || base == nil {
		return cmp.Or(own, base)
	}
	if own.KubeconfigSecretRef == nil && own.TokenSecretRef == nil {
		own.KubeconfigSecretRef, own.TokenSecretRef = base.KubeconfigSecretRef, base.TokenSecretRef
	}
	// A kubeconfig has an address of its own.
	if own.KubeconfigSecretRef == nil && own.Server == "" {
		own.ServerFromAnchor = cmp.Or(own.ServerFromAnchor, base.ServerFromAnchor)
	}
	return own
}

func mergeRemoval(own, base *v1alpha1.Removal) *v1alpha1.Removal {
	if own == nil || base == nil {
		return cmp.Or(own, base)
	}
	own.GracePeriod = cmp.Or(own.GracePeriod, base.GracePeriod)
	own.Approval = cmp.Or(own.Approval, base.Approval)
	own.UndoFor = cmp.Or(own.UndoFor, base.UndoFor)
	own.ExpireAfter = cmp.Or(own.ExpireAfter, base.ExpireAfter)
	own.StuckAfter = cmp.Or(own.StuckAfter, base.StuckAfter)
	own.AbandonAfter = cmp.Or(own.AbandonAfter, base.AbandonAfter)
	own.Protect = cmp.Or(own.Protect, base.Protect)
	own.DeleteVolumes = cmp.Or(own.DeleteVolumes, base.DeleteVolumes)
	own.DeleteCRDs = cmp.Or(own.DeleteCRDs, base.DeleteCRDs)
	own.GuardHint = cmp.Or(own.GuardHint, base.GuardHint)
	// An empty list is not left out: it turns the guard off.
	if own.Guard == nil {
		own.Guard = base.Guard
	}
	// Whoever asks to keep one more kind does not mean to give up the Machines.
	own.Leave = union(base.Leave, own.Leave)
	own.Unless = union(base.Unless, own.Unless)
	own.IgnoreInNamespace = union(base.IgnoreInNamespace, own.IgnoreInNamespace)
	own.WaitFor = union(base.WaitFor, own.WaitFor)
	return own
}

func union[T any](all, more []T) []T {
	for _, v := range more {
		if !slices.ContainsFunc(all, func(known T) bool { return reflect.DeepEqual(known, v) }) {
			all = append(all, v)
		}
	}
	return all
}

// ResolveOrOwn is Resolve for a caller that has to make do with a spec that a daemon would refuse.
func ResolveOrOwn(tc *v1alpha1.TrackedCluster) v1alpha1.Spec {
	spec, err := Resolve(tc)
	if err != nil {
		return tc.Spec
	}
	return spec
}

// optionalKinds are those that some preset names.
var optionalKinds = sync.OnceValue(func() (kinds []string) {
	for _, p := range All() {
		spec := p.spec(Cluster{})
		kinds = union(kinds, spec.Policy().Leave)
		for _, rule := range spec.Match {
			kinds = union(kinds, rule.Resources)
		}
	}
	return kinds
})

// OptionalKind tells whether a kind is spelt as a preset spells it. It is then no typo, and may be absent.
func OptionalKind(name string) bool { return slices.Contains(optionalKinds(), name) }
