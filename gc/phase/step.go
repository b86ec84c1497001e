package phase

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
)

//go:generate go test -run TestEveryReachableState -write-diagram

// Step returns a cluster's next state. The caller commits that, carries out the
// effects, and steps again until the state stands still.
func Step(state model.ClusterState, seen Observation, command Command, now model.Instant) Result {
	m := &machine{Result: Result{State: state}, o: seen, now: now}
	m.s = &m.State
	m.takeRun()
	if seen.Orders == OrdersUnknown {
		return m.Result
	}
	m.checkRestoredStore()
	if seen.Unmarking.Outcome == Succeeded && m.s.Marks == model.StaleMarks {
		m.s.Marks, m.s.MarkedAnchors = model.AsRequested, nil
	}
	if seen.Orders == OrdersDeleted || seen.Orders == OrdersReassigned {
		m.untrack()
		m.obey(command)
	} else {
		m.track()
		m.followAnchors()
		m.holdBack()
		m.obey(command)
		m.proceed()
		m.notePolicy()
		m.expire()
	}
	if m.s.Phase.Ended() && m.s.Marks == model.DeletingAnchors {
		m.retireMarks()
	}
	if m.s.Marks == model.StaleMarks {
		m.do(Unmark)
	}
	return m.Result
}

// NeverTracked is the state of a cluster that is known only by what it has left. No step changes it.
func NeverTracked(message string) model.ClusterState {
	return model.ClusterState{Phase: model.Pending, Incarnation: 1, Tracking: model.Untracked, Cause: model.CauseUntracked, Message: message}
}

// takeRun: Collecting ⇄ Blocked → Removed.
func (m *machine) takeRun() {
	run := m.o.Run
	if m.s.Phase.Ended() && run.Revoked {
		m.s.Access = model.Revoked
	}
	if !m.s.Phase.Removing() {
		return
	}
	switch run.Progress {
	case Advancing:
		m.resume()
	case Stopped:
		m.do(RecordRun)
		m.block(run.Cause, run.Message)
	case CutOff:
		m.blockOnTarget(run.Cause, run.Message)
	case Finished:
		message := "everything that it created is gone"
		if run.Left > 0 {
			message = fmt.Sprintf("the removal is done; the receipt says why it left %d of the recorded objects", run.Left)
		}
		if run.Revoked {
			m.s.Access = model.Revoked
		}
		m.do(RecordRun)
		m.end(model.Removed, model.CauseRemoved, message, "")
	}
}

// checkRestoredStore: only a status shows what was released since a backup, and that went with its TrackedCluster.
func (m *machine) checkRestoredStore() {
	s := m.s
	if m.o.FromBackup && s.Resource != "" && s.Resource != m.o.Resource && s.Tracking != model.HandedOff && m.o.Remaining > 0 {
		s.Inventory = model.LacksReleases
	}
}

// track: any phase → Pending, if the TrackedCluster is new, or the store or the API server is not the one it was.
func (m *machine) track() {
	s, status := m.s, m.o.Status
	if s.Resource != m.o.Resource || s.Tracking != model.Tracked {
		if m.o.Remaining == 0 {
			s.Target, s.Created = "", 0 // nothing rests on them
		}
		s.Resource, s.Incarnation, s.Tracking, s.Access = m.o.Resource, max(1, s.Incarnation), model.Tracked, model.Granted
		s.AnchorNotes = model.AnchorNotes{Hooks: s.Hooks}
		m.do(InheritUntracked)
		m.wait(model.CauseNoAnchorSeen, "no anchor has been seen yet")
	}
	s.LastSpec = cmp.Or(m.o.Spec.JSON, s.LastSpec)

	if status != nil {
		if status.Incarnation > s.Incarnation {
			s.Incarnation, s.Anchor, s.StartedAt, s.EndedAt = status.Incarnation, "", 0, 0
		}
		if status.Releases > s.Releases {
			s.Inventory, s.Releases = model.LacksReleases, status.Releases
		}
		s.Target, s.AnchorUIDs = cmp.Or(status.Target, s.Target), remembered(s.AnchorUIDs, status.AnchorUIDs...)
		s.Request, s.ScheduledAt = nil, 0
		// Only a removal that the anchors had already begun may go on: any other change may have been a move.
		if status.OtherStore || !status.AnchorsHadGone || s.Phase != model.Active {
			m.wait(model.CauseStoreChanged, "no anchor has been seen since the store changed; the store is not the one that last served this cluster, "+ifGone)
		}
	}
	if m.o.ServerRestored && s.Phase != model.Pending && !s.Phase.Ended() && len(m.o.Anchors.live()) == 0 {
		m.standDown(model.CauseServerRestored, "the API server has gone back in time, as after a restore of etcd, and may just not know the anchors, "+ifGone)
	}
}

