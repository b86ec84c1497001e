// Package preset says what known systems look like from outside, as data. It
// uses no network, disk or clock.
//
// A system is one file that declares a Preset, its test, and an entry in All.
package preset

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// Preset describes one system.
type Preset struct {
	Name string
	// Summary is one line.
	Summary string
	// Member is true if the objects live in the member cluster, and not on the
	// API server that holds the anchors.
	Member bool
	// Anchor is the kind by which the system's clusters are discovered.
	Anchor AnchorKind

	// spec returns new values on each call, so that callers may keep them. Its
	// Sync only says where the source is; it does not turn the syncer on.
	spec func(Cluster) v1alpha1.Spec
	// identify is nil if every object of the anchor's kind is a cluster of that name.
	identify func(Object) (name string, ok bool)
	// attribution is nil if the system's markers name no cluster.
	attribution func(Object) (Attribution, bool)
	// vouch is nil if an anchor keeps alive only the cluster of its own name.
	vouch func(Object) []voucher
	// hints are the kinds that a census reads if it may, and can do without.
	hints []model.GroupKind
	// selectors hold, for some of all these kinds, a label selector that every object that vouches has.
	selectors map[model.GroupKind]string
	// elsewhere says, if an object shows it, that the system's anchors are not on this API server.
	elsewhere func(Object) string
	// doubt says how a cluster can be alive without an anchor here. It is empty if none can.
	doubt string
	// namesakeDoubt says how a cluster's objects can be those of a living namesake in another namespace.
	namesakeDoubt string
	// scanRules is nil if a scan goes by the spec's rules.
	scanRules func(Attribution) []v1alpha1.Rule
	// release is nil unless Helm installs the cluster along with its anchors.
	release func(Cluster) Release
}

// AnchorKind says what to watch to find a system's clusters.
type AnchorKind struct {
	model.GroupKind
	Resource string
	// Version is the usual one. Any served version will do.
	Version    string
	Namespaced bool
	// Selector is a label selector that narrows the watch. Identify has the last word.
	Selector string
	// NeedsSpec is true if Identify reads Object.Spec.
	NeedsSpec bool
	// Heirs are the groups whose objects the system deletes along with an anchor,
	// and with them any credential that they own.
	Heirs []string
	// CanMove is true if a cluster can leave this API server alive, and OwnTeardown if the anchor's finalizers take it down.
	CanMove, OwnTeardown bool
	// NoWebhooks is true if the kind's own server calls no admission webhook, so that protect cannot work.
	NoWebhooks bool
	// MemberID and MemberAddress are the paths of the fields that say which member an anchor stands for.
	MemberID, MemberAddress string
	// LetGo is nil unless the anchor's deletion waits for a DELETE that the guard refuses.
	LetGo *LetGo
}

// LetGo says how to make a system give up deleting an object in a member.
type LetGo struct {
	// Label is the one without which the system leaves an object alone.
	Label string
	// Record is the resource, beside the anchors, in which the system keeps its record of an object.
	// Two of the object's annotations name that.
	Record                              schema.GroupVersionResource
	NamespaceAnnotation, NameAnnotation string
	// Preserves is the path of the record's flag by which the system spares the object, and takes its marker off itself.
	Preserves []string
}

// AnchorKindOf says what is known of a spec's first anchor, whether or not a preset gave it. Of an unknown kind, that is nothing.
func AnchorKindOf(anchors []v1alpha1.Anchor) AnchorKind {
	for _, p := range All() {
		if len(anchors) > 0 && p.Anchor.is(anchors[0]) {
			return p.Anchor
		}
	}
	return AnchorKind{}
}

// TraitsOf says what is known of the system that a spec's anchors belong to, whether or not a preset gave them.
func TraitsOf(anchors []v1alpha1.Anchor) (canMove, ownTeardown bool) {
	for _, p := range All() {
		if slices.ContainsFunc(anchors, p.Anchor.is) {
			canMove, ownTeardown = canMove || p.Anchor.CanMove, ownTeardown || p.Anchor.OwnTeardown
		}
	}
	// A release moves when its records are handed to another tool.
	return canMove || IsHelmRelease(anchors), ownTeardown
}

func (k AnchorKind) is(a v1alpha1.Anchor) bool {
	return model.KindInGroup(a.Kind, a.GroupKind().Group).Fits(&model.Kind{GroupKind: k.GroupKind, Resource: k.Resource})
}

