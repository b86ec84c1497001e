package phase

import (
	"cmp"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
)

const (
	grace = time.Hour
	// now is the only time there is. What happened is either just now or longAgo.
	now     = model.Instant(1000 * time.Hour)
	longAgo = now - model.Instant(100*time.Hour)
)

// input is one call of Step, but for the state.
type input struct {
	Observation
	Command Command
	// names say how it differs from the plain one.
	names []string
	// massLoss makes the state's loss one of many.
	massLoss bool
}

// of completes the observation for a state.
func (in *input) of(state model.ClusterState) Observation {
	o := in.Observation
	if in.massLoss {
		o.MassLoss = state.LostAt
	}
	return o
}

// variation is one way in which an input can differ from the plain one.
type variation struct {
	name  string
	apply func(*input)
}

// plain is the input under which nothing stands in the way of a delete.
func plain(spec Spec) input {
	return input{Observation: Observation{
		Orders: OrdersGiven, Resource: "tc", Spec: spec, Recheck: succeeded, Remaining: 1, LastWrite: longAgo,
		Anchors: Anchors{Attempt: succeeded, Departure: Deleted, SeenByThisProcess: true}, Target: Target{Link: Connected, ID: "target"},
	}}
}

func (in input) with(variations ...variation) input {
	for _, v := range variations {
		in.names = append(slices.Clip(in.names), v.name)
		v.apply(&in)
	}
	return in
}

var (
	succeeded, failed, failsStill = Attempt{Outcome: Succeeded}, Attempt{Failed, "500"}, Attempt{FailsStill, "500"}

	plainSpec = Spec{JSON: "{}", HasAnchors: true, FirstIsNamed: true, OwnIdentity: true, GracePeriod: grace, StuckAfter: time.Minute}
	// specs are explored one by one, since what tells them apart cannot be edited.
	specs = map[string]Spec{
		"plain":      plainSpec,
		"protected":  specWith(func(s *Spec) { s.Protect, s.Guard = true, true }),
		"movable":    specWith(func(s *Spec) { s.CanMove, s.OwnTeardown, s.Remote, s.FirstIsNamed = true, true, true, false }),
		"anchorless": specWith(func(s *Spec) { s.HasAnchors, s.FirstIsNamed = false, false }),
	}
)

func specWith(change func(*Spec)) Spec {
	spec := plainSpec
	change(&spec)
	return spec
}

func anchorIs(name string, a Anchor) variation {
	return variation{name, func(in *input) {
		a := a
		a.Ref, a.First, a.Named = model.Ref{UID: cmp.Or(a.UID, "first"), Kind: "Service", Name: "dev"}, true, in.Spec.FirstIsNamed
		in.Anchors.Objects = []Anchor{a}
	}}
}

func goneBy(name string, d Departure) variation {
	return variation{name, func(in *input) { in.Anchors.Departure, in.Anchors.Detail = d, "detail" }}
}

func ordersAre(name string, orders Orders) variation {
	return variation{name, func(in *input) {
		in.Orders = orders
		if orders == OrdersRefused {
			in.Anchors, in.Target = Anchors{Attempt: failsStill}, Target{}
		}
	}}
}

func runIs(name string, run Run) variation { return variation{name, func(in *input) { in.Run = run }} }

func says(name string, c Command) variation {
	c.User = "alice"
	return variation{name, func(in *input) { in.Command = c }}
}

