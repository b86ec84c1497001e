// Package plan judges objects. It uses no network, disk or clock.
package plan

import (
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// Input is a cluster's inventory, the live state that bears on it, and its policy.
type Input struct {
	Objects []Object
	// Ancestors holds, by UID, the gone records from which Objects descend.
	Ancestors map[string]*model.Record
	// Graph is the one around Objects and Anchors.
	Graph *graph.Graph
	// Anchors are the cluster's that are on the target. They have gone by the time that anything else is deleted.
	Anchors []*model.Meta
	// FirstAnchorWaits is true if the first of them is the one that inventoryd's finalizer holds.
	FirstAnchorWaits bool
	// Unreadable are the kinds that fail to list, for another cause than a lack of rights.
	Unreadable []UnreadableKind
	Policy
}

// UnreadableKind may hide edges.
type UnreadableKind struct {
	*model.Kind
	// Namespace is empty if it fails everywhere.
	Namespace string
	Fault     Keep
}

// Policy is what the operator chose.
type Policy struct {
	DeleteVolumes, DeleteCRDs bool
	// DeleteAnchors is true if it is inventoryd that deletes them, as under protect.
	DeleteAnchors bool
	// Guarded is true if the cluster has a guard.
	Guarded bool
	// IgnoreNeeds lets an object go that something needs, as when it is about to be replaced.
	IgnoreNeeds bool
	// Leave holds the kinds that only the system may delete, and Safeguarded those that any safeguard names.
	Leave       []model.KindName
	Safeguarded []*model.Kind
	// IgnoreInNamespace adds to what keeps no namespace.
	IgnoreInNamespace []NamedKind
	// Veto, if set, says why everything stays.
	Veto *Keep
}

// NamedKind stands for the objects of a kind that have a name, or a prefix if that ends in "*".
type NamedKind struct {
	Kind model.KindName
	Name string
}

// Object is a record and what is known of it live. With neither Live nor Absent
// set, it is unknown, and unknown never deletes.
type Object struct {
	*model.Record
	Live   *model.Meta
	Absent bool
	// Fault says why it is unknown, and LastSeen is what a watch showed of it before that.
	Fault    Keep
	LastSeen *model.Meta
	// Untied says how Live has lost its tie to the cluster, if it has.
	Untied string
	// KeepMarker is the key of a keep marker that counts.
	KeepMarker string
	OtherOwner OtherOwner
	TakeOvers  []TakeOver
	// Anchor is true for one of the cluster's anchors, Own for a part of
	// inventoryd, and Access for what grants the identity in use.
	Anchor, Own, Access bool
	// Unrecorded is true for an anchor, or what it owns, that the inventory does not have.
	Unrecorded bool
	// Excluded, if set, keeps an object that would otherwise go.
	Excluded *Keep
	Content  Content
}

// Content says how well it is known what a namespace holds, or what instances a CRD has.
type Content struct {
	Complete bool
	// Fault says why it is not complete.
	Fault Keep
	// Unwatched are objects that no watch, and so no graph, can show.
	Unwatched []*model.Meta
}

// Term says for how long an object stays.
type Term int

// The terms, from the longest to the shortest.
const (
	// ForGood is the end of the matter.
	ForGood Term = iota
	// ForNow lets the removal end, and the object goes once the reason does.
	ForNow
	// Blocking keeps the removal from ending.
	Blocking
)

// Keep is a reason to stay, with its cause in words.
type Keep struct {
	Reason model.Reason
	Detail string
	Term   Term
}

// Verdict is the decision on one object.
type Verdict struct {
	*Object
	Action model.Action
	// Keep is set if Action is keep.
	Keep
	// KeptFor is the object for whose sake it stays, if there is one.
	KeptFor *model.Ref
	// GoesWith is the anchor along with which Kubernetes will delete a keep all the same.
	GoesWith *model.Meta
	// Guard says why the guard refuses the system's own DELETE, if it does.
	Guard Guard
	// Wave and Orphan are set if Action is delete.
	Wave   Wave
	Orphan bool
	// Graph is the one that it was judged on.
	Graph *graph.Graph
	// Cut are the ownerReferences to remove before an anchor's DELETE, and
	// TakesAlong the unrecorded objects that Kubernetes deletes after it.
	Cut        []graph.Edge
	TakesAlong []*model.Meta
}