const ifGone = "so if the cluster has gone, check the plan and run `inventoryd remove`"

// followAnchors: any phase → Active, Active → Scheduled, and back to Pending for what is not a removal.
func (m *machine) followAnchors() {
	s, anchors := m.s, m.o.Anchors
	if !m.readable() {
		return // unknown is not absent
	}
	if !m.o.Spec.HasAnchors {
		if s.Phase == model.Pending {
			m.activate("it has no anchors, and lives until `inventoryd remove`", "")
		}
		return
	}
	// Anchors that inventoryd did not delete, and that nobody saw go, may have moved.
	missed := s.Vacated == 0 && s.Marks != model.DeletingAnchors && anchors.Departure == Unwitnessed && m.o.Spec.CanMove
	m.noteAnchors()
	if s.Phase == model.Pending && s.Marks == model.AsRequested && m.o.Spec.Protect && slices.ContainsFunc(anchors.Objects, func(a Anchor) bool { return a.Terminating && a.Held }) {
		s.Marks = model.DeletingAnchors // a store that was lost had got this far, and the finalizer is still inventoryd's to take off
	}
	switch live := anchors.live(); {
	case len(live) > 0 && m.requestStands():
	case len(live) > 0 && s.Request != nil:
		m.activate("the removal was called off: an anchor is new, has lost its label or is no longer protected", "")
	case len(live) > 0:
		m.activate(live[0].String()+" is alive", "")
	case s.Anchoring == model.Unseen || s.Phase == model.Pending || s.Phase.Ended():
	case anchors.Departure == KindGone:
		m.standDown(model.CauseCRDUninstalled, anchors.Detail+": that is an uninstall, not a removal")
	case anchors.Departure == Moved && s.Marks != model.DeletingAnchors:
		m.standDown(model.CauseAnchorMoved, "an anchor left with a keep or move marker: that is a move, not a removal")
	case s.Phase != model.Active && missed:
		s.Anchoring = model.Missed
	case s.Phase != model.Active:
	case anchors.Departure == Forgotten:
		m.standDown(model.CauseReleaseForgotten, "the release's records were deleted with no uninstall: that is a hand-over or a repair, "+ifGone)
	case anchors.Departure == Unwitnessed && m.o.Spec.CanMove:
		s.Anchoring = model.Missed
		m.schedule(model.CauseAnchorsGone, mayHaveMoved, "")
		m.countLoss()
	default:
		m.schedule(model.CauseAnchorsGone, "every anchor is gone or terminating", "")
		m.countLoss()
	}
}

// holdBack makes a removal wait for an operator if it is one of very many, or the daemon only observes.
func (m *machine) holdBack() {
	s := m.s
	oneOfMany := m.o.MassLoss != 0 && m.o.MassLoss == s.ScheduledAt
	if s.UnderWay() && oneOfMany && s.Approval != model.Approved {
		s.Approval = model.Braked
	}
	if !m.o.ObserveOnly {
		return
	}
	switch {
	case s.Approval == model.Braked || s.Approval == model.Unobserved:
	case m.o.Orders == OrdersRefused:
		s.Approval = model.Unobserved
	case s.UnderWay() || s.Phase == model.Removed:
		s.Approval = model.Withheld
	}
	if (s.UnderWay() && s.Request != nil) || s.Marks == model.DeletingAnchors {
		m.retireMarks()
		s.Request = nil
	}
}

