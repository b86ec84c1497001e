package model

import (
	"slices"
	"strings"
)

// Cause says why a cluster is in its phase. The texts are stored, and the API shows them.
type Cause string

// Why a cluster is Pending.
const (
	CauseNoAnchorSeen     Cause = "NoAnchorSeen"
	CauseCRDUninstalled   Cause = "AnchorCRDUninstalled"
	CauseAnchorMoved      Cause = "AnchorMoved"
	CauseReleaseForgotten Cause = "ReleaseForgotten"
	CauseServerRestored   Cause = "ServerRestored"
	CauseStoreChanged     Cause = "StoreChanged"
	CauseUntracked        Cause = "Untracked"
	CauseHandedOff        Cause = "HandedOff"
)

// Why it is in one of the phases in which all is as it should be.
const (
	CauseAnchored    Cause = "Anchored"
	CauseAnchorsGone Cause = "AnchorsGone"
	CauseRequested   Cause = "Requested"
	CauseApproved    Cause = "Approved"
	// CauseAwaitingApproval is that of a removal that is due, and stays Scheduled.
	CauseAwaitingApproval Cause = "AwaitingApproval"
	CauseCollecting       Cause = "Collecting"
	CauseRemoved          Cause = "Removed"
	CauseAbandoned        Cause = "Abandoned"
)

// Why a removal deletes nothing at all.
const (
	CauseHold        Cause = "hold"
	CauseUnconfirmed Cause = "unconfirmed"
	CauseMassRemoval Cause = "mass-removal"
	CausePolicy      Cause = "policy-unresolved"
	CauseInvalidSpec Cause = "invalid-spec"
	CauseAnchors     Cause = "anchors"
)

// Why a removal that has begun cannot end.
const (
	CauseStuck             = Cause(ReasonStuck)
	CauseDenied            = Cause(ReasonDenied)
	CauseUnreachable       = Cause(ReasonUnreachable)
	CauseStillInUse  Cause = "still-in-use"
	CauseCannotSave  Cause = "cannot-save"
)

// Gates are the causes for which a removal that is due deletes no recorded object.
var Gates = []Cause{CauseHold, CauseUnconfirmed, CauseMassRemoval, CausePolicy, CauseInvalidSpec, CauseAnchors}

// Gates tells whether it is one of them.
func (c Cause) Gates() bool { return slices.Contains(Gates, c) }

// ConditionReason turns still-in-use into StillInUse, as a condition's reason has to be.
func (c Cause) ConditionReason() (reason string) {
	for word := range strings.SplitSeq(string(c), "-") {
		if word != "" {
			reason += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return reason
}
