package model

// ClusterState is a cluster's durable state. The status of its TrackedCluster only
// mirrors it.
type ClusterState struct {
	Phase       Phase `cbor:"1,keyasint,omitempty"`
	Incarnation int   `cbor:"2,keyasint,omitempty"`
	// Reason and Message say why the cluster is in its phase.
	Reason  string `cbor:"3,keyasint,omitempty"`
	Message string `cbor:"4,keyasint,omitempty"`
	// Resource is the UID of the TrackedCluster.
	Resource string `cbor:"5,keyasint,omitempty"`
	// Seen is true once this TrackedCluster has seen one of its anchors alive.
	// Only then does their absence mean a removal.
	Seen bool `cbor:"6,keyasint,omitempty"`
	// Anchor is the UID that names this incarnation. Anchors adds those of
	// the other named anchors and of earlier incarnations, for ownedByAnchor.
	Anchor  string   `cbor:"7,keyasint,omitempty"`
	Anchors []string `cbor:"8,keyasint,omitempty"`
	// AnchorCRDs holds the UID of each anchor's CRD by its name. Another UID
	// shows that the CRD was uninstalled meanwhile.
	AnchorCRDs map[string]string `cbor:"9,keyasint,omitempty"`
	// Moving has an entry for each of the spec's anchors, true if it was last
	// seen with a move marker.
	Moving []bool `cbor:"10,keyasint,omitempty"`
	// Target is the identity pinned for this incarnation.
	Target string `cbor:"11,keyasint,omitempty"`
	// Server is the target's address as the anchor gave it.
	Server string `cbor:"12,keyasint,omitempty"`

	ScheduledAt Instant `cbor:"13,keyasint,omitempty"`
	RemoveAt    Instant `cbor:"14,keyasint,omitempty"`
	// StartedAt is when the removal became due, and EndedAt when it ended.
	StartedAt Instant `cbor:"15,keyasint,omitempty"`
	EndedAt   Instant `cbor:"16,keyasint,omitempty"`
	// Request is set if someone asked for the removal.
	Request *Request `cbor:"17,keyasint,omitempty"`
	// Offboarding is true once inventoryd may delete the protected anchors.
	Offboarding bool `cbor:"18,keyasint,omitempty"`
	// Revoked is true once the removal has deleted its own access.
	Revoked bool `cbor:"19,keyasint,omitempty"`

	// Releases counts the operators' release calls. Unconfirmed is true if the
	// store lacks some of them, so that a removal needs an operator's word.
	Releases    int64 `cbor:"20,keyasint,omitempty"`
	Unconfirmed bool  `cbor:"21,keyasint,omitempty"`
	// Untracked is true while the cluster has no TrackedCluster.
	Untracked bool `cbor:"22,keyasint,omitempty"`
	// LastSpec is the part of the spec, as JSON, that is needed to tidy up
	// after the TrackedCluster has gone.
	LastSpec string `cbor:"23,keyasint,omitempty"`
	// HandedOff is true, with Untracked, once another shard has taken the cluster
	// over. What this store holds of it is history from then on.
	HandedOff bool `cbor:"24,keyasint,omitempty"`
	// Vacated is the earliest time at which the last anchor may have gone, or
	// when an operator has since confirmed the removal.
	Vacated Instant `cbor:"25,keyasint,omitempty"`
}

// Request is an operator's, or a refused DELETE's, call for a removal.
type Request struct {
	User string `cbor:"1,keyasint,omitempty"`
	// Now skips the grace period.
	Now             bool `cbor:"2,keyasint,omitempty"`
	StripFinalizers bool `cbor:"3,keyasint,omitempty"`
	// Anchors holds the UIDs of the protected anchors that were alive. Any other one ends the request.
	Anchors []string `cbor:"4,keyasint,omitempty"`
	// Labelled holds those of them that have been marked for removal.
	Labelled []string `cbor:"5,keyasint,omitempty"`
	// Cause says in words how it was asked for.
	Cause string `cbor:"6,keyasint,omitempty"`
}

// Removal is one incarnation's receipt.
type Removal struct {
	Incarnation int     `cbor:"1,keyasint,omitempty"`
	StartedAt   Instant `cbor:"2,keyasint,omitempty"`
	EndedAt     Instant `cbor:"3,keyasint,omitempty"`
	// Phase is the last phase that the removal had.
	Phase Phase `cbor:"4,keyasint,omitempty"`
	// Closed is the sequence number at which the cluster came back, if it did.
	// Later events are not part of the receipt.
	Closed uint64 `cbor:"5,keyasint,omitempty"`
}

// Cluster is the fold of a cluster's events.
type Cluster struct {
	Key          `cbor:"1,keyasint"`
	ClusterState `cbor:"2,keyasint"`
	// StateSeq is the sequence number of the event that set ClusterState.
	StateSeq uint64 `cbor:"3,keyasint,omitempty"`
	// Objects counts the live objects by origin.
	Objects  map[Origin]int `cbor:"4,keyasint,omitempty"`
	Released int            `cbor:"5,keyasint,omitempty"`
	Leaks    int            `cbor:"6,keyasint,omitempty"`
	Removals []Removal      `cbor:"7,keyasint,omitempty"`
	// LastWrite is when a write by the system was last recorded.
	LastWrite Instant `cbor:"8,keyasint,omitempty"`
	// LeakSeq is the sequence number of the last event that touched a leak.
	LeakSeq uint64 `cbor:"9,keyasint,omitempty"`
}

// Remaining counts the objects that are not known to be gone.
func (c *Cluster) Remaining() int {
	n := c.Released
	for _, count := range c.Objects {
		n += count
	}
	return n
}