// LeavesWith tells whether a known system deletes a credential's owner along with that anchor.
func LeavesWith(anchor v1alpha1.Anchor, owner metav1.OwnerReference) bool {
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return slices.ContainsFunc(All(), func(p Preset) bool {
		return p.Anchor.is(anchor) && slices.Contains(p.Anchor.Heirs, group)
	})
}

// named returns the anchor of a cluster that is one object of this kind.
func (k AnchorKind) named(c Cluster) v1alpha1.Anchor {
	return v1alpha1.Anchor{
		APIVersion: schema.GroupVersion{Group: k.Group, Version: k.Version}.String(),
		Kind:       k.Kind, Namespace: c.Namespace, Name: c.Name,
	}
}

// Cluster names a cluster as its system knows it. Namespace is empty if the
// anchor is cluster-scoped.
type Cluster struct{ Namespace, Name string }

func (c Cluster) String() string {
	if c.Namespace == "" {
		return c.Name
	}
	return c.Namespace + "/" + c.Name
}

// Object is what a preset reads of an object. It changes and keeps none of it.
type Object struct {
	model.GroupKind
	Namespace, Name     string
	Labels, Annotations map[string]string
	Owners              []metav1.OwnerReference
	Writers             []metav1.ManagedFieldsEntry
	// Spec is needed only by Identify, and only under AnchorKind.NeedsSpec.
	Spec map[string]any
}

// ObjectOf returns the metadata of an object of that kind.
func ObjectOf(kind model.GroupKind, o metav1.Object) Object {
	return Object{
		GroupKind: kind, Namespace: o.GetNamespace(), Name: o.GetName(),
		Labels: o.GetLabels(), Annotations: o.GetAnnotations(), Owners: o.GetOwnerReferences(), Writers: o.GetManagedFields(),
	}
}

// written is the time of the object's latest write, in Unix seconds.
func (o Object) written() (latest int64) {
	for _, w := range o.Writers {
		if w.Time != nil {
			latest = max(latest, w.Time.Unix())
		}
	}
	return latest
}

// All returns the presets, in the order in which they are shown.
func All() []Preset {
	return []Preset{vcluster, k3k, rancher, karmada, greenhouse, clusterAPI, turtles, helm}
}

// Get returns the preset of that name.
func Get(name string) (Preset, error) {
	var known []string
	for _, p := range All() {
		if p.Name == name {
			return p, nil
		}
		known = append(known, p.Name)
	}
	return Preset{}, fmt.Errorf("unknown preset %q: use one of %s", name, strings.Join(known, ", "))
}

// Identify tells whether an object is the anchor of one of the system's
// clusters, and of which. It is strict, because a yes starts tracking; to learn
// whether a cluster may still live, use a Census.
func (p Preset) Identify(o Object) (Cluster, bool) {
	if o.GroupKind != p.Anchor.GroupKind || isCopy(o) {
		return Cluster{}, false
	}
	c, ok := Cluster{Namespace: o.Namespace, Name: o.Name}, true
	if p.identify != nil {
		c.Name, ok = p.identify(o)
	}
	if !ok || p.check(c) != nil {
		return Cluster{}, false
	}
	return c, true
}

// The kinds that several systems' rules name.
const (
	clusterRoles        = "clusterroles.rbac.authorization.k8s.io"
	clusterRoleBindings = "clusterrolebindings.rbac.authorization.k8s.io"
)

// byName returns a rule for a system that puts no marker on some objects. The
// namespace is empty where the kinds or the names are limit enough.
func byName(managers []string, namespace string, resources []string, names ...string) v1alpha1.Rule {
	rule := v1alpha1.Rule{Managers: slices.Clone(managers), Resources: resources, Names: names}
	if namespace != "" {
		rule.Namespaces = []string{namespace}
	}
	return rule
}

// isCopy tells whether a syncer made the object from a tenant's, who then
// chose its other labels and annotations.
func isCopy(o Object) bool {
	_, byVcluster := o.Labels[vclusterMarker]
	_, byK3k := o.Labels[k3kMarker]
	_, byInventoryd := o.Labels[v1alpha1.CopyLabel]
	return byVcluster || byK3k || byInventoryd
}
