package collect

import (
	"reflect"
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// A long wave outlasts the state that it was judged on, so each object is held against the cache just before its DELETE.

func (r *run) newest(m *model.Meta) *model.Meta {
	if cached := r.tracker.Cached(m.UID); cached != nil && cached.Seen > m.Seen {
		return cached
	}
	return m
}

// stillHolds tells whether a verdict is also right for the version m.
func (r *run) stillHolds(a *attempt, m *model.Meta) (holds bool) {
	r.tracker.Read(func(view observe.View) { holds = !r.takesMore(view, &a.Verdict, map[string]bool{}) })
	return holds && sameEvidence(a.Live, m)
}

// takesMore tells whether deleting an object would now take along what the plan did not see, or saw otherwise.
func (r *run) takesMore(view observe.View, v *plan.Verdict, visited map[string]bool) bool {
	edges := graph.Known{Index: view}.Taken(v.Live)
	if len(edges) == 0 || visited[v.UID] {
		return false
	}
	visited[v.UID] = true
	seen := map[string]*model.Meta{}
	for e := range v.Graph.From(v.UID, graph.Takes) {
		seen[e.To.UID] = e.To
	}
	orphans := v.Orphan && len(visited) == 1 // only the first DELETE of a cascade can
	return slices.ContainsFunc(edges, func(e graph.Edge) bool {
		before, next := seen[e.To.UID], r.judged[e.To.UID]
		switch {
		case e.Link == graph.Owner && orphans:
			return false
		case before == nil || !sameEvidence(before, e.To):
			return true
		case next == nil:
			return e.Link == graph.Owner // of other edges the plan has judged that they harm nothing
		}
		return r.takesMore(view, next, visited)
	})
}

// sameEvidence tells whether two versions differ in nothing that a verdict rests on.
func sameEvidence(a, b *model.Meta) bool {
	if a == b {
		return true
	}
	sameOwner := func(x, y model.Owner) bool { return x.UID == y.UID }
	return slices.EqualFunc(a.Owners, b.Owners, sameOwner) && slices.Equal(a.Keep, b.Keep) && observe.SameFields(a, b) &&
		slices.Equal(graph.ThirdPartyFinalizers(a), graph.ThirdPartyFinalizers(b)) && a.Reclaimed == b.Reclaimed && reflect.DeepEqual(a.Pruner, b.Pruner)
}
