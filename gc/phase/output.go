package phase

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// Result is the next state, and what to do about it.
type Result struct {
	State model.ClusterState
	// Transitions are the phases entered on the way, to be recorded with the state.
	Transitions []Transition
	Effects     []Effect
	// WakeAt is when to step again even if nothing changes, or 0.
	WakeAt model.Instant
	// Refusal is set if the command was not carried out.
	Refusal *Refusal
}

// Transition is the entry into a phase, or a request within one.
type Transition struct {
	From model.Phase
	// To is the state just after it.
	To model.ClusterState
	// User caused it, if anyone did.
	User   string
	Detail string
}

// Refusal says why a command was not carried out.
type Refusal struct {
	// Passing is true if it may work later with nothing changed.
	Passing bool
	Message string
}

// Has tells whether the result asks for an effect.
func (r Result) Has(e Effect) bool { return slices.Contains(r.Effects, e) }

// Reviews tells whether the result asks for any sort of review.
func (r Result) Reviews() bool {
	return r.Has(Review) || r.Has(ReviewInDoubt) || r.Has(ReviewUnapproved)
}

// Effect is something for the caller to do. Those that last, such as Collect, go on only while each step asks for them.
type Effect string

// These are recorded in the transaction that commits the state.
const (
	// RecordRun says why each object that the run has left stays.
	RecordRun Effect = "RecordRun"
	// LeakDenied and LeakUnreachable mark what would go as leaks, with no look at the target.
	LeakDenied      Effect = "LeakDenied"
	LeakUnreachable Effect = "LeakUnreachable"
	// LeakUnverified marks what was not seen to go before the system took the credential back.
	LeakUnverified Effect = "LeakUnverified"
	// LeakAbandoned marks all that a removal leaves by giving up.
	LeakAbandoned Effect = "LeakAbandoned"
	// LeakUntracked marks what a cluster has left that has no TrackedCluster, and
	// LeakUnswept what its finished removal kept only for a while.
	LeakUntracked Effect = "LeakUntracked"
	LeakUnswept   Effect = "LeakUnswept"
	// LeakUnapproved marks what a removal would delete once it is approved, and InheritUnapproved takes that back.
	LeakUnapproved    Effect = "LeakUnapproved"
	InheritUnapproved Effect = "InheritUnapproved"
	// Inherit takes back what a removal decided. InheritUntracked does so only for
	// untracked leaks, and InheritOnTarget for all but the leaks on other targets.
	Inherit          Effect = "Inherit"
	InheritUntracked Effect = "InheritUntracked"
	InheritOnTarget  Effect = "InheritOnTarget"
)

// These add to the observation, and another step follows at once.
const (
	// Connect takes the link to the target one step further.
	Connect Effect = "Connect"
	// Recheck reads the TrackedCluster, and what removal.waitFor names, live.
	Recheck Effect = "Recheck"
	// Mark puts inventoryd's label on the live anchors.
	Mark Effect = "Mark"
)

// These follow once the state has settled.
const (
	// Disconnect ends the recording.
	Disconnect Effect = "Disconnect"
	// Unmark takes inventoryd's label and finalizer off the anchors.
	Unmark Effect = "Unmark"
	// Review reports what has appeared since the removal ended. With ReviewInDoubt
	// and ReviewUnapproved, what could go is a leak.
	Review           Effect = "Review"
	ReviewInDoubt    Effect = "ReviewInDoubt"
	ReviewUnapproved Effect = "ReviewUnapproved"
	// Expire deletes the TrackedCluster.
	Expire Effect = "Expire"
	// Retry asks for another step soon, the later the longer the trouble lasts.
	Retry Effect = "Retry"
)

// These delete.
const (
	// DeleteAnchors deletes the protected anchors.
	DeleteAnchors Effect = "DeleteAnchors"
	// Collect keeps a run of the collector going, or retries one.
	Collect Effect = "Collect"
	// Sweep deletes, after the removal, what was kept for a reason that has ended.
	Sweep Effect = "Sweep"
)
