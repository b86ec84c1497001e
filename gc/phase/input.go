// Package phase decides whether a cluster has gone, and what happens next. Step
// is the only function that changes a cluster's state, and step.go holds every
// transition. It uses no network, disk or clock.
package phase

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Observation is what is known of a cluster at one moment. Every zero value
// means "not known", and leads to no delete.
type Observation struct {
	Orders Orders
	// Resource is the UID of the TrackedCluster.
	Resource string
	Spec     Spec
	Policy   Policy
	// Recheck says how the effect of that name went.
	Recheck Attempt
	// Hold describes the holds, and InvalidSafeguard a safeguard that can match nothing.
	Hold, InvalidSafeguard string
	// Awaited says what of removal.waitFor is still there or cannot be read. It comes with Recheck.
	Awaited string
	// Rejoined names an object which suggests that the member now serves another cluster.
	Rejoined string

	// ObserveOnly is true if the daemon may delete nothing at all.
	ObserveOnly bool
	// MassLoss is the state's LostAt, if that was part of a mass removal.
	MassLoss model.Instant

	// Status is set until a TrackedCluster's status has been held against the store once.
	Status *Status
	// FromBackup is true in the first observation after the store was restored.
	FromBackup bool
	// ServerRestored is true if inventoryd's own API server has gone back in time.
	ServerRestored bool

	Anchors Anchors
	// Marking, Unmarking and Deleting say how the last effects on the anchors went.
	Marking, Unmarking, Deleting Attempt
	Target                       Target
	Run                          Run

	// Remaining and Leaks count the inventory's objects. LastWrite is the system's.
	Remaining, Leaks int
	LastWrite        model.Instant
	// Attended is true if a finished removal has left an object that needs the TrackedCluster: it is to be looked at again, or an operator released it.
	Attended bool
}

// Orders says what the TrackedCluster asks for.
type Orders int

// With unknown orders, only the end of a run is taken note of.
const (
	OrdersUnknown Orders = iota
	OrdersGiven
	// OrdersRefused is for a spec that is invalid, or names a credential that it was not granted.
	OrdersRefused
	OrdersDeleted
	// OrdersReassigned is for a TrackedCluster of another shard or installation.
	OrdersReassigned
)

// Spec is what matters here of the spec in force.
type Spec struct {
	// JSON is the whole of it, if it is valid.
	JSON string
	// HasAnchors is false for a cluster that lives until someone removes it.
	HasAnchors bool
	// FirstIsNamed is false if labels choose the first anchor, so that no UID names the incarnation.
	FirstIsNamed bool
	// NeedsAnchorUIDs is true if a rule has ownedByAnchor.
	NeedsAnchorUIDs bool
	Protect, Guard  bool
	// Manual is true if a removal waits for an operator's approval.
	Manual bool
	// Remote is true if the target has a credential of its own, and OwnIdentity if the cluster uses inventoryd's.
	Remote, OwnIdentity bool
	// CanMove is true of a system whose clusters can leave this API server alive.
	CanMove bool
	// OwnTeardown is true of a system whose anchor's finalizers take the cluster down.
	OwnTeardown bool

	GracePeriod, StuckAfter time.Duration
	// AbandonAfter and ExpireAfter are nil for never.
	AbandonAfter, ExpireAfter *time.Duration
}

// Policy is the RemovalPolicy that is part of the spec in force.
type Policy struct {
	// Name is empty if none applies, or Doubt says why that is not known.
	Name, Doubt string
	// Lasting is true of a doubt that nothing may ever end. The settings that were last in force then stay so.
	Lasting bool
	// Selectors is the state's.
	Selectors map[string]bool
}

// Holds tells whether the doubt keeps a removal from deleting. An operator's approval ends one that lasts.
func (p Policy) Holds(s *model.ClusterState) bool {
	return p.Doubt != "" && (!p.Lasting || (s.Approval != model.Approved && !s.Phase.Ended()))
}

// Attempt is how an effect went.
type Attempt struct {
	Outcome Outcome
	Error   string
}

// Outcome is that of a read or a write.
type Outcome int