// obey carries out a command, or refuses it.
func (m *machine) obey(c Command) {
	s, live := m.s, m.o.Anchors.live()
	switch {
	case c.Verb == NoCommand:
	case s.Tracking == model.HandedOff:
		m.refuse("it now belongs to another shard")
	case c.Verb == Claim:
	case c.Verb == Release:
		s.Releases++
	case c.Verb == RefusedDelete:
		if s.Phase == model.Active && m.readable() && m.o.Spec.Protect && slices.Contains(uidsOf(live), c.Anchor.UID) {
			m.request(c, "a DELETE of "+c.Anchor.String()+" by "+c.User+" was refused")
			m.countLoss()
		}
	case c.Verb == Remove && m.o.ObserveOnly:
		m.refuse("inventoryd only observes: start it without --observe-only (the chart's observeOnly), and run this again")
	case c.Verb == Abandon && !s.Phase.Removing():
		m.refuse("it is %s: only a removal that is Collecting or Blocked can be abandoned", s.Phase)
	case c.Verb == Abandon && len(live) > 0:
		m.refuse("its anchors are alive: cancel the removal instead")
	case c.Verb == Abandon:
		m.abandon(c.User+" abandoned the removal", c.User)
	case c.Verb == Cancel && !s.UnderWay():
		m.refuse("it is %s: there is no removal to cancel", s.Phase)
	case m.o.Orders == OrdersDeleted:
		m.refuse("it has no TrackedCluster: create it again first")
	case m.o.Orders == OrdersRefused && c.Verb == Remove:
		m.refuse("it is not ready: %s", m.o.Anchors.Error)
	case !m.readable():
		m.refuse("its anchors cannot be read: %s", m.o.Anchors.Error)
		m.Refusal.Passing = true
	case c.Verb == Cancel:
		m.cancel(c.User)
	default:
		m.remove(c)
	}
}

// cancel: Scheduled, Collecting or Blocked → Active, or → Pending if no anchor was ever seen.
func (m *machine) cancel(user string) {
	live, message := m.o.Anchors.live(), user+" cancelled the removal"
	switch {
	case !m.o.Spec.HasAnchors || (len(live) > 0 && len(live) == len(m.o.Anchors.Objects)):
		m.activate(message, user)
	case m.s.Anchoring == model.Unseen:
		m.s.ScheduledAt = 0
		m.wait(model.CauseNoAnchorSeen, message)
	default:
		m.refuse("its anchors are gone, so its removal cannot be cancelled: to hold it, annotate the TrackedCluster with hold.inventoryd.dev/NAME")
	}
}

// remove is an operator's word that the cluster is to go, or has gone.
func (m *machine) remove(c Command) {
	s, live := m.s, m.o.Anchors.live()
	if len(live) > 0 && !m.o.Spec.Protect {
		m.refuse("the anchor %s is alive: delete it, and the removal follows", live[0].Ref)
		return
	}
	if i := slices.IndexFunc(live, func(a Anchor) bool { return a.Moving }); i >= 0 {
		m.refuse("the anchor %s carries a keep or move marker: take that off first", live[i].Ref)
		return
	}
	// It settles only a doubt that has been shown.
	shown := s.Phase == model.Blocked && s.Cause == model.CauseUnconfirmed
	approving := s.Cause == model.CauseAwaitingApproval || s.Approval == model.Braked
	s.Approval = model.Approved
	switch {
	case approving:
	case shown && s.Inventory == model.LacksReleases:
		s.Inventory = model.Whole
	case s.Anchoring == model.Missed:
		s.Anchoring = model.Seen
	case len(live) == 0 && m.o.Spec.HasAnchors && (shown || s.Vacated == 0):
		s.Vacated, m.o.Rejoined = m.now, ""
	}
	m.request(c, c.User+" asked for the removal")
}

