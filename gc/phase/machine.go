package phase

import (
	"cmp"
	"fmt"
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// machine is one call of Step. This file holds its bookkeeping and its questions, and changes no phase.
type machine struct {
	Result
	// s is the state within Result.
	s   *model.ClusterState
	o   Observation
	now model.Instant
}

func (m *machine) do(e Effect) {
	if !m.Has(e) {
		m.Effects = append(m.Effects, e)
	}
}

func (m *machine) wakeAt(t model.Instant) {
	if m.WakeAt == 0 || t < m.WakeAt {
		m.WakeAt = t
	}
}

func (m *machine) refuse(format string, args ...any) {
	m.Refusal = &Refusal{Message: fmt.Sprintf(format, args...)}
}

// enter sets the phase, and why. user is whoever caused it, if anyone did.
func (m *machine) enter(phase model.Phase, cause model.Cause, message, user string) {
	from := m.s.Phase
	m.s.Phase, m.s.Cause, m.s.Message = phase, cause, message
	if from != phase {
		m.Transitions = append(m.Transitions, Transition{From: from, To: *m.s, User: user, Detail: message})
	}
}

func (a Anchors) known() bool { return a.Outcome == Succeeded }

func (a Anchors) where(test func(Anchor) bool) []Anchor {
	return slices.DeleteFunc(slices.Clone(a.Objects), func(o Anchor) bool { return !test(o) })
}

func (a Anchors) live() []Anchor { return a.where(func(o Anchor) bool { return !o.Terminating }) }

func uidsOf(anchors []Anchor) (uids []string) {
	for _, a := range anchors {
		uids = append(uids, a.UID)
	}
	return uids
}

// vacant tells whether it is known that no anchor is alive, as is always so for a cluster that has none.
func (m *machine) vacant() bool {
	return m.o.Orders == OrdersGiven && (!m.o.Spec.HasAnchors || (m.o.Anchors.known() && len(m.o.Anchors.live()) == 0))
}

// readable tells whether the orders are good and the anchors, if there are any, were read.
func (m *machine) readable() bool {
	return m.o.Orders == OrdersGiven && (!m.o.Spec.HasAnchors || m.o.Anchors.known())
}

// requestStands tells whether a removal goes on although anchors are alive:
// they are protected, and are the ones that it was asked for.
func (m *machine) requestStands() bool {
	request, live := m.s.Request, m.o.Anchors.live()
	if request == nil || m.s.Phase.Ended() {
		return false
	}
	begun := m.s.Marks == model.DeletingAnchors && len(live) < len(request.Anchors)
	return (begun || m.o.Spec.Protect) && !slices.ContainsFunc(live, func(a Anchor) bool {
		return !slices.Contains(request.Anchors, a.UID) || a.Moving || (slices.Contains(request.Labelled, a.UID) && !a.Labelled)
	})
}

// isNewIncarnation tells whether live anchors are another life of the cluster than the one on record.
func (m *machine) isNewIncarnation() bool {
	s := m.s
	if first := m.firstAnchor(); first != nil && s.Anchor != "" {
		return first.UID != s.Anchor
	}
	// With no UID to go by: a removal had begun, or a set of anchors had run empty.
	returned := s.StartedAt != 0 || (!m.o.Spec.FirstIsNamed && s.ScheduledAt != 0)
	calledOff := s.Request != nil && s.Marks != model.DeletingAnchors && !s.Phase.Ended()
	return returned && !calledOff
}

// firstAnchor returns the live one that names the incarnation, or nil.
func (m *machine) firstAnchor() *Anchor {
	for _, a := range m.o.Anchors.live() {
		if a.First && a.Named {
			return &a
		}
	}
	return nil
}

// rememberedAnchors bounds ClusterState.AnchorUIDs.
const rememberedAnchors = 64

func remembered(known []string, uids ...string) []string {
	for _, uid := range uids {
		if !slices.Contains(known, uid) {
			known = append(slices.Clone(known[max(0, len(known)+1-rememberedAnchors):]), uid)
		}
	}
	return known
}

// noteAnchors keeps what a read has shown, and what is needed after the anchors have gone.
func (m *machine) noteAnchors() {
	s, anchors := m.s, m.o.Anchors
	s.AnchorNotes = anchors.Notes
	switch {
	case len(anchors.live()) > 0:
		s.Vacated = 0
	case s.Vacated != 0 || s.Anchoring == model.Unseen:
	case anchors.SeenByThisProcess:
		s.Vacated = m.now
	default: // they went while no daemon ran
		s.Vacated = max(1, m.o.LastWrite)
	}
}

// noteIdentity keeps what tells this cluster's objects from others'.
func (m *machine) noteIdentity() {
	s := m.s
	if first := m.firstAnchor(); first != nil {
		s.Anchor, s.Created = first.UID, cmp.Or(s.Created, first.Created)
	}
	s.Created = cmp.Or(s.Created, s.FirstDeployed)
	if m.o.Spec.NeedsAnchorUIDs {
		s.AnchorUIDs = remembered(s.AnchorUIDs, uidsOf(m.o.Anchors.where(func(a Anchor) bool { return a.Named }))...)
	}
}

// notePolicy follows the choice of a policy until the anchors have gone.
func (m *machine) notePolicy() {
	s := m.s
	switch {
	case s.Phase == model.Active || s.Phase == model.Pending:
		s.PolicyFixed = false
	case s.PolicyFixed:
		return
	}
	if m.o.Orders == OrdersGiven && m.o.Spec.JSON != "" && m.o.Policy.Doubt == "" {
		s.Policy, s.Selectors = m.o.Policy.Name, m.o.Policy.Selectors
		s.PolicyFixed = s.Phase.Removing() || s.Phase.Ended() || (s.Phase == model.Scheduled && s.Vacated != 0)
	}
}

// retireMarks has inventoryd's marks taken off the anchors, if it may have put any on.
func (m *machine) retireMarks() {
	s := m.s
	// The marks may be from a store that was lost, or from an earlier TrackedCluster.
	forgotten := m.o.Anchors.where(func(a Anchor) bool { return s.Phase == model.Pending && m.o.Spec.Protect && (a.Labelled || a.Held) })
	requested := s.Request != nil && m.o.Spec.HasAnchors
	if !requested && s.Marks != model.DeletingAnchors && len(forgotten) == 0 {
		return
	}
	s.Marks, s.MarkedAnchors = model.StaleMarks, remembered(s.MarkedAnchors, uidsOf(forgotten)...)
	if s.Request != nil {
		s.MarkedAnchors = remembered(s.MarkedAnchors, s.Request.Anchors...)
	}
}

// gate is what keeps a removal from deleting anything at all.
type gate struct {
	cause   model.Cause
	message string
}

// ReleasesLost says what to do about a store that lacks releases.
const ReleasesLost = "the store may lack releases that operators made: check the plan, release again what must stay, and run `inventoryd remove` once the removal is Blocked"

const mayHaveMoved = "the anchors were found gone, with no record of how they went, and this system's clusters can move elsewhere alive. " +
	"If the cluster has moved, delete this TrackedCluster; if it has gone, run `inventoryd remove`"

func (m *machine) closedGate() (gate, bool) {
	switch o := m.o; {
	case o.Hold != "":
		return gate{model.CauseHold, o.Hold}, true
	case m.s.Approval == model.Braked:
		return gate{model.CauseMassRemoval, BrakeEngaged}, true
	case m.s.Inventory == model.LacksReleases:
		return gate{model.CauseUnconfirmed, ReleasesLost}, true
	case m.s.Anchoring == model.Missed:
		return gate{model.CauseUnconfirmed, mayHaveMoved}, true
	case o.Rejoined != "":
		return gate{model.CauseUnconfirmed, o.Rejoined}, true
	case o.Policy.Holds(m.s):
		return gate{model.CausePolicy, o.Policy.Doubt}, true
	case o.InvalidSafeguard != "":
		return gate{model.CauseInvalidSpec, o.InvalidSafeguard}, true
	}
	return gate{}, false
}

// unapproved tells whether a removal may not begin, or go on, without an operator's word.
func (m *machine) unapproved() bool {
	return m.o.ObserveOnly || m.s.Approval == model.Withheld || m.s.Approval == model.Unobserved || (m.o.Spec.Manual && m.s.Approval != model.Approved)
}

func (m *machine) approvalMessage() string {
	switch {
	case m.o.ObserveOnly:
		return "the removal is due, and inventoryd only observes: once --observe-only is off, `inventoryd remove` approves it"
	case m.s.Approval == model.Withheld || m.s.Approval == model.Unobserved:
		return "the removal became due while inventoryd only observed: check the plan, and approve it with `inventoryd remove`"
	}
	return "the removal is due, and removal.approval is Manual: check the plan, and approve it with `inventoryd remove`"
}

// dueTooEarly tells whether a removal became due while its policy was not known, and has turned out to have a longer grace period.
func (m *machine) dueTooEarly() bool {
	s := m.s
	hurried := s.Request != nil && s.Request.Now
	return !s.PolicyFixed && m.o.Policy.Name != "" && !hurried && m.now < s.ScheduledAt.Add(m.o.Spec.GracePeriod)
}

// lingeringAnchor returns a terminating anchor that the collection has to wait for, or nil.
func (m *machine) lingeringAnchor() *Anchor {
	anchors := m.o.Anchors.Objects
	for _, a := range slices.Backward(anchors) {
		// A namespace cannot go before the first anchor, if that is in it.
		holdsFirst := a.GroupKind() == model.Namespace && anchors[0].First && anchors[0].Namespace == a.Name
		beingDeleted := m.s.Marks == model.DeletingAnchors && !a.First && !a.Held && !holdsFirst
		if beingDeleted || (m.o.Spec.OwnTeardown && a.Finalizing) {
			return &a
		}
	}
	return nil
}

// rechecked asks for a live read of the orders, and tells whether one has been made.
func (m *machine) rechecked() bool {
	switch m.o.Recheck.Outcome {
	case NotTried:
		m.do(Recheck)
	case Failed, FailsStill:
		m.do(Retry)
	}
	return m.o.Recheck.Outcome == Succeeded
}

// noteCredential keeps a refusal on record, since nothing is left to ask with once the credential's copy is erased.
func (m *machine) noteCredential() {
	switch target := m.o.Target; {
	case target.Credential == CredentialWithdrawn:
		m.s.Access = model.Withdrawn
	case target.Credential == CredentialOffered || target.Link == Identified || target.Link == Connected:
		m.s.Access = model.Granted
	}
}

// connected moves the link on, and tells whether it is known if the target can be used.
func (m *machine) connected() bool {
	m.noteCredential()
	switch target := m.o.Target; target.Link {
	case Identified:
		m.s.Target = target.ID
		if m.s.Member != (model.Member{}) {
			m.s.LastPin = model.Pin{Target: target.ID, Member: m.s.Member}
		}
		if m.s.Phase == model.Active && m.s.Incarnation > 1 {
			m.do(InheritOnTarget) // what leaked here in an earlier life is the cluster's again
		}
		fallthrough
	case Unconnected:
		m.do(Connect)
		return false
	case Unreachable:
		// A target that went with its cluster is not worth retrying.
		if m.s.Phase.Ended() && (m.o.Remaining == 0 || m.s.Access == model.Withdrawn) {
			m.do(Disconnect)
		} else {
			m.do(Retry)
		}
	}
	return true
}
