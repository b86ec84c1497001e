package web

import (
	"regexp"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func planNodes(verdicts []wire.Verdict) []*node {
	nodes := make([]*node, 0, len(verdicts))
	// Nodes that repeat an object are dropped, so these come last.
	var unrecorded []*node
	for i := range verdicts {
		v := &verdicts[i]
		n := &node{Ref: v.Ref, Reason: v.Reason, Detail: v.Detail, cause: v.KeptFor, recorded: v.Origin != "", takenBy: v.TakenBy, parentUID: v.Parent}
		switch {
		case v.Action == model.Delete:
			n.fate = goes
		case v.Action == model.None:
			n.fate = gone
		case v.GoesWith != nil:
			n.fate = withAnchor
			unrecorded = append(unrecorded, &node{Ref: *v.GoesWith, fate: outside, Note: "anchor"})
		case v.Reason.Leak():
			n.fate = willLeak
		default:
			n.fate = stays
		}
		if v.Anchor {
			n.Note = "anchor"
		} else if v.Orphan {
			n.Note = "orphans its dependents"
		}
		nodes = append(nodes, n)
		for _, taken := range v.TakesAlong {
			unrecorded = append(unrecorded, &node{Ref: taken, fate: withAnchor, Note: "not recorded", parentUID: v.UID})
		}
	}
	return append(nodes, unrecorded...)
}

var outcomeFates = map[model.Outcome]fate{
	model.OutcomeDeleted: deleted, model.OutcomeGone: gone, model.OutcomeKept: kept, model.OutcomeLeaked: leaked, model.OutcomePending: pending,
}

func receiptNodes(results []wire.Result) []*node {
	nodes := make([]*node, len(results))
	for i := range results {
		r := &results[i]
		nodes[i] = &node{Ref: r.Ref, fate: outcomeFates[r.Outcome], Reason: r.Reason, Detail: r.Detail, cause: namedIn(r.Detail), recorded: true, parentUID: r.Parent}
		if r.WasToStay != "" {
			nodes[i].fate = wasToStay
		}
	}
	return nodes
}

func inventoryNodes(objects []wire.Object) []*node {
	nodes := make([]*node, len(objects))
	for i := range objects {
		o := &objects[i]
		nodes[i] = &node{Ref: o.Ref, fate: fateOf(o), Reason: o.Reason, Detail: o.Detail, Note: string(o.Origin), cause: namedIn(o.Detail), recorded: true, parentUID: o.Parent}
	}
	return nodes
}

func fateOf(o *wire.Object) fate {
	switch {
	case o.State == model.Gone:
		return gone
	case o.Reason.Leak():
		return leaked
	case o.State == model.Released:
		return released
	case o.Reason != "":
		return kept
	}
	return live
}

var objectAtEnd = regexp.MustCompile(` ([A-Z][A-Za-z0-9]*)/(?:([a-z0-9-]+)/)?([^\s/]+)$`)

// namedIn returns the object whose name ends a keep's detail, or nil. The store
// has the cause of a keep only in these words, and they serve only for a link.
func namedIn(detail string) *model.Ref {
	parts := objectAtEnd.FindStringSubmatch(detail)
	if parts == nil {
		return nil
	}
	return &model.Ref{Kind: parts[1], Namespace: parts[2], Name: parts[3]}
}
