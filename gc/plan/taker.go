package plan

import (
	"cmp"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// Taker returns the nearest object whose DELETE would take this one along, or nil.
// It places the object in a tree, and no verdict depends on it.
func (v *Verdict) Taker() *model.Meta {
	var nearest graph.Edge
	for e := range v.Graph.To(v.UID, graph.Takes) {
		if nearest.Link == nil || cmp.Or(v.distance(e)-v.distance(nearest), byName(e.From, nearest.From)) < 0 {
			nearest = e
		}
	}
	return nearest.From
}

// distance ranks the edges that end at the object. A namespace or CRD holds much else, so it says the least.
func (v *Verdict) distance(e graph.Edge) int {
	switch {
	case e.Link == graph.Owner && e.From.UID == v.Parent:
		return 0
	case e.Link == graph.Owner:
		return 1
	case e.Link == graph.Content:
		return 3
	case e.Link == graph.Instance:
		return 4
	}
	return 2
}