// request: Pending, Active, Removed or Abandoned → Scheduled. A removal that is under way only takes on the options.
func (m *machine) request(c Command, cause string) {
	s := m.s
	request := &model.Request{User: c.User, Now: c.Now, StripFinalizers: c.StripFinalizers, Cause: cause, Anchors: uidsOf(m.o.Anchors.live())}
	if !s.UnderWay() {
		s.Request = request
		if s.Access == model.Revoked {
			s.Access = model.Granted
		}
		m.schedule(model.CauseRequested, cause, c.User)
		return
	}
	if earlier := s.Request; earlier != nil {
		request.Anchors, request.Labelled = earlier.Anchors, earlier.Labelled
		request.Now, request.StripFinalizers = c.Now || earlier.Now, c.StripFinalizers || earlier.StripFinalizers
	}
	s.Request = request
	m.Transitions = append(m.Transitions, Transition{From: s.Phase, To: *s, User: c.User, Detail: cause})
}

// proceed does what the phase calls for, once it is known whether the target can be used.
func (m *machine) proceed() {
	switch {
	case m.s.Access == model.Revoked:
		m.do(Disconnect)
		return
	case m.o.Orders == OrdersRefused:
	case !m.connected():
		return
	}
	if m.s.Phase.Removing() && m.unapproved() {
		m.enter(model.Scheduled, model.CauseAwaitingApproval, m.approvalMessage(), "")
	}
	if m.s.Phase.Removing() && m.dueTooEarly() {
		m.enter(model.Scheduled, model.CauseAnchorsGone, "its RemovalPolicy has become known, and gives it longer", "")
	}
	if m.s.Phase == model.Scheduled {
		m.checkDeadline()
	}
	if m.s.Phase.Removing() {
		m.collect()
		m.abandonIfDue()
	}
	if m.s.Phase.Ended() {
		m.sweep()
	}
}

// checkDeadline: Scheduled → Collecting or Blocked.
func (m *machine) checkDeadline() {
	s, grace := m.s, m.o.Spec.GracePeriod
	now := s.Request != nil && s.Request.Now
	if now {
		grace = 0
	}
	s.RemoveAt = s.ScheduledAt.Add(grace)
	if grace > 0 && m.o.Spec.HasAnchors && len(m.o.Anchors.live()) == 0 {
		s.RemoveAt = max(s.RemoveAt, m.o.LastWrite.Add(grace)) // a system that still writes may still be in use
	}
	// Anchors that cannot be read or labelled do not keep it Scheduled in silence: it is Blocked on them instead.
	ready := m.label() || now || m.o.Marking.Outcome == FailsStill || m.o.Unmarking.Outcome == FailsStill
	ready = (ready && m.readable()) || m.o.Anchors.Outcome == FailsStill
	waiting := s.Cause == model.CauseAwaitingApproval
	if waiting && !m.unapproved() {
		m.do(InheritUnapproved)
		m.enter(model.Scheduled, model.CauseApproved, "the removal needs no further approval", "")
	}
	switch {
	case m.unapproved() && (waiting || m.now >= s.RemoveAt):
		m.awaitApproval()
	case m.now < s.RemoveAt:
		if s.Approval == model.Withheld && !m.o.ObserveOnly {
			s.Approval = model.Unasked // it did not become due while the daemon only observed
		}
		m.wakeAt(s.RemoveAt)
	case !ready:
		m.do(Retry)
	case m.rechecked():
		s.StartedAt, s.EndedAt = m.now, 0
		if gate, closed := m.closedGate(); closed {
			m.block(gate.cause, gate.message)
		} else {
			m.enter(model.Collecting, model.CauseCollecting, "the grace period is over", "")
		}
	}
}

// awaitApproval keeps a removal Scheduled, and reports what it would delete.
func (m *machine) awaitApproval() {
	m.enter(model.Scheduled, model.CauseAwaitingApproval, m.approvalMessage(), "")
	if m.readable() {
		m.do(LeakUnapproved)
	} else {
		m.do(Retry)
	}
}

