package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// linkTakesAlong keeps an object whose DELETE would take along something that
// stays, in a way that cannot be cut. Namespaces and CRDs have reasons of their own.
func linkTakesAlong(j *judging, v *Verdict) {
	if p := v.Live.Pruner; p != nil && p.Prunes && p.Remote {
		j.propose(v, Keep{Reason: model.ReasonTakesAlong, Detail: "its finalizer would prune another cluster"})
	}
	var links []*graph.Link
	taken := map[*graph.Link][]*model.Meta{}
	for e := range j.Graph.From(v.UID, graph.Takes) {
		if e.Link == graph.Owner || e.Link == graph.Content || e.Link == graph.Instance || e.To.Terminating {
			continue
		}
		if taken[e.Link] == nil {
			links = append(links, e.Link)
		}
		taken[e.Link] = append(taken[e.Link], e.To)
	}
	for _, link := range links {
		// What needs the object says more: a token Secret's account is in use.
		j.keepWithAny(slices.DeleteFunc(taken[link], func(m *model.Meta) bool { return j.needs(m, v) }), v, model.ReasonTakesAlong, link)
	}
}

// needs tells whether linkInUse keeps v for the sake of m.
func (j *judging) needs(m *model.Meta, v *Verdict) bool {
	for e := range j.Graph.From(m.UID, graph.Needs) {
		if e.To.UID == v.UID {
			return !j.IgnoreNeeds && !j.isLeaving(m)
		}
	}
	return false
}
