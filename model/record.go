package model

// The numbers in the cbor tags of this package are the store's format. A field
// may be added under a new number; any other change needs a migration.

// Facts is what a sighting, a claim or a record call establishes about an object.
type Facts struct {
	Origin Origin `cbor:"1,keyasint,omitempty"`
	// Evidence says in a few words how the origin is known.
	Evidence string `cbor:"2,keyasint,omitempty"`
	// Resource is the kind's plural, without its group.
	Resource   string `cbor:"3,keyasint,omitempty"`
	Aggregated bool   `cbor:"4,keyasint,omitempty"`
	// Target is the identity of the API server that holds the object.
	Target string `cbor:"5,keyasint,omitempty"`
	// Created is the object's creationTimestamp, in Unix seconds.
	Created int64 `cbor:"6,keyasint,omitempty"`
	// Marked is true if the marker ties the object to the cluster, so that
	// losing the marker releases it. Otherwise Parent does, if there is one.
	Marked bool   `cbor:"7,keyasint,omitempty"`
	Parent string `cbor:"8,keyasint,omitempty"`
	// Born is true if a watch saw the object's creation.
	Born bool `cbor:"9,keyasint,omitempty"`
	// ByName is true if it is Parent's by its name, and has no ownerReference to lose.
	ByName bool `cbor:"10,keyasint,omitempty"`
	// Mention is what ties it to Parent, if a label or annotation does.
	Mention string `cbor:"11,keyasint,omitempty"`
	// Waived are the deployers' marks that it had when someone declared it the cluster's.
	Waived []string `cbor:"12,keyasint,omitempty"`
	// Provisional is true if the origin holds only unless the cluster turns out to be much younger.
	Provisional bool `cbor:"13,keyasint,omitempty"`
	// Orphaned is true on a released object that has lost its tie to Parent.
	Orphaned bool `cbor:"14,keyasint,omitempty"`
}

// Intent is a DELETE that inventoryd has decided on.
type Intent struct {
	// At is when the first attempt was decided.
	At              Instant `cbor:"1,keyasint,omitempty"`
	ResourceVersion string  `cbor:"2,keyasint,omitempty"`
	Orphan          bool    `cbor:"3,keyasint,omitempty"`
	Accepted        bool    `cbor:"4,keyasint,omitempty"`
	// Failure is why the last attempt failed, if it did.
	Failure string `cbor:"5,keyasint,omitempty"`
	// Last is true if the object goes in the step that ends the identity's own access.
	Last bool `cbor:"6,keyasint,omitempty"`
}

// Stay is why a removal left an object in place.
type Stay struct {
	Reason Reason `cbor:"1,keyasint,omitempty"`
	Detail string `cbor:"2,keyasint,omitempty"`
	// Revisit is true if the object goes once the reason ends.
	Revisit bool    `cbor:"3,keyasint,omitempty"`
	Since   Instant `cbor:"4,keyasint,omitempty"`
}

// Record is what one cluster's inventory knows of one object: the fold of the
// object's events.
type Record struct {
	Ref   `cbor:"1,keyasint"`
	Facts `cbor:"2,keyasint"`
	State State `cbor:"3,keyasint,omitempty"`
	// ReleasedBy is the operator who released it; empty if it lost its marker.
	ReleasedBy string `cbor:"4,keyasint,omitempty"`
	// Source is the UID of the original, for a copy of the built-in syncer.
	Source string `cbor:"5,keyasint,omitempty"`
	// Written is the system's latest write, in Unix seconds by the API server's clock.
	Written int64 `cbor:"6,keyasint,omitempty"`
	// First and Last are the sequence numbers of its first and last event.
	First     uint64  `cbor:"7,keyasint,omitempty"`
	Last      uint64  `cbor:"8,keyasint,omitempty"`
	FirstSeen Instant `cbor:"9,keyasint,omitempty"`
	Changed   Instant `cbor:"10,keyasint,omitempty"`
	// Since is the incarnation that recorded it, and Until the one in which it went.
	Since  int     `cbor:"11,keyasint,omitempty"`
	Until  int     `cbor:"12,keyasint,omitempty"`
	Intent *Intent `cbor:"13,keyasint,omitempty"`
	Stay   *Stay   `cbor:"14,keyasint,omitempty"`
	// Disowned is true if it is released, or was when it went.
	Disowned bool `cbor:"16,keyasint,omitempty"`
	// Detached is true once inventoryd has cut it loose from an anchor, which is no release.
	Detached bool `cbor:"17,keyasint,omitempty"`
	// Unmarking is true from when inventoryd sets out to take the marker off, which is no release, until that is seen.
	Unmarking bool `cbor:"45,keyasint,omitempty"`
	// WasToStay is set on an object that went by another's hand, to the reason for which inventoryd would have kept it.
	WasToStay Reason `cbor:"18,keyasint,omitempty"`
}

// In tells whether the object belonged to that incarnation at any time.
func (r *Record) In(incarnation int) bool {
	return r.Since <= incarnation && (r.State != Gone || r.Until >= incarnation)
}

// Orphans tells whether inventoryd has asked for the object's dependents to be orphaned.
func (r *Record) Orphans() bool { return r.Intent != nil && r.Intent.Orphan && r.Intent.Failure == "" }

// Leaked tells whether the object is an open leak.
func (r *Record) Leaked() bool { return r.State != Gone && r.Stay != nil && r.Stay.Reason.Leak() }

// AwaitsApproval tells whether the object stays only until its removal is approved.
func (r *Record) AwaitsApproval() bool {
	return r.Stay != nil && r.Stay.Reason == ReasonAwaitingApproval
}

// Outcome is the object's line in a receipt.
func (r *Record) Outcome() Outcome {
	switch {
	case r.State == Gone && r.Intent != nil && r.Intent.Failure == "":
		return OutcomeDeleted
	case r.State == Gone:
		return OutcomeGone
	case r.Stay == nil:
		return OutcomePending
	case r.Leaked():
		return OutcomeLeaked
	}
	return OutcomeKept
}

// Ours tells whether the record is of something that the system, or a controller for it, made and still has.
func (r *Record) Ours() bool { return !r.Disowned && (r.Origin == Created || r.Origin == Derived) }

// Kept tells whether a removal has left the object in place on purpose.
func (r *Record) Kept() bool { return r.State != Gone && r.Stay != nil && !r.Stay.Reason.Leak() }

// RecordedKind is as much of its kind as the record knows.
func (r *Record) RecordedKind() *Kind {
	return &Kind{GroupKind: r.GroupKind(), Resource: r.Resource, Namespaced: r.Namespace != "", Aggregated: r.Aggregated}
}
