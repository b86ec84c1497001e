package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// Guard is why the system may not delete an object. The zero value lets it.
type Guard struct {
	// Reason is adopted, released or unproven for the object itself, and shared-namespace or takes-along for what would go with it.
	Reason model.Reason
	Detail string
	// UnlessOrphaning is true if a DELETE that orphans the object's dependents is harmless.
	UnlessOrphaning bool
}

// chooseGuarded comes once every verdict is known. It follows the edges back from each object that is not the system's to delete.
func (j *judging) chooseGuarded() {
	if !j.Guarded {
		return
	}
	var queue []*Verdict
	for i := range j.verdicts {
		v := &j.verdicts[i]
		if v.Action == model.None || v.Unrecorded || (v.Live != nil && v.Live.Terminating) {
			continue
		}
		v.Guard = j.guardOf(v)
		if v.Guard.Reason != "" {
			queue = append(queue, v)
		}
	}
	for i := 0; i < len(queue); i++ {
		below := queue[i]
		for e := range j.Graph.To(below.UID, graph.Takes) {
			v := j.byUID[e.From.UID]
			if !isTheSystems(v) || !j.carries(e) {
				continue
			}
			if v.Guard.Reason == "" {
				queue = append(queue, v)
			}
			v.Guard = v.Guard.with(e.Link, e.To)
		}
	}
}

// isTheSystems tells whether a verdict, which may be nil, is of a live object that the system may set out to delete.
func isTheSystems(v *Verdict) bool {
	return v != nil && !v.Unrecorded && v.State == model.Live && v.Live != nil && !v.Live.Terminating
}

// guardOf looks at an object, and at what it would take along directly.
func (j *judging) guardOf(v *Verdict) (guard Guard) {
	switch {
	case v.ReleasedBy != "":
		return Guard{Reason: model.ReasonReleased}
	case v.Origin == model.Adopted:
		return Guard{Reason: model.ReasonAdopted}
	case !isTheSystems(v):
	default:
		for _, m := range v.Content.Unwatched {
			guard = guard.with(graph.Content, m)
		}
		edges := slices.SortedFunc(j.Graph.From(v.UID, graph.Takes), func(a, b graph.Edge) int { return byName(a.To, b.To) })
		for _, e := range edges {
			if j.isForeign(e, v) && j.carries(e) {
				guard = guard.with(e.Link, e.To)
			}
		}
	}
	// A list found it, so it may well be someone else's.
	if v.Origin == model.Unproven && v.State == model.Live && !v.Born && guard.Reason != model.ReasonSharedNamespace {
		return Guard{Reason: model.ReasonUnproven}
	}
	return guard
}

// with adds an object that would be taken along. The first is named, unless a later one cannot be orphaned.
func (g Guard) with(link *graph.Link, taken *model.Meta) Guard {
	if g.Reason != "" && (!g.UnlessOrphaning || link == graph.Owner) {
		return g
	}
	g = Guard{Reason: model.ReasonTakesAlong, Detail: link.Verb + " " + taken.Ref().String(), UnlessOrphaning: link == graph.Owner}
	if link == graph.Content {
		g.Reason = model.ReasonSharedNamespace
	}
	return g
}

// carries tells whether a DELETE at the start of an edge would cost the object at its end.
func (j *judging) carries(e graph.Edge) bool {
	switch {
	case e.To.Terminating:
		return false
	case e.Link == graph.Content:
		return !j.comesWithNamespace(e.To)
	case e.Link != graph.Owner:
		return true
	}
	// Kubernetes leaves a dependent alone while an owner lives that is not the system's to delete.
	for other := range j.Graph.To(e.To.UID, graph.Takes) {
		v := j.byUID[other.From.UID]
		if isOwner(other) && other.From != e.From && !other.From.Terminating && (v == nil || v.ReleasedBy != "" || v.Origin == model.Adopted) {
			return false
		}
	}
	return true
}

// isForeign tells whether the end of an edge is another's, or has to stay for another's sake.
func (j *judging) isForeign(e graph.Edge, from *Verdict) bool {
	v := j.byUID[e.To.UID]
	switch {
	case v == nil || v.Unrecorded:
		return true
	case v.Action != model.Keep || v.Term == Blocking:
		return false
	case v.Origin == model.Derived && v.Parent == from.UID && !v.Disowned && from.Action == model.Keep && v.Reason == from.Reason:
		return false // it only shares its parent's fate
	}
	switch v.Reason {
	case model.ReasonAdopted, model.ReasonReleased, model.ReasonUnproven, model.ReasonKeepMarker, model.ReasonClaimedElsewhere:
		return true
	case model.ReasonVolume:
		return e.Link == graph.Content // the system may delete its own data, but not by the way
	default:
		return v.Own
	}
}
