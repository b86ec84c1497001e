package phase

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

var depth = flag.Int("depth", 1, "in how many ways at once, beside its anchors, an input differs from the plain one")

type stepFunc func(model.ClusterState, Observation, Command, model.Instant) Result

// node is a state without what no transition depends on.
type node struct {
	model.Phase
	model.Cause
	model.Tracking
	model.Anchoring
	model.Marks
	model.Access
	model.Inventory
	model.Approval
	resource, anchor             string
	requested                    string
	now, labelled, vacated, lost bool
	scheduledAt, startedAt       model.Instant
}

func nodeOf(s model.ClusterState) node {
	n := node{
		Phase: s.Phase, Tracking: s.Tracking, Anchoring: s.Anchoring, Marks: s.Marks, Access: s.Access, Inventory: s.Inventory,
		Approval: s.Approval, lost: s.Phase == model.Scheduled && s.LostAt == s.ScheduledAt,
		anchor: s.Anchor, vacated: s.Vacated != 0, scheduledAt: s.ScheduledAt, startedAt: s.StartedAt,
	}
	if s.Resource != "" {
		n.resource = "tc" // whichever it is, an input can name another
	}
	if s.Phase.Removing() || s.Cause == model.CauseAwaitingApproval {
		n.Cause = s.Cause
	}
	if !s.Phase.Removing() {
		// Only whether they are set matters then.
		n.startedAt = min(n.startedAt, longAgo)
	}
	if s.Phase != model.Scheduled {
		n.scheduledAt = min(n.scheduledAt, longAgo)
	}
	if r := s.Request; r != nil {
		n.requested, n.now, n.labelled = "for "+strings.Join(r.Anchors, ","), r.Now, len(r.Labelled) > 0
	}
	return n
}

// later is a state after more than every period has passed.
func later(s model.ClusterState) model.ClusterState {
	s.ScheduledAt, s.StartedAt, s.LostAt = min(s.ScheduledAt, longAgo), min(s.StartedAt, longAgo), min(s.LostAt, longAgo)
	return s
}

// exploration is all that can be reached from a new store.
type exploration struct {
	steps int
	// from holds, for each state, those from which a step leads to it.
	from map[node]map[node]bool
	// edges holds the causes of each change of phase.
	edges map[[2]model.Phase]map[model.Cause]bool
}

func explore(step stepFunc, inputs []input) (*exploration, error) {
	e := &exploration{from: map[node]map[node]bool{}, edges: map[[2]model.Phase]map[model.Cause]bool{}}
	var queue []model.ClusterState
	reach := func(from node, s model.ClusterState) {
		n := nodeOf(s)
		if e.from[n] == nil {
			s.Resource, s.Releases = n.resource, 0
			e.from[n], queue = map[node]bool{}, append(queue, s)
		}
		e.from[n][from] = true
	}
	start := model.ClusterState{Phase: model.Pending}
	reach(nodeOf(start), start)
	for i := 0; i < len(queue); i++ {
		state, from := queue[i], nodeOf(queue[i])
		reach(from, later(state))
		for j := range inputs {
			in := &inputs[j]
			result := step(state, in.of(state), in.Command, now)
			if broken := brokenPromise(&state, in, &result); broken != "" {
				return nil, fmt.Errorf("%s\nfrom %+v\nwith %q\nto   %+v\nand  %v", broken, from, in.names, nodeOf(result.State), result.Effects)
			}
			e.steps++
			e.note(result.Transitions)
			reach(from, result.State)
		}
	}
	return e, e.deadEnd()
}

func (e *exploration) note(transitions []Transition) {
	for _, t := range transitions {
		edge := [2]model.Phase{t.From, t.To.Phase}
		if e.edges[edge] == nil {
			e.edges[edge] = map[model.Cause]bool{}
		}
		e.edges[edge][t.To.Cause] = true
	}
}

// deadEnd names a state from which no removal can come to its end.
func (e *exploration) deadEnd() error {
	ends := map[node]bool{}
	var mark func(node)
	mark = func(n node) {
		if !ends[n] {
			ends[n] = true
			for earlier := range e.from[n] {
				mark(earlier)
			}
		}
	}
	for n := range e.from {
		if n.Phase == model.Removed {
			mark(n)
		}
	}
	for n := range e.from {
		if !ends[n] {
			return fmt.Errorf("no input leads to Removed from %+v", n)
		}
	}
	return nil
}