// The outcomes.
const (
	NotTried Outcome = iota
	Succeeded
	// Failed may pass by itself, and FailsStill has not.
	Failed
	FailsStill
)

// Status is what a TrackedCluster's status says, where the store is not the one that wrote it.
type Status struct {
	// OtherStore is false if the store is an older copy of that one.
	OtherStore  bool
	Incarnation int
	Releases    int64
	Target      string
	AnchorUIDs  []string
	// AnchorsHadGone is true if it shows a removal that the anchors' going began.
	AnchorsHadGone bool
}

// Anchors is a live read of them.
type Anchors struct {
	Attempt
	// Denied is true if the read was refused.
	Denied bool
	// Objects are those that exist, in the order of the spec.
	Objects []Anchor
	// Departure says how they went, if none is alive. Detail may say more.
	Departure Departure
	Detail    string
	Notes     model.AnchorNotes
	// SeenByThisProcess is true once one has been seen alive since the daemon started.
	SeenByThisProcess bool
}

// Anchor is one object.
type Anchor struct {
	model.Ref
	Created int64
	// First is true if the spec's first anchor chooses it, and Named if a name does.
	First, Named bool
	Terminating  bool
	// Moving is true if it carries a keep or move marker.
	Moving bool
	// Labelled and Held are true if it has inventoryd's label and its finalizer.
	Labelled, Held bool
	// Finalizing is true if anything but inventoryd's finalizer keeps a terminating one.
	Finalizing bool
}

// Departure is the way in which the last anchor went.
type Departure int

// The departures.
const (
	// Unwitnessed means that the anchors were found gone, and nothing could be replayed.
	Unwitnessed Departure = iota
	// Deleted means that a watch, live or replayed, saw it, or that an anchor is terminating.
	Deleted
	// Moved means that one left with a keep or move marker.
	Moved
	// KindGone means that an anchor's CRD is terminating or missing, or was installed anew.
	KindGone
	// Forgotten means that a Helm release's records went with no uninstall, while their namespace lives.
	Forgotten
)

// Target is the state of the connection to it.
type Target struct {
	Link Link
	// ID is its identity, once that is known.
	ID string
	// Cause and Error say why it is unreachable.
	Cause model.Cause
	Error string
	// Credential says how an unreachable target's stands.
	Credential Credential
}

// Credential is what an attempt has shown of one.
type Credential int

// The findings.
const (
	// CredentialInDoubt is also for one that is missing, or was refused only just now.
	CredentialInDoubt Credential = iota
	// CredentialOffered means that its Secret is there, and that it may yet work or be mended.
	CredentialOffered
	// CredentialWithdrawn means that it goes with the anchors, and that the target has refused it for a while.
	CredentialWithdrawn
)

// Link says how far the connection has come.
type Link int

// The steps.
const (
	Unconnected Link = iota
	// Identified waits for its ID to be pinned.
	Identified
	// Connected means that the cluster is being recorded on its pinned target.
	Connected
	Unreachable
)

// Run is the state of the collector.
type Run struct {
	Progress Progress
	// Cause and Message say why it stopped.
	Cause   model.Cause
	Message string
	// Left counts the objects that a finished run has left.
	Left int
	// Revoked is true if it deleted its own access.
	Revoked bool
}

// Progress says how far a run has come.
type Progress int

// The steps.
const (
	Idle Progress = iota
	Running
	// Advancing is Running, for a retry that has deleted something.
	Advancing
	// Finished means that a pass over fresh state found nothing left to delete.
	Finished
	// Stopped means that something keeps it from finishing, and CutOff that it lost the target.
	Stopped
	CutOff
)

// Command is what someone asks for. The zero value asks for nothing.
type Command struct {
	Verb Verb
	User string
	// Now and StripFinalizers vary Remove.
	Now, StripFinalizers bool
	// Anchor is the object of RefusedDelete.
	Anchor model.Ref
}

// Verb is a sort of command.
type Verb int

// The verbs.
const (
	NoCommand Verb = iota
	Remove
	Cancel
	Abandon
	// RefusedDelete tells that admission has refused a DELETE of a protected anchor.
	RefusedDelete
	// Claim and Release go with an operator's word on some objects.
	Claim
	Release
)
