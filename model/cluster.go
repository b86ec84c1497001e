package model

// ClusterState is a cluster's durable state. Only gc/phase changes it, and the
// status of its TrackedCluster mirrors it. Its slices, maps and pointers are
// replaced and never written through, so copies are cheap.
type ClusterState struct {
	Phase       Phase `cbor:"1,keyasint,omitempty"`
	Incarnation int   `cbor:"2,keyasint,omitempty"`
	// Cause and Message say why the cluster is in its phase.
	Cause   Cause  `cbor:"3,keyasint,omitempty"`
	Message string `cbor:"4,keyasint,omitempty"`

	Tracking  Tracking  `cbor:"26,keyasint,omitempty"`
	Anchoring Anchoring `cbor:"27,keyasint,omitempty"`
	Marks     Marks     `cbor:"28,keyasint,omitempty"`
	Access    Access    `cbor:"29,keyasint,omitempty"`
	Inventory Inventory `cbor:"30,keyasint,omitempty"`
	Approval  Approval  `cbor:"35,keyasint,omitempty"`
	// Request is set if someone asked for the removal.
	Request *Request `cbor:"17,keyasint,omitempty"`

	// Resource is the UID of the TrackedCluster.
	Resource string `cbor:"5,keyasint,omitempty"`
	// LastSpec is the spec in force, as JSON, to tidy up by after the TrackedCluster has gone.
	LastSpec string `cbor:"23,keyasint,omitempty"`
	// Policy names the RemovalPolicy that applies. PolicyFixed is true once the anchors have gone, and no other can take its place.
	Policy      string `cbor:"37,keyasint,omitempty"`
	PolicyFixed bool   `cbor:"38,keyasint,omitempty"`
	// Selectors holds, by its text, whether each policy's selector matched the first anchor's namespace, for when that has gone.
	Selectors map[string]bool `cbor:"39,keyasint,omitempty"`
	// Releases counts the operators' release calls.
	Releases int64 `cbor:"20,keyasint,omitempty"`

	// Anchor is the UID that names this incarnation. AnchorUIDs adds those of
	// the other named anchors and of earlier incarnations, for ownedByAnchor.
	Anchor     string   `cbor:"7,keyasint,omitempty"`
	AnchorUIDs []string `cbor:"8,keyasint,omitempty"`
	// MarkedAnchors holds the UIDs of those that may still carry stale marks.
	MarkedAnchors []string `cbor:"31,keyasint,omitempty"`
	AnchorNotes   `cbor:"32,keyasint,omitzero"`
	// Created is when the first anchor of the first incarnation was, in Unix seconds, if that is known.
	Created int64 `cbor:"33,keyasint,omitempty"`
	// Target is the identity pinned for this incarnation.
	Target string `cbor:"11,keyasint,omitempty"`
	// LastPin outlasts the incarnation, to tell whether the next is of another member.
	LastPin Pin `cbor:"45,keyasint,omitzero"`

	ScheduledAt Instant `cbor:"13,keyasint,omitempty"`
	RemoveAt    Instant `cbor:"14,keyasint,omitempty"`
	// StartedAt is when the removal became due, and EndedAt when it ended.
	StartedAt Instant `cbor:"15,keyasint,omitempty"`
	EndedAt   Instant `cbor:"16,keyasint,omitempty"`
	// Vacated is the earliest time at which the last anchor may have gone, or
	// when an operator has since confirmed the removal.
	Vacated Instant `cbor:"25,keyasint,omitempty"`
	// EndingSince is from when an object that goes may have gone because the cluster did.
	EndingSince Instant `cbor:"34,keyasint,omitempty"`
	// LostAt is when it last lost its anchors in a way that counts towards a mass removal.
	LostAt Instant `cbor:"36,keyasint,omitempty"`
}

// UnderWay tells whether a removal is scheduled or due.
func (s *ClusterState) UnderWay() bool { return s.Phase == Scheduled || s.Phase.Removing() }

// HeldByBrake tells whether a removal waits, or will once it is due, as one of too many.
func (s *ClusterState) HeldByBrake() bool { return s.Approval == Braked && s.UnderWay() }

