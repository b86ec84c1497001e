package model

// EventType says what happened.
type EventType string

// The event types. EventTypes explains each.
const (
	EventCreated        EventType = "Created"
	EventAdopted        EventType = "Adopted"
	EventDerived        EventType = "Derived"
	EventFound          EventType = "Found"
	EventClaimed        EventType = "Claimed"
	EventSynced         EventType = "Synced"
	EventRelinked       EventType = "Relinked"
	EventReleased       EventType = "Released"
	EventRegained       EventType = "Regained"
	EventDetached       EventType = "Detached"
	EventUnmarked       EventType = "Unmarked"
	EventCreateIntended EventType = "CreateIntended"
	EventDeleteIntended EventType = "DeleteIntended"
	EventDeleteAccepted EventType = "DeleteAccepted"
	EventDeleteFailed   EventType = "DeleteFailed"
	EventDeleted        EventType = "Deleted"
	EventReappeared     EventType = "Reappeared"
	EventKept           EventType = "Kept"
	EventLeaked         EventType = "Leaked"
	EventInherited      EventType = "Inherited"
	EventPhaseChanged   EventType = "PhaseChanged"
	EventClusterChanged EventType = "ClusterChanged"
	EventDeleteRefused  EventType = "DeleteRefused"
)

// EventTypeInfo documents an event type.
type EventTypeInfo struct {
	Type    EventType
	Meaning string
}

// EventTypes lists them all.
var EventTypes = []EventTypeInfo{
	{EventCreated, "The system, the built-in syncer or a recording client created the object."},
	{EventAdopted, "An object that already existed was given the marker or a recorded owner."},
	{EventDerived, "A controller made the object from a recorded one."},
	{EventFound, "The object is tied to the cluster, but its origin is unproven."},
	{EventClaimed, "An operator declared the object the cluster's creation."},
	{EventSynced, "The system wrote to the object."},
	{EventRelinked, "The object is now tied to the cluster by another owner, or by its marker."},
	{EventReleased, "The object lost its tie to the cluster, or an operator released it."},
	{EventRegained, "The object's tie to the cluster came back in time, so it keeps its origin."},
	{EventDetached, "inventoryd is about to remove the object's ownerReference, so that it outlives a protected anchor."},
	{EventUnmarked, "inventoryd is about to take the system's marker off the object, so that the system lets go of it."},
	{EventCreateIntended, "The built-in syncer is about to create a copy."},
	{EventDeleteIntended, "inventoryd is about to delete the object."},
	{EventDeleteAccepted, "The API server accepted the DELETE, and the object is still terminating."},
	{EventDeleteFailed, "The DELETE was refused, or the object had changed."},
	{EventDeleted, "The object is gone, by whoever's hand. A reason is the one for which inventoryd would have kept it."},
	{EventReappeared, "A UID that was gone is back, as after a restore of etcd."},
	{EventKept, "A removal left the object in place on purpose."},
	{EventLeaked, "A removal left the object in place, and not on purpose."},
	{EventInherited, "The cluster is back, so what a removal decided on the object no longer holds."},
	{EventPhaseChanged, "The cluster entered a phase."},
	{EventClusterChanged, "The cluster's state changed within its phase."},
	{EventDeleteRefused, "Admission refused a DELETE of a protected anchor."},
}

// Event is one entry of the log. The store sets Seq, Time and Incarnation.
type Event struct {
	Seq         uint64    `cbor:"1,keyasint"`
	Time        Instant   `cbor:"2,keyasint"`
	Type        EventType `cbor:"3,keyasint"`
	Cluster     Key       `cbor:"4,keyasint"`
	Incarnation int       `cbor:"5,keyasint,omitempty"`
	// Object is empty on the events of the cluster itself.
	Object Ref `cbor:"6,keyasint,omitempty"`
	// Facts, where set, records the object or replaces what was known of it.
	Facts *Facts `cbor:"7,keyasint,omitempty"`
	// ClusterState, where set, replaces the cluster's state.
	ClusterState    *ClusterState `cbor:"8,keyasint,omitempty"`
	Reason          Reason        `cbor:"9,keyasint,omitempty"`
	Detail          string        `cbor:"10,keyasint,omitempty"`
	User            string        `cbor:"11,keyasint,omitempty"`
	ResourceVersion string        `cbor:"12,keyasint,omitempty"`
	Orphan          bool          `cbor:"13,keyasint,omitempty"`
	Revisit         bool          `cbor:"14,keyasint,omitempty"`
	// Written is set if the event shows a write by the system; see Record.Written.
	Written int64 `cbor:"15,keyasint,omitempty"`
	// Source is the UID of a copy's original.
	Source string `cbor:"16,keyasint,omitempty"`
	// Token ties a CreateIntended event to the copy that comes of it.
	Token string `cbor:"17,keyasint,omitempty"`
	// Last is Intent.Last.
	Last bool `cbor:"18,keyasint,omitempty"`
}

// EventFor returns the type of the event that records an object of that origin.
func EventFor(o Origin) EventType {
	switch o {
	case Created:
		return EventCreated
	case Adopted:
		return EventAdopted
	case Derived:
		return EventDerived
	}
	return EventFound
}
