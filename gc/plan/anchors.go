package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// deletesAnchor tells whether a verdict, which may be nil, is that of an anchor that inventoryd deletes. Nothing keeps one.
func (j *judging) deletesAnchor(v *Verdict) bool {
	return j.DeleteAnchors && v != nil && v.Anchor && v.Live != nil
}

// cascade returns, by UID, the anchors and all that Kubernetes deletes with
// them, each with its anchor. passes is asked about each edge that would carry the cascade on.
func (j *judging) cascade(passes func(e graph.Edge, anchor *model.Meta) bool) map[string]*model.Meta {
	doomed := make(map[string]*model.Meta, len(j.Anchors))
	queue := slices.Clone(j.Anchors)
	for _, anchor := range j.Anchors {
		doomed[anchor.UID] = anchor
	}
	// Kubernetes leaves a dependent alone while any of its owners lives.
	hasOwnerLeft := func(m *model.Meta) bool {
		for e := range j.Graph.To(m.UID, graph.Takes) {
			if isOwner(e) && doomed[e.From.UID] == nil && j.deletion(e.From.UID) == nil {
				return true
			}
		}
		return false
	}
	for i := 0; i < len(queue); i++ {
		anchor := doomed[queue[i].UID]
		for e := range j.Graph.From(queue[i].UID, graph.Takes) {
			if doomed[e.To.UID] == nil && passes(e, anchor) && (!isOwner(e) || !hasOwnerLeft(e.To)) {
				doomed[e.To.UID], queue = anchor, append(queue, e.To)
			}
		}
	}
	return doomed
}

// followAnchors works out what to cut loose from the anchors that inventoryd
// deletes, and which keeps go with an anchor all the same.
func (j *judging) followAnchors() {
	// systems holds what is of a kind in leave, or goes with such an object. Nothing is cut there.
	systems := map[string]bool{}
	doomed := j.cascade(func(e graph.Edge, anchor *model.Meta) bool {
		deleted, v := j.byUID[anchor.UID], j.byUID[e.To.UID]
		systems[e.To.UID] = systems[e.From.UID] || model.AnyFits(j.Leave, e.To.Kind)
		if !j.deletesAnchor(deleted) || !isOwner(e) || systems[e.To.UID] || !j.outlivesAnchor(v, anchor) {
			return true
		}
		deleted.Cut = append(deleted.Cut, e)
		return false
	})
	for i := range j.verdicts {
		switch v, anchor := &j.verdicts[i], doomed[j.verdicts[i].UID]; {
		case anchor == nil || v.Anchor:
		case v.Unrecorded && j.deletesAnchor(j.byUID[anchor.UID]):
			j.byUID[anchor.UID].TakesAlong = append(j.byUID[anchor.UID].TakesAlong, v.Live)
		case v.Action == model.Keep:
			v.GoesWith = anchor
		}
	}
}

// outlivesAnchor tells whether an object stays, or has to wait for its own turn.
func (j *judging) outlivesAnchor(v *Verdict, anchor *model.Meta) bool {
	switch {
	case v == nil || v.Action != model.Delete:
		return true
	case v.Unrecorded:
		return false
	// A finalizer holds the first anchor, and so its dependents, until the end.
	case anchor == j.Anchors[0] && j.FirstAnchorWaits:
		return false
	}
	// What an anchor's own controller made, such as its Pods, stops with it.
	return v.GroupKind().IsContainer() || v.Wave.Stage == StageAccess || (v.Origin != model.Derived && mayRunController(v))
}
