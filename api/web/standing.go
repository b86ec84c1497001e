package web

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// standing is a cluster, and what the views ask of one.
type standing struct{ *wire.Cluster }

func (c standing) cause() model.Cause { return model.Cause(c.Reason) }

func (c standing) blocked() bool { return c.Tracked && c.Phase == model.Blocked }

// unapproved tells whether a removal is due, and lacks only someone's approval.
func (c standing) unapproved() bool {
	return c.Tracked && c.Phase == model.Scheduled && c.cause() == model.CauseAwaitingApproval
}

// Braked tells whether the brake on mass removals holds a removal, or will once it is due.
func (c standing) Braked() bool { return c.Tracked && c.Waiting && !c.unapproved() }

// Counting tells whether a grace period runs.
func (c standing) Counting() bool {
	return c.Tracked && c.Phase == model.Scheduled && !c.unapproved() && !c.RemoveAt.IsZero()
}

// unready is for a cluster whose objects may be going unrecorded.
func (c standing) unready() bool { return c.Tracked && c.Phase == model.Active && !c.Ready }

// leaking leaves out the objects of a removal that is shown as waiting for its approval.
func (c standing) leaking() bool {
	if c.unapproved() {
		return c.Leaks > c.LeakReasons[model.ReasonAwaitingApproval]
	}
	return c.Leaks > 0
}

// running tells whether a removal is past its gates, and has not ended.
func (c standing) running() bool { return c.Tracked && c.Phase.Removing() && !c.cause().Gates() }

// Removal returns this incarnation's, or nil.
func (c standing) Removal() *wire.Removal {
	if n := len(c.Removals); n > 0 && c.Removals[n-1].Incarnation == c.Incarnation {
		return &c.Removals[n-1]
	}
	return nil
}

// Due is when its removal became due, or will.
func (c standing) Due() time.Time {
	if r := c.Removal(); r != nil && c.Phase.Removing() {
		return r.StartedAt
	}
	return c.RemoveAt
}

// badge is a state as a word and an icon, so that nothing depends on its colour.
type badge struct{ Label, Icon, Tone string }

var phaseBadges = map[model.Phase]badge{
	model.Pending:    {"Pending", "dashed", "grey"},
	model.Active:     {"Active", "dot", "green"},
	model.Scheduled:  {"Scheduled", "clock", "blue"},
	model.Collecting: {"Collecting", "spin", "blue"},
	model.Blocked:    {"Blocked", "stop", "red"},
	model.Removed:    {"Removed", "check", "grey"},
	model.Abandoned:  {"Abandoned", "cross", "amber"},
}

// Badge shows the phase.
func (c standing) Badge() badge {
	switch {
	case c.unapproved():
		return badge{"Awaiting approval", "pause", "violet"}
	case !c.Tracked && !c.Phase.Ended():
		return badge{"Untracked", "dashed", "grey"}
	}
	return phaseBadges[c.Phase]
}

// Headline says the phase in plain words.
func (c standing) Headline() string {
	switch {
	case c.unapproved():
		return "Its removal is due, and waits for approval"
	case !c.Tracked && !c.Phase.Ended():
		return "No TrackedCluster covers it, so nothing is recorded or removed"
	case c.unready():
		return "It is alive, but not ready"
	}
	return map[model.Phase]string{
		model.Pending:    "No anchor is in sight, and nothing will be removed",
		model.Active:     "It is alive, and its objects are being recorded",
		model.Scheduled:  "Its removal is scheduled",
		model.Collecting: "Its objects are being deleted",
		model.Blocked:    "Its removal is due, and cannot go on",
		model.Removed:    "It has been removed",
		model.Abandoned:  "Its removal was given up",
	}[c.Phase]
}

// Why is the daemon's own account.
func (c standing) Why() string {
	for _, condition := range c.Conditions {
		if c.unready() && condition.Type == v1alpha1.ConditionReady {
			return condition.Message
		}
	}
	return c.Message
}

// reasonCount is one part of a cluster's leaks.
type reasonCount struct {
	Reason model.Reason
	Count  int
}

// LeaksByReason has the most frequent first.
func (c standing) LeaksByReason() (counts []reasonCount) {
	for _, reason := range slices.Sorted(maps.Keys(c.LeakReasons)) {
		counts = append(counts, reasonCount{reason, c.LeakReasons[reason]})
	}
	slices.SortStableFunc(counts, func(a, b reasonCount) int { return cmp.Compare(b.Count, a.Count) })
	return counts
}