// label tells whether each live anchor of a requested removal has had the label, whose removal calls it off.
func (m *machine) label() (done bool) {
	s := m.s
	if s.Request == nil {
		return true
	}
	done = true
	for _, a := range m.o.Anchors.live() {
		switch {
		case slices.Contains(s.Request.Labelled, a.UID):
		case a.Labelled && s.Marks != model.StaleMarks:
			request := *s.Request
			request.Labelled = append(slices.Clone(request.Labelled), a.UID)
			s.Request = &request
		default:
			done = false
		}
	}
	if !done && s.Marks != model.StaleMarks && m.o.Marking.Outcome == NotTried {
		m.do(Mark)
	} else if !done {
		m.do(Retry)
	}
	return done
}

// collect: Collecting ⇄ Blocked. Only this asks for the deletes of a removal.
func (m *machine) collect() {
	s, o := m.s, m.o
	if gate, closed := m.closedGate(); closed {
		m.block(gate.cause, gate.message)
		return
	}
	running := o.Run.Progress == Running || o.Run.Progress == Advancing
	switch lingering := m.lingeringAnchor(); {
	case !m.readable():
		if o.Orders == OrdersRefused || o.Anchors.Denied { // that will not pass by itself
			m.do(LeakDenied)
		}
		m.block(model.CauseAnchors, "the anchors cannot be read: "+o.Anchors.Error)
	case !m.vacant():
		m.deleteAnchors()
	case lingering != nil:
		m.await("the anchor " + lingering.String() + " is still terminating")
	case s.Access == model.Withdrawn:
		m.do(LeakUnverified)
		m.do(Disconnect)
		m.end(model.Removed, model.CauseRemoved, "the system has taken its credential back; the receipt names what was not seen to go", "")
	case o.Target.Link != Connected:
		m.blockOnTarget(o.Target.Cause, o.Target.Error)
	case running:
		m.do(Collect)
	case !m.rechecked():
		if o.Recheck.Outcome == FailsStill {
			m.block(model.CauseAnchors, o.Recheck.Error)
		}
	case o.Awaited != "":
		m.await(o.Awaited)
		if s.Phase == model.Collecting {
			m.do(Retry)
		}
		m.wakeAt(m.now.Add(m.awaitedPoll()))
	default:
		if s.Cause.Gates() {
			m.resume()
		}
		m.do(Collect)
	}
}

// awaitedPoll is how soon to look again at what removal.waitFor names, which is not watched. The longer it stays, the less often.
func (m *machine) awaitedPoll() time.Duration {
	if m.s.Phase == model.Collecting {
		return time.Second
	}
	return min(max(time.Second, time.Duration(m.now-m.s.StartedAt)/10), 5*time.Minute)
}

// deleteAnchors is for a removal whose protected anchors are still alive.
func (m *machine) deleteAnchors() {
	s, o := m.s, m.o
	switch {
	case s.Marks == model.StaleMarks:
		m.await("inventoryd's earlier marks are still on the anchors")
		return
	case !o.Spec.Remote && o.Target.Link != Connected:
		m.blockOnTarget(o.Target.Cause, o.Target.Error) // what they own cannot be known
		return
	case o.Deleting.Outcome == FailsStill:
		m.block(model.CauseAnchors, o.Deleting.Error)
	case s.Cause.Gates():
		m.resume()
	}
	if m.rechecked() {
		s.Marks = model.DeletingAnchors // admission lets the DELETEs through once this is durable
		m.do(DeleteAnchors)
	}
}

// await: Collecting → Blocked, once something that is on its way out has taken too long.
func (m *machine) await(what string) {
	overdue := m.s.StartedAt.Add(m.o.Spec.StuckAfter)
	if m.now >= overdue {
		m.block(model.CauseAnchors, what)
		return
	}
	m.enter(model.Collecting, model.CauseAnchors, what, "")
	m.wakeAt(overdue)
}