var (
	alive       = anchorIs("alive", Anchor{})
	labelled    = anchorIs("labelled", Anchor{Labelled: true})
	replaced    = anchorIs("replaced", Anchor{Ref: model.Ref{UID: "second"}})
	moving      = anchorIs("moving", Anchor{Moving: true})
	finalizing  = anchorIs("finalizing", Anchor{Terminating: true, Finalizing: true})
	held        = anchorIs("held", Anchor{Terminating: true, Held: true, Labelled: true})
	deleted     = goneBy("deleted", Deleted)
	unwitnessed = goneBy("unwitnessed", Unwitnessed)
	moved       = goneBy("moved", Moved)
	kindGone    = goneBy("kind gone", KindGone)
	forgotten   = goneBy("forgotten", Forgotten)
	unread      = variation{"unread", func(in *input) { in.Anchors = Anchors{Attempt: failed} }}
	unreadable  = variation{"unreadable", func(in *input) { in.Anchors = Anchors{Attempt: failsStill, Denied: true} }}

	hold         = variation{"hold", func(in *input) { in.Hold = "held by backup" }}
	misspelt     = variation{"invalid safeguard", func(in *input) { in.InvalidSafeguard = "spec.removal.leave[0]" }}
	awaited      = variation{"awaited", func(in *input) { in.Awaited = "a Pod" }}
	writing      = variation{"still writing", func(in *input) { in.LastWrite = now }}
	notRechecked = variation{"not rechecked", func(in *input) { in.Recheck = Attempt{} }}
	untracked    = ordersAre("untracked", OrdersDeleted)
	restored     = variation{"server restored", func(in *input) { in.ServerRestored = true }}
	otherStore   = variation{"other store", func(in *input) { in.Status = &Status{OtherStore: true, Releases: 1} }}
	unreachable  = variation{"unreachable", func(in *input) {
		in.Target = Target{Link: Unreachable, Cause: model.CauseUnreachable, Error: "timeout"}
	}}
	policyDeleted = variation{"policy deleted", func(in *input) { in.Policy = Policy{Doubt: "it is gone", Lasting: true} }}
	expiring      = variation{"discovered", func(in *input) { in.Spec.ExpireAfter = new(time.Duration(0)) }}
	withdrawn     = variation{"credential withdrawn", func(in *input) {
		if in.Spec.Remote {
			in.Target = Target{Link: Unreachable, Cause: model.CauseDenied, Error: "401", Credential: CredentialWithdrawn}
		}
	}}
	manual     = variation{"manual", func(in *input) { in.Spec.Manual = true }}
	observing  = variation{"observe only", func(in *input) { in.ObserveOnly, in.Spec.Protect, in.Spec.Guard = true, false, false }}
	oneOfMany  = variation{"mass removal", func(in *input) { in.massLoss = true }}
	finished   = runIs("finished", Run{Progress: Finished})
	stuck      = runIs("stuck", Run{Progress: Stopped, Cause: model.CauseStuck, Message: "a finalizer"})
	impatient  = variation{"abandonAfter", func(in *input) { in.Spec.AbandonAfter = new(grace) }}
	remove     = says("remove", Command{Verb: Remove})
	removeNow  = says("remove --now", Command{Verb: Remove, Now: true})
	cancel     = says("cancel", Command{Verb: Cancel})
	abandon    = says("abandon", Command{Verb: Abandon})
	refusedTry = says("refused DELETE", Command{Verb: RefusedDelete, Anchor: model.Ref{UID: "first"}})

	anchorVariations = []variation{alive, labelled, replaced, moving, finalizing, held, deleted, unwitnessed, moved, kindGone, forgotten, unread, unreadable}

	// dimensions hold the rest. An input takes at most one from each.
	dimensions = [][]variation{
		{remove, removeNow, cancel, abandon, refusedTry},
		{hold, misspelt, policyDeleted, {"rejoined", func(in *input) { in.Rejoined = "a newer object" }}},
		{manual, observing, oneOfMany},
		{awaited, notRechecked, {"recheck fails", func(in *input) { in.Recheck = failsStill }}},
		{writing, {"nothing left", func(in *input) { in.Remaining = 0 }}},
		// What a crash or a restore leaves. A crash by itself loses only effects, and the next input is any at all.
		{
			restored, otherStore,
			{"older store", func(in *input) { in.Status = &Status{AnchorsHadGone: true} }},
			{"backup, and a new TrackedCluster", func(in *input) { in.FromBackup, in.Resource = true, "another" }},
		},
		{
			unreachable, withdrawn,
			{"unconnected", func(in *input) { in.Target = Target{} }},
			{"identified", func(in *input) { in.Target.Link = Identified }},
		},
		{
			finished, stuck, runIs("running", Run{Progress: Running}), runIs("advancing", Run{Progress: Advancing}),
			runIs("revoked", Run{Progress: Finished, Revoked: true}), runIs("cut off", Run{Progress: CutOff, Cause: model.CauseDenied, Message: "403"}),
		},
		{
			{"unmarked", func(in *input) { in.Unmarking = succeeded }},
			{"cannot write to the anchors", func(in *input) { in.Marking, in.Deleting = failsStill, failsStill }},
		},
		{impatient, expiring, {"protect toggled off", func(in *input) { in.Spec.Protect = false }}},
		{untracked, ordersAre("refused", OrdersRefused), ordersAre("reassigned", OrdersReassigned), ordersAre("unknown", OrdersUnknown)},
	}
)

// inputs returns each sight of the anchors, with each choice from up to so many dimensions.
func inputs(spec Spec, depth int) (all []input) {
	var extend func(in input, from, left int)
	extend = func(in input, from, left int) {
		all = append(all, in)
		for i := from; i < len(dimensions) && left > 0; i++ {
			for _, v := range dimensions[i] {
				extend(in.with(v), i+1, left-1)
			}
		}
	}
	for _, v := range anchorVariations {
		if spec.HasAnchors || v.name == deleted.name {
			extend(plain(spec).with(v), 0, depth)
		}
	}
	return all
}
