package web

import (
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// step is something that a person can do next. Command is nil if no command does it.
type step struct {
	Text    string
	Command *command
}

// forPhase returns the steps that move a cluster on or hold it back, the likeliest first.
func (cmd Commands) forPhase(c standing) []step {
	name := c.String()
	switch {
	case !c.Tracked:
		return nil
	case c.unapproved():
		return []step{cmd.remove(c, "Read the plan, and approve it")}
	case c.Phase == model.Blocked:
		return cmd.forBlocked(c)
	case c.Phase == model.Scheduled && c.cause() == model.CauseRequested:
		return []step{{"Call it off", cmd.daemon("cancel", name)}, cmd.remove(c, "Or skip the wait", "--now")}
	case c.Phase == model.Scheduled && c.Braked():
		return []step{cmd.remove(c, "If it was meant to go, confirm it")}
	case c.Phase == model.Scheduled:
		hold := cmd.kubectl("annotate", "trackedcluster", "-n", c.Namespace, c.Name, "hold.inventoryd.dev/review=under review")
		return []step{{"Hold it back", hold}, cmd.remove(c, "Or skip the wait", "--now")}
	case c.Phase == model.Pending:
		return []step{cmd.describe(c, "Check that its spec names the right anchors"), cmd.remove(c, "If it has really gone, remove it")}
	case c.unready():
		return []step{cmd.describe(c, "See its spec and events")}
	}
	return nil
}

func (cmd Commands) forBlocked(c standing) []step {
	abandon := step{"Or give up, and keep the list of what is left", cmd.daemon("abandon", c.String())}
	switch c.cause() {
	case model.CauseMassRemoval:
		return []step{cmd.remove(c, "If it was meant to go, confirm it")}
	case model.CauseUnconfirmed:
		return []step{cmd.remove(c, "If it has really gone, read the plan and confirm it")}
	case model.CauseHold:
		return []step{cmd.describe(c, "Whoever put the hold on takes it off. See its annotation")}
	case model.CauseInvalidSpec:
		return []step{{"Mend the spec", cmd.kubectl("edit", "trackedcluster", "-n", c.Namespace, c.Name)}}
	case model.CauseStuck:
		return []step{cmd.remove(c, "Mend the finalizer's controller, or skip its clean-up", "--strip-finalizers"), abandon}
	case model.CauseDenied:
		return []step{{"Mend what the message names, or leave what was refused in place", cmd.daemon("release", c.String(), "--reason", string(model.ReasonDenied))}, abandon}
	}
	return []step{cmd.describe(c, "It goes on by itself once the cause ends. See its events"), abandon}
}

func (cmd Commands) remove(c standing, text string, flags ...string) step {
	if c.ObserveOnly {
		return step{Text: "The daemon only observes. To remove anything, start it without --observe-only."}
	}
	return step{text, cmd.daemon(append([]string{"remove", c.String()}, flags...)...)}
}

func (cmd Commands) describe(c standing, text string) step {
	return step{text, cmd.kubectl("describe", "trackedcluster", "-n", c.Namespace, c.Name)}
}

// forLeaks returns the steps that end a cluster's leaks. Those of a removal that has not ended are forPhase's.
func (cmd Commands) forLeaks(c standing) (steps []step) {
	switch {
	case !c.leaking() || c.blocked():
		return nil
	case !c.Tracked:
		return []step{{"See a plan for what untracked clusters left, and confirm it", cmd.scan("--clean")}}
	case c.LeakReasons[model.ReasonUnproven] > 0:
		steps = append(steps, step{"If the unproven objects are the cluster's, claim them", cmd.daemon("claim", c.String(), "--reason", string(model.ReasonUnproven))})
	}
	if c.Phase.Ended() {
		steps = append(steps, cmd.remove(c, "Run the removal again for what is left"))
	}
	return steps
}

// forReceipt offers an undo for as long as the manifests are kept.
func (cmd Commands) forReceipt(r *wire.Receipt) []step {
	if r.Removal == nil || r.Removal.UndoUntil.IsZero() {
		return nil
	}
	return []step{{"Until " + stamp(r.Removal.UndoUntil) + ", you can put back what was deleted", cmd.daemon("undo", r.Cluster.String())}}
}

// forObject returns the steps that change what becomes of an object.
func (cmd Commands) forObject(o wire.Object) []step {
	claim, release := cmd.daemon("claim", o.Cluster.String(), "--uid", o.UID), cmd.daemon("release", o.Cluster.String(), "--uid", o.UID)
	switch {
	case o.State == model.Gone || o.Origin == model.Adopted:
		return nil
	case o.State == model.Released:
		return []step{{"Make it go with the cluster after all", claim}}
	case o.Origin == model.Unproven:
		return []step{{"If it is the cluster's, make it go with the cluster", claim}, {"If it is not, let it stay for good", release}}
	case o.Reason == "" || o.Reason.Leak():
		return []step{{"Make it stay when the cluster goes", release}}
	}
	return nil
}