// abandonIfDue: Blocked → Abandoned.
func (m *machine) abandonIfDue() {
	after := m.o.Spec.AbandonAfter
	switch {
	case after == nil || m.s.Phase != model.Blocked || m.Has(Recheck):
	case m.now < m.s.StartedAt.Add(*after):
		m.wakeAt(m.s.StartedAt.Add(*after))
	case m.o.Run.Progress != Running && m.o.Run.Progress != Advancing:
		m.abandon("abandonAfter has passed", "")
	}
}

// sweep looks after a cluster whose removal has ended.
func (m *machine) sweep() {
	if m.o.Target.Link != Connected || m.o.Remaining == 0 {
		return
	}
	gate, closed := m.closedGate()
	switch {
	case m.s.Phase == model.Removed && closed && (gate.cause == model.CauseUnconfirmed || gate.cause == model.CausePolicy):
		m.do(ReviewInDoubt)
	case m.s.Phase == model.Removed && m.unapproved():
		m.do(ReviewUnapproved)
	case m.s.Phase == model.Removed && !closed && m.vacant():
		m.do(Sweep)
		fallthrough
	default:
		m.do(Review)
	}
}

// expire has a TrackedCluster deleted that discovery made, once nothing more can come of it.
func (m *machine) expire() {
	s, o := m.s, m.o
	unsettled := o.Leaks > 0 || o.Attended || o.Hold != "" || s.Marks != model.AsRequested || o.Policy.Holds(s)
	if o.Spec.ExpireAfter == nil || !s.Phase.Ended() || !m.vacant() || unsettled || m.Has(Connect) {
		return
	}
	if due := s.EndedAt.Add(*o.Spec.ExpireAfter); m.now < due {
		m.wakeAt(due)
	} else {
		m.do(Expire)
	}
}

// untrack: any phase but the last two → Pending, when the TrackedCluster is deleted or goes to another shard.
// It deletes nothing, and reports the objects as leaks once the cluster has gone.
func (m *machine) untrack() {
	s, o := m.s, m.o
	if s.Resource == "" {
		return
	}
	tracking := max(s.Tracking, model.Untracked)
	if o.Orders == OrdersReassigned {
		tracking = model.HandedOff
	}
	gone := (s.Phase == model.Scheduled && s.Request == nil) || s.Phase.Removing()
	alive := len(o.Anchors.live()) > 0
	if o.Anchors.known() {
		m.noteAnchors()
		if !alive && (o.Anchors.Departure == Moved || o.Anchors.Departure == Forgotten) {
			s.Anchoring = model.Unseen
		}
		gone = s.Anchoring != model.Unseen && o.Spec.HasAnchors && !alive && o.Anchors.Departure != KindGone
	}
	// A credential ends with the TrackedCluster that it was granted to, once the
	// guard's policy is off. Only inventoryd's own identity goes on watching, and not for a finished cluster.
	first := s.Tracking != tracking
	tidies := first && (o.Spec.Guard || o.Target.Link == Connected)
	watches := o.Spec.OwnIdentity && !o.Spec.Remote && o.Remaining > 0 && (first || (!s.Phase.Ended() && (gone || o.Leaks > 0)))
	if tracking == model.HandedOff || s.Access == model.Revoked || (!tidies && !watches) {
		m.do(Disconnect)
	} else if !m.connected() {
		return
	}
	if s.Request != nil || s.Marks == model.DeletingAnchors {
		m.retireMarks()
	}
	s.Tracking, s.Request = tracking, nil
	switch {
	case s.Phase == model.Removed && o.Target.Link == Connected && tracking == model.Untracked:
		m.do(LeakUnswept)
	case s.Phase.Ended():
	case tracking == model.HandedOff && first:
		m.do(Inherit)
		m.wait(model.CauseHandedOff, "another shard has taken it over")
	case tracking == model.Untracked:
		s.RemoveAt = 0
		m.enter(model.Pending, model.CauseUntracked, "its TrackedCluster was deleted", "")
		if gone {
			m.do(LeakUntracked)
		} else if alive && (first || o.Leaks > 0) {
			m.do(Inherit)
		}
	}
}

