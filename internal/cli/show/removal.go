package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// standing is a sentence on a cluster's phase.
func (p Printer) standing(key model.Key, incarnation int, phase model.Phase, removeAt time.Time, message, wayOut string) string {
	sentence := fmt.Sprintf("%s (incarnation %d) is %s", key, incarnation, phase)
	switch {
	case phase == model.Scheduled && removeAt.After(p.now()):
		sentence += ": removal starts in " + p.until(removeAt)
	case message != "" && phase != model.Active && phase != model.Removed:
		sentence += ": " + message
	}
	if wayOut != "" {
		sentence += ". " + wayOut
	}
	return sentence + "."
}

// Standing returns a sentence on a cluster's phase.
func (p Printer) Standing(c *wire.Cluster) string {
	return p.standing(c.Key, c.Incarnation, c.Phase, c.RemoveAt, c.Message, c.WayOut)
}

// Plan prints a row for each verdict, then the totals and a closing remark,
// which may be empty. A plan with no phase gets no heading.
func (p Printer) Plan(plan *wire.Plan, closing string) error {
	if plan.Phase != "" {
		p.Say("%s", p.standing(plan.Cluster, plan.Incarnation, plan.Phase, plan.RemoveAt, plan.Message, plan.WayOut))
	}
	if plan.Policy != "" {
		p.Say("The RemovalPolicy %s applies.", plan.Policy)
	}
	type row = wire.Verdict
	shown, folded := foldGone(p, &plan.List, func(v row) bool { return v.Action == model.None })
	err := about(func(v *row) model.Ref { return v.Ref },
		[]column[row]{{"ACTION", false, func(v *row) string { return string(v.Action) }}},
		column[row]{"ORIGIN", true, func(v *row) string { return string(v.Origin) }},
		column[row]{"REASON", false, func(v *row) string { return withGuard(planReason(v), v) }},
	).page(p, plan, shown)
	if closing != "" {
		closing = " " + closing
	}
	p.Say("%d to delete, %d to keep, %d gone%s.%s", plan.Totals.Delete, plan.Totals.Keep, plan.Totals.None, unfoldHint("plan", folded), closing)
	return err
}

func planReason(v *wire.Verdict) string {
	switch {
	case v.Action == model.None:
		return cmp.Or(v.Detail, "already gone")
	case v.Anchor && len(v.TakesAlong) > 0:
		return fmt.Sprintf("an anchor; Kubernetes deletes %d more with it, such as %s", len(v.TakesAlong), v.TakesAlong[0])
	case v.Anchor && v.Action == model.Delete:
		return "an anchor"
	case v.Orphan:
		return "orphans its dependents"
	}
	return because(v.Reason, v.Detail)
}

// withGuard adds that the guard refuses the system's DELETE, and why unless the reason says so already.
func withGuard(reason string, v *wire.Verdict) string {
	if v.Guard == nil {
		return reason
	}
	note := "guarded"
	if v.Guard.Reason != v.Reason {
		note += ": " + cmp.Or(v.Guard.Detail, string(v.Guard.Reason))
	}
	return strings.TrimSpace(reason + " (" + note + ")")
}

var outcomeOrder = []model.Outcome{model.OutcomeDeleted, model.OutcomeGone, model.OutcomePending, model.OutcomeKept, model.OutcomeLeaked}

// Receipt prints a row for each result, then the totals. A table ends with what
// was left. A receipt with no removal gets no heading.
func (p Printer) Receipt(receipt *wire.Receipt) error {
	switch r := receipt.Removal; {
	case r == nil && receipt.Phase != "" && p.ForPeople():
		p.Remark("%s is %s and has no receipt: no removal has begun.", receipt.Cluster, receipt.Phase)
		return nil
	case r != nil && !r.EndedAt.IsZero():
		p.Say("%s (incarnation %d) was %s at %s.", receipt.Cluster, r.Incarnation, r.Phase, stamp(r.EndedAt))
	case r != nil:
		p.Say("%s (incarnation %d) is %s: the removal that began at %s has not ended.", receipt.Cluster, r.Incarnation, receipt.Phase, stamp(r.StartedAt))
	}
	type row = wire.Result
	if p.ForPeople() {
		slices.SortStableFunc(receipt.Items, func(a, b row) int {
			return cmp.Or(slices.Index(outcomeOrder, a.Outcome)-slices.Index(outcomeOrder, b.Outcome), a.Compare(b.Ref))
		})
	}
	shown, folded := foldGone(p, &receipt.List, func(r row) bool { return r.Outcome == model.OutcomeGone && r.WasToStay == "" })
	err := about(func(r *row) model.Ref { return r.Ref },
		[]column[row]{{"OUTCOME", false, func(r *row) string { return string(r.Outcome) }}},
		column[row]{"ORIGIN", true, func(r *row) string { return string(r.Origin) }},
		column[row]{"TIME", true, func(r *row) string { return stamp(r.Time) }},
		column[row]{"REASON", false, func(r *row) string { return because(r.Reason, r.Detail) }},
	).page(p, receipt, shown)
	t, pending := receipt.Totals, ""
	if t.Pending > 0 {
		pending = fmt.Sprintf(", %d pending", t.Pending)
	}
	p.Say("%d deleted, %d gone by other hands%s, %d kept, %d leaked%s.", t.Deleted, t.Gone, unfoldHint("receipt", folded), t.Kept, t.Leaked, pending)
	p.sayKeptVolumes(receipt.Items)
	if r := receipt.Removal; r != nil && !r.UndoUntil.IsZero() {
		p.Say("To put it back within %s: inventoryd undo %s", p.until(r.UndoUntil), receipt.Cluster)
	}
	return err
}

// Leaks prints a row for each.
func (p Printer) Leaks(leaks *wire.List[wire.Leak]) error {
	type row = wire.Leak
	l := about(func(l *row) model.Ref { return l.Ref },
		[]column[row]{{"CLUSTER", false, func(l *row) string { return clusterName(l.Cluster) }}},
		column[row]{"ORIGIN", true, func(l *row) string { return string(l.Origin) }},
		column[row]{"AGE", false, func(l *row) string { return p.age(l.Since) }},
		column[row]{"REASON", false, func(l *row) string { return because(l.Reason, l.Detail) }},
	)
	l.none = "No leaks."
	return l.page(p, leaks, leaks)
}

func clusterName(key model.Key) string {
	if key.Namespace == "" {
		return key.Name
	}
	return key.String()
}