// brokenPromise says in the design's terms, and not the machine's, what a step has done wrong.
func brokenPromise(before *model.ClusterState, in *input, r *Result) string {
	after := &r.State
	known := in.Orders == OrdersGiven && (!in.Spec.HasAnchors || in.Anchors.Outcome == Succeeded)
	var live *Anchor
	var tearingDown bool
	for i, a := range in.Anchors.Objects {
		if !a.Terminating {
			live = &in.Anchors.Objects[i]
		}
		tearingDown = tearingDown || (a.Finalizing && in.Spec.OwnTeardown)
	}
	running := in.Run.Progress == Running || in.Run.Progress == Advancing
	deletes := r.Has(Collect) || r.Has(Sweep) || r.Has(DeleteAnchors)
	inDoubt := after.Inventory == model.LacksReleases || after.Anchoring == model.Missed || (in.Rejoined != "" && in.Command.Verb != Remove)
	switch {
	case deletes && !known:
		return "a delete while the orders or the anchors are unknown"
	case deletes && (in.Hold != "" || in.InvalidSafeguard != "" || (in.Policy.Doubt != "" && after.Approval != model.Approved && !after.Phase.Ended()) || inDoubt):
		return "a delete under a hold, a broken safeguard or a doubt"
	case deletes && (in.ObserveOnly || (in.Spec.Manual && after.Approval != model.Approved) || after.Approval == model.Withheld || after.Approval == model.Braked):
		return "a delete that waits for an approval"
	case after.Approval == model.Approved && before.Approval != model.Approved && in.Command.Verb != Remove:
		return "an approval that nobody gave"
	case after.Approval == model.Unasked && after.Phase != model.Active && after.Phase != model.Pending && before.Phase == after.Phase && len(r.Transitions) == 0 &&
		(before.Approval == model.Braked || (before.Approval == model.Withheld && before.Cause == model.CauseAwaitingApproval)):
		return "a wait for an approval that ends by itself"
	case r.Has(Expire) && (!after.Phase.Ended() || !known || live != nil || after.Marks != model.AsRequested):
		return "an expiry of a cluster that is not over and done with"
	case (r.Has(Collect) || r.Has(Sweep)) && (live != nil || in.Target.Link != Connected):
		return "a delete while an anchor lives, or on a target that is not the pinned one"
	case r.Has(Collect) && (!after.Phase.Removing() || tearingDown), r.Has(Sweep) && after.Phase != model.Removed:
		return "a delete outside a removal, or before the system's own teardown has ended"
	case r.Has(Collect) && !running && (in.Recheck.Outcome != Succeeded || in.Awaited != ""):
		return "a run that begins with no live read of the orders, or before what it waits for has gone"
	case r.Has(DeleteAnchors) && (!after.Phase.Removing() || after.Request == nil || after.Marks != model.DeletingAnchors || in.Recheck.Outcome != Succeeded):
		return "a DELETE of anchors that nobody has asked for, or that is not on record"
	case r.Has(DeleteAnchors) && (live == nil || live.Moving || !slices.Contains(after.Request.Anchors, live.UID) || (len(after.Request.Labelled) > 0 && !live.Labelled)):
		return "a DELETE of an anchor that is new, is moving or has lost its label"
	case in.Orders != OrdersUnknown && before.Resource != "" && after.Phase != model.Active && (after.Cause == "" || after.Message == ""):
		return "a wait that does not say what for"
	case in.Orders == OrdersGiven && (after.Phase == model.Scheduled || after.Phase == model.Collecting) && len(r.Effects) == 0 && r.WakeAt == 0:
		return "a wait that nothing ends"
	}
	for _, t := range r.Transitions {
		if broken := brokenByTransition(t, in, known && live == nil); broken != "" {
			return broken
		}
	}
	return ""
}

func brokenByTransition(t Transition, in *input, vacant bool) string {
	to, hurried := t.To, t.To.Request != nil && t.To.Request.Now
	byItself := to.Phase == model.Scheduled && t.From != model.Scheduled && t.User == "" && to.Cause != model.CauseAwaitingApproval
	due := to.Phase.Removing() && !t.From.Removing()
	switch departure := in.Anchors.Departure; {
	case byItself && (t.From != model.Active || !vacant || in.ServerRestored || (departure != Deleted && departure != Unwitnessed)):
		return "a removal of a cluster that is not known to have gone"
	case byItself && departure == Unwitnessed && in.Spec.CanMove && to.Anchoring != model.Missed:
		return "no doubt about a cluster that may have moved"
	case due && (t.From != model.Scheduled || in.Recheck.Outcome != Succeeded):
		return "a removal that is due with no grace period, or no live read of it"
	case due && !hurried && (now < to.ScheduledAt.Add(grace) || (vacant && in.Spec.HasAnchors && now < in.LastWrite.Add(grace))):
		return "a removal before its deadline"
	case to.Phase == model.Removed && in.Run.Progress != Finished && to.Access != model.Withdrawn:
		return "Removed, though no run has finished and there is a credential"
	}
	return ""
}

func TestEveryReachableStateKeepsThePromises(t *testing.T) {
	edges := map[[2]model.Phase]map[model.Cause]bool{}
	for name, spec := range specs {
		e, err := explore(Step, inputs(spec, *depth))
		require.NoError(t, err, name)
		t.Logf("%s: %d states, %d steps", name, len(e.from), e.steps)
		for edge, causes := range e.edges {
			if edges[edge] == nil {
				edges[edge] = map[model.Cause]bool{}
			}
			maps.Copy(edges[edge], causes)
		}
	}
	if *depth == 1 {
		checkDiagram(t, edges)
	}
}

func TestTheExplorationNoticesABrokenMachine(t *testing.T) {
	seeing := func(change func(*Observation)) stepFunc {
		return func(s model.ClusterState, o Observation, c Command, at model.Instant) Result {
			change(&o)
			return Step(s, o, c, at)
		}
	}
	for want, broken := range map[string]stepFunc{
		"under a hold":           seeing(func(o *Observation) { o.Hold = "" }),
		"anchors are unknown":    seeing(func(o *Observation) { o.Anchors.Attempt = succeeded }),
		"not known to have gone": seeing(func(o *Observation) { o.Anchors.Departure = Deleted }),
		"before its deadline":    seeing(func(o *Observation) { o.Spec.GracePeriod = 0 }),
		"no live read":           seeing(func(o *Observation) { o.Recheck = succeeded }),
		"waits for an approval":  seeing(func(o *Observation) { o.Spec.Manual = false }),
		"no input leads to":      seeing(func(o *Observation) { o.Run = Run{} }),
		"does not say what for":  seeing(func(o *Observation) { o.Target.Error = "" }),
		"that is not the pinned": seeing(func(o *Observation) { o.Target.Link = Connected }),
	} {
		_, err := explore(broken, inputs(specs["plain"], 1))
		assert.ErrorContains(t, err, want)
	}
}
