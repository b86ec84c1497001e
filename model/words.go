package model

// Origin says how an object came to a cluster.
type Origin string

// The origins.
const (
	Created  Origin = "created"
	Adopted  Origin = "adopted"
	Derived  Origin = "derived"
	Unproven Origin = "unproven"
)

// Origins lists them all.
var Origins = []Origin{Created, Adopted, Derived, Unproven}

// State says whether an object still belongs to its cluster.
type State string

// The states.
const (
	Live     State = "live"
	Released State = "released"
	Gone     State = "gone"
)

// States lists them all.
var States = []State{Live, Released, Gone}

// Phase is a cluster's place in its life.
type Phase string

// The phases.
const (
	Pending    Phase = "Pending"
	Active     Phase = "Active"
	Scheduled  Phase = "Scheduled"
	Collecting Phase = "Collecting"
	Blocked    Phase = "Blocked"
	Removed    Phase = "Removed"
	Abandoned  Phase = "Abandoned"
)

// Phases lists them all, in order.
var Phases = []Phase{Pending, Active, Scheduled, Collecting, Blocked, Removed, Abandoned}

// Removing tells whether a removal is due and has not ended.
func (p Phase) Removing() bool { return p == Collecting || p == Blocked }

// Ended tells whether a removal is over.
func (p Phase) Ended() bool { return p == Removed || p == Abandoned }

// Action is what a plan would do with an object.
type Action string

// The actions.
const (
	Delete Action = "delete"
	Keep   Action = "keep"
	None   Action = "none"
)

// Outcome is what a removal did with an object.
type Outcome string

// The outcomes. OutcomePending appears only while a removal runs.
const (
	OutcomeDeleted Outcome = "deleted"
	OutcomeGone    Outcome = "gone"
	OutcomeKept    Outcome = "kept"
	OutcomeLeaked  Outcome = "leaked"
	OutcomePending Outcome = "pending"
)

// Reason says why an object stays.
type Reason string

// The reasons. Reasons explains each.
const (
	ReasonAdopted          Reason = "adopted"
	ReasonReleased         Reason = "released"
	ReasonKeepMarker       Reason = "keep-marker"
	ReasonClaimedElsewhere Reason = "claimed-elsewhere"
	ReasonSharedNamespace  Reason = "shared-namespace"
	ReasonInUse            Reason = "in-use"
	ReasonCRD              Reason = "crd"
	ReasonVolume           Reason = "volume"
	ReasonSystem           Reason = "system"
	ReasonUnproven         Reason = "unproven"
	ReasonTakesAlong       Reason = "takes-along"
	ReasonUnverified       Reason = "unverified"
	ReasonStuck            Reason = "stuck"
	ReasonDenied           Reason = "denied"
	ReasonUnreachable      Reason = "unreachable"
	ReasonLate             Reason = "late"
	ReasonUntracked        Reason = "untracked"
	ReasonAwaitingApproval Reason = "awaiting-approval"
)

// ReasonInfo documents a reason.
type ReasonInfo struct {
	Reason Reason
	// Leak is true if the object was not kept on purpose.
	Leak    bool
	Meaning string
}

// Reasons lists them all.
var Reasons = []ReasonInfo{
	{ReasonAdopted, false, "It existed before the system took it over."},
	{ReasonReleased, false, "It lost its marker, or an operator released it."},
	{ReasonKeepMarker, false, "It carries inventoryd's keep marker or another tool's."},
	{ReasonClaimedElsewhere, false, "Another deployer has taken it over, or another live cluster matches it too. It goes with the last of those clusters."},
	{ReasonSharedNamespace, false, "The namespace holds something kept or foreign."},
	{ReasonInUse, false, "Something that stays needs it. It goes once that ends."},
	{ReasonCRD, false, "CRDs stay. With deleteCRDs, only those with instances that stay."},
	{ReasonVolume, false, "Claims, volumes and snapshots stay unless deleteVolumes is set."},
	{ReasonSystem, false, "A built-in namespace, a Node, an anchor, part of inventoryd, or something that the spec leaves to its system."},
	{ReasonUnproven, true, "It carries the marker, but nothing shows that the system created it."},
	{ReasonTakesAlong, true, "Deleting it would delete something that has to stay, or prune another cluster."},
	{ReasonUnverified, true, "The identity may not list the content of this namespace or CRD, or the removal lost its access before it could see the object go or look at it again. Or a tenant of another shard matches it."},
	{ReasonStuck, true, "It should go and has not: a finalizer holds it, it keeps coming back, or it waits for another object."},
	{ReasonDenied, true, "The API server or a webhook refused to read or delete it."},
	{ReasonUnreachable, true, "Its API server, or the server of its kind, cannot be reached."},
	{ReasonLate, true, "It appeared after the removal."},
	{ReasonUntracked, true, "Its cluster is gone and no TrackedCluster covers it."},
	{ReasonAwaitingApproval, true, "Its cluster's removal is due, and waits for `inventoryd remove`."},
}

// Leak tells whether an object that stays for this reason has leaked.
func (r Reason) Leak() bool {
	for _, info := range Reasons {
		if info.Reason == r {
			return info.Leak
		}
	}
	return false
}