// AnchorNotes is what the anchors showed that has to be known after they have gone.
type AnchorNotes struct {
	// CRDs holds the UID of each anchor's CRD by its name. Another UID shows that the CRD was uninstalled meanwhile.
	CRDs map[string]string `cbor:"1,keyasint,omitempty"`
	// Moving has an entry for each of the spec's anchors, true if it was last seen with a move marker.
	Moving []bool `cbor:"2,keyasint,omitempty"`
	// Server is the target's address as the anchor gave it.
	Server string `cbor:"3,keyasint,omitempty"`
	// Uninstalling is true if Helm's last word on the release was an uninstall.
	Uninstalling bool `cbor:"4,keyasint,omitempty"`
	// Hooks are those that the release's records have listed.
	Hooks []Hook `cbor:"5,keyasint,omitempty"`
	// FirstDeployed is when they say that it was, in Unix seconds.
	FirstDeployed int64  `cbor:"6,keyasint,omitempty"`
	Member        Member `cbor:"45,keyasint,omitzero"`
}

// Member is what an anchor says of the cluster that it stands for. Either part may be empty.
type Member struct {
	ID      string `cbor:"1,keyasint,omitempty"`
	Address string `cbor:"2,keyasint,omitempty"`
}

// Pin is a target's identity, and what the anchor said when that was found.
type Pin struct {
	Target string `cbor:"1,keyasint,omitempty"`
	Member Member `cbor:"2,keyasint,omitzero"`
}

// Hook is an object that Helm creates for a release, and does not mark as the release's.
type Hook struct {
	Ref `cbor:"1,keyasint"`
	// Events is the value of its annotation helm.sh/hook.
	Events string `cbor:"2,keyasint,omitempty"`
}

// Tracking says whether the cluster has a TrackedCluster that is this daemon's to handle.
type Tracking uint8

// The values are stored.
const (
	Tracked Tracking = iota
	Untracked
	// HandedOff means that another shard has taken it over. What this store holds of it is history.
	HandedOff
)

// Anchoring says what the absence of the anchors means.
type Anchoring uint8

// The values are stored.
const (
	// Unseen anchors mean nothing by their absence.
	Unseen Anchoring = iota
	// Seen anchors were alive under this TrackedCluster.
	Seen
	// Missed anchors were found gone, with no record of how, and the cluster may have moved.
	Missed
)

// Marks says how things stand with inventoryd's label and finalizer on protected anchors.
type Marks uint8

// The values are stored.
const (
	// AsRequested means the label while there is a Request, and else nothing.
	AsRequested Marks = iota
	// DeletingAnchors lets inventoryd delete them. Its finalizer holds the first.
	DeletingAnchors
	// StaleMarks are to be taken off.
	StaleMarks
)

// Access says whether the cluster's identity can still reach the target.
type Access uint8

// The values are stored.
const (
	Granted Access = iota
	// Revoked means that the removal has deleted its own access.
	Revoked
	// Withdrawn means that the target refuses a credential that the system gave, and that goes with the anchors.
	Withdrawn
)

// Inventory says whether the store knows all that operators have decided.
type Inventory uint8

// The values are stored.
const (
	Whole Inventory = iota
	// LacksReleases makes a removal wait for an operator's word.
	LacksReleases
)

// Approval says whether an operator has to give, or has given, the word for a removal.
type Approval uint8

// The values are stored.
const (
	// Unasked leaves it to the spec.
	Unasked Approval = iota
	// Approved means that someone has run `inventoryd remove`.
	Approved
	// Withheld means that it was scheduled, or had ended, while the daemon only observed.
	Withheld
	// Braked means that the cluster lost its anchors along with many others.
	Braked
	// Unobserved means that the daemon only observed, and could not see when the anchors went.
	Unobserved
)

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
	// EndingSince is the state's.
	EndingSince Instant `cbor:"6,keyasint,omitempty"`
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
	// StaySeq is the sequence number of the last event that touched a leak or a keep.
	StaySeq uint64 `cbor:"9,keyasint,omitempty"`
}

// Remaining counts the objects that are not known to be gone.
func (c *Cluster) Remaining() int {
	n := c.Released
	for _, count := range c.Objects {
		n += count
	}
	return n
}