// The entries into the phases.

// wait enters Pending: only the sight of an anchor, or an operator, moves the cluster on.
func (m *machine) wait(cause model.Cause, message string) {
	if m.s.Cause == model.CauseAwaitingApproval {
		m.do(InheritUnapproved)
	}
	m.s.Anchoring, m.s.Request, m.s.Approval, m.s.RemoveAt = model.Unseen, nil, model.Unasked, 0
	m.enter(model.Pending, cause, message, "")
}

// standDown is wait for a cluster whose removal may have begun.
func (m *machine) standDown(cause model.Cause, message string) {
	m.retireMarks()
	m.s.ScheduledAt = 0
	m.do(Inherit)
	m.wait(cause, message)
}

// activate enters Active, in the next incarnation if the cluster has been away.
func (m *machine) activate(message, user string) {
	s := m.s
	if m.isNewIncarnation() {
		s.Incarnation, s.Anchor, s.Target, s.Access = s.Incarnation+1, "", "", model.Granted
		message = fmt.Sprintf("incarnation %d: %s", s.Incarnation, message)
		m.o.Target = Target{} // it has to be identified again
	} else if s.Phase == model.Active {
		message = s.Message
	}
	if s.Phase != model.Active {
		s.Access = model.Granted
		m.retireMarks()
		m.do(InheritUnapproved)
		// A leak on a member stays one, unless that turns out to be the target again.
		if m.o.Spec.Remote {
			m.do(InheritOnTarget)
		} else {
			m.do(Inherit)
		}
	}
	m.noteIdentity()
	s.Anchoring, s.Request, s.Approval = model.Seen, nil, model.Unasked
	s.ScheduledAt, s.RemoveAt, s.StartedAt, s.EndedAt, s.EndingSince = 0, 0, 0, 0, 0
	m.enter(model.Active, model.CauseAnchored, message, user)
}

// watchLag allows for a watch that shows an anchor's dependents gone before another shows the anchor.
const watchLag = time.Minute

func (m *machine) schedule(cause model.Cause, message, user string) {
	s := m.s
	s.ScheduledAt, s.RemoveAt, s.EndingSince = m.now, m.now.Add(m.o.Spec.GracePeriod), cmp.Or(s.EndingSince, m.now.Add(-watchLag))
	if s.Request != nil && s.Request.Now {
		s.RemoveAt = m.now
	}
	m.enter(model.Scheduled, cause, message, user)
}

// countLoss follows schedule, where no operator has asked for the removal of this very cluster.
func (m *machine) countLoss() {
	if m.o.Spec.GracePeriod >= BrakeGrace || m.o.Policy.Doubt != "" {
		m.s.LostAt = m.s.ScheduledAt
	}
}

func (m *machine) resume() {
	if m.s.Phase == model.Blocked || m.s.Cause.Gates() {
		m.enter(model.Collecting, model.CauseCollecting, "what it waited for has ended", "")
	}
}

func (m *machine) block(cause model.Cause, message string) {
	m.enter(model.Blocked, cause, message, "")
}

func (m *machine) blockOnTarget(cause model.Cause, message string) {
	if cause == model.CauseDenied {
		m.do(LeakDenied)
	} else {
		m.do(LeakUnreachable)
	}
	m.block(cause, message)
}

func (m *machine) abandon(cause, user string) {
	m.Effects = slices.DeleteFunc(m.Effects, func(e Effect) bool { return e == Collect || e == DeleteAnchors })
	m.do(LeakAbandoned)
	m.end(model.Abandoned, model.CauseAbandoned, cause+"; it waited for: "+m.s.Message, user)
}

// end enters Removed or Abandoned.
func (m *machine) end(phase model.Phase, cause model.Cause, message, user string) {
	m.s.EndedAt, m.s.RemoveAt = m.now, 0
	m.enter(phase, cause, message, user)
}
