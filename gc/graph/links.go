package graph

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// Sort says what an edge from A to B means.
type Sort int

// The sorts.
const (
	// Takes means that deleting A deletes B.
	Takes Sort = iota + 1
	// Needs means that A does not work without B.
	Needs
	// Makes means that B was made from A, and has no ownerReference to say so.
	Makes
)

// Link is one way in which objects are joined.
type Link struct {
	Sort Sort
	// Verb fits between the names of the two objects.
	Verb string
	// from chooses the objects at which the link may start, and to finds where it ends.
	from func(*model.Meta) bool
	to   func(Known, *model.Meta) []*model.Meta
	// back finds the starts from an end. Only links of the sort Makes have it.
	back func(*Index, *model.Meta) []Source
}

// The links that other packages tell apart.
var (
	// Owner is the only one that can be cut, by deleting the owner with Orphan.
	Owner = &Link{Sort: Takes, Verb: "owns", from: anything, to: dependents}
	// Content and Instance are taken by a DELETE that is sent only once they have gone.
	Content  = &Link{Sort: Takes, Verb: "holds", from: is(model.Namespace), to: content}
	Instance = &Link{Sort: Takes, Verb: "has the instance", from: is(model.CRD), to: instances}
	// Release ends at Helm's records. It is found from that end, by partsOf.
	Release = &Link{Sort: Needs, Verb: "is part of the release in"}
	// Prune ends at what carries the deployer's mark.
	Prune = &Link{Sort: Takes, Verb: "would prune", from: prunes, to: cascading(pruned)}
)

// The table of every edge that inventoryd knows.
var (
	takes = []*Link{
		Owner, Content, Instance, Prune,
		{Sort: Takes, Verb: "would take along", from: is(model.ServiceAccount), to: cascading(mentioning)},
		{Sort: Takes, Verb: "would have Kubernetes delete", from: is(model.PersistentVolumeClaim), to: cascading(reclaimedVolumes)},
		{Sort: Takes, Verb: "would have Kubernetes delete", from: is(model.Service), to: cascading(othersEndpoints)},
		{Sort: Takes, Verb: "has a finalizer whose operator may delete", from: isOperated, to: cascading(volumesBelow)},
	}
	needs = []*Link{
		{Sort: Needs, Verb: "names", from: isUser, to: named},
		{Sort: Needs, Verb: "is a token of", from: is(model.Secret), to: accountOfToken},
		{Sort: Needs, Verb: "aggregates", from: is(model.ClusterRole), to: aggregated},
		{Sort: Needs, Verb: "is served by", from: is(callers...), to: backends},
		{Sort: Needs, Verb: "takes its parameters from", from: is(policyBindings...), to: parameters},
	}
	makes = []*Link{
		{Sort: Makes, Verb: "has the Endpoints", from: is(model.Service), to: endpointsOf, back: serviceOf},
		{Sort: Makes, Verb: "made the claim", from: is(model.StatefulSet), to: claimsOf, back: statefulSetOf},
		// A claim's volume, a Certificate's Secret, and what a deployer created.
		{Sort: Makes, Verb: "is the source of", from: mayBeMentioned, to: mentioning, back: mentioned},
	}
)

func anything(*model.Meta) bool { return true }

func is(kinds ...model.GroupKind) func(*model.Meta) bool {
	return func(m *model.Meta) bool { return slices.Contains(kinds, m.Kind.GroupKind) }
}

func isUser(m *model.Meta) bool { return References[m.Kind.GroupKind] != nil }

// MayLink tells whether an object of some kind could have an edge to or from m.
// namespace is where that object would be, or "" for anywhere.
func MayLink(kind *model.Kind, namespace string, m *model.Meta) bool {
	near := namespace == "" || m.Namespace == "" || m.Namespace == namespace
	// Any object may have an owner, in its own namespace or in none.
	if near && (kind.Namespaced || m.Namespace == "") {
		return true
	}
	return prunes(m) || MayNeed(kind.GroupKind, m.Kind.GroupKind) ||
		(kind.GroupKind == model.PersistentVolume && (m.Is(model.PersistentVolumeClaim) || isOperated(m)))
}
