package plan

import (
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// linkDerived keeps what a controller made from an object that stays, and what
// another owner that stays has too.
func linkDerived(j *judging, v *Verdict) {
	if v.Origin != model.Derived {
		return
	}
	if parent := j.parentOf(v); parent != nil && !j.goesFirst(parent) {
		j.follow(parent, v, func(k Keep) Keep { return Keep{Reason: k.Reason, Detail: "derived from " + parent.String()} })
	}
	for e := range j.Graph.To(v.UID, graph.Takes) {
		if owner := e.From; e.Link == graph.Owner && owner.UID != v.Parent && !j.isLeaving(owner) {
			j.keepWith(owner, v, func(Keep) Keep { return Keep{model.ReasonInUse, "also owned by " + owner.Ref().String(), ForNow} })
		}
	}
}

// goesFirst is true for a living anchor, which stays only in that it is not inventoryd's to delete. One that
// lingers during the removal is another matter: its controller would make its children again.
func (j *judging) goesFirst(v *Verdict) bool {
	anchor := j.doomed[v.UID]
	return v.Anchor && anchor != nil && !anchor.Terminating
}

// parentOf returns a derived object's nearest ancestor that is still there. Its
// lineage is known to be created, so the chain has an end.
func (j *judging) parentOf(v *Verdict) *Verdict {
	for r := v.Record; r.Origin == model.Derived && !j.deletesAnchor(j.byUID[r.UID]); r = j.record(r.Parent) {
		if parent := j.byUID[r.Parent]; parent != nil && parent.Action != model.None {
			return parent
		}
	}
	return nil
}
