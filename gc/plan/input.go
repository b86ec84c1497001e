// Package plan judges objects. It uses no network, disk or clock.
package plan

import (
	"inventoryd.dev/inventoryd/model"
)

// Input is a cluster's inventory, the live state that bears on it, and its policy.
type Input struct {
	Objects []Object
	// Ancestors holds, by UID, the gone records from which Objects descend.
	Ancestors map[string]*model.Record
	// Users are the live objects, recorded or not, that need others by name.
	Users []User
	Policy
}

// Policy is what the operator chose.
type Policy struct {
	DeleteVolumes, DeleteCRDs bool
	// Leave names the kinds that only the system may delete.
	Leave []string
	// Veto, if set, says why everything stays.
	Veto *Keep
}

// Object is a record and what is known of it live. With neither Live nor Absent
// set, it is unknown, and unknown never deletes.
type Object struct {
	*model.Record
	Live   *model.Meta
	Absent bool
	// Fault says why it is unknown.
	Fault Keep

	// Untied says how Live has lost its tie to the cluster, if it has.
	Untied string
	// KeepMarker is the key of a keep marker that counts.
	KeepMarker string
	// Rival is someone else who claims it.
	Rival Rival
	// Anchor is true for one of the cluster's anchors, Own for a part of
	// inventoryd, and Access for what grants the identity in use.
	Anchor, Own, Access bool
	// Hold, if set, keeps an object that would otherwise go.
	Hold *Keep

	// Dependents are the live objects that have an ownerReference to it.
	Dependents []*model.Meta
	// Owners are its owners that are live.
	Owners []*model.Meta
	// Content is what a namespace holds, or a CRD's instances.
	Content Content
}

// Content is what would go with a namespace or CRD.
type Content struct {
	Complete bool
	// Fault says why it is not complete.
	Fault   Keep
	Objects []*model.Meta
	// Ownerless holds the UIDs of those whose owners are all gone. Kubernetes is about to delete them.
	Ownerless map[string]bool
}

// User is an object and those that it names.
type User struct {
	*model.Meta
	Needs []model.Ref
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
	// Wave and Orphan are set if Action is delete.
	Wave   Wave
	Orphan bool
}
