package plan

import "inventoryd.dev/inventoryd/model"

// keepReleased keeps what is no longer the cluster's, by the record or by the live object.
func keepReleased(j *judging, o *Object) (Keep, bool) {
	switch l := j.lineageOf(o.Record); {
	case o.ReleasedBy != "":
		return Keep{Reason: model.ReasonReleased, Detail: "by " + o.ReleasedBy}, true
	case o.State == model.Released:
		return Keep{Reason: model.ReasonReleased, Detail: "it lost its marker or its owner"}, true
	case o.Untied != "":
		return Keep{Reason: model.ReasonReleased, Detail: o.Untied}, true
	default:
		return Keep{Reason: model.ReasonReleased, Detail: l.detail(o)}, l.released
	}
}

// keepAdopted keeps what was there before the system came, and what descends from it.
func keepAdopted(j *judging, o *Object) (Keep, bool) {
	l := j.lineageOf(o.Record)
	return Keep{Reason: model.ReasonAdopted, Detail: l.detail(o)}, l.origin == model.Adopted
}

// keepUnproven keeps whatever else is not known to be the system's creation.
func keepUnproven(j *judging, o *Object) (Keep, bool) {
	l := j.lineageOf(o.Record)
	return Keep{Reason: model.ReasonUnproven, Detail: l.detail(o)}, l.origin != model.Created
}

// lineage is where a chain of derived objects starts. Its zero value is unproven.
type lineage struct {
	root     *model.Record
	origin   model.Origin
	released bool
}

func (l lineage) detail(o *Object) string {
	switch l.root {
	case nil:
		return "what it was derived from is not on record"
	case o.Record:
		return o.Evidence
	}
	return "derived from " + l.root.String()
}

func (j *judging) lineageOf(r *model.Record) lineage {
	own := lineage{r, r.Origin, r.Disowned}
	if j.deletesAnchor(j.byUID[r.UID]) {
		return lineage{root: r, origin: model.Created} // whoever made it, it goes
	}
	// What the system made with no marker is the cluster's only while its owner is.
	if onlyOwned := r.Origin == model.Created && !r.Marked && r.Parent != ""; r.Disowned || (r.Origin != model.Derived && !onlyOwned) {
		return own
	}
	l, known := j.lineages[r.UID]
	if !known {
		j.lineages[r.UID] = lineage{} // what a cycle of owners comes back to
		if parent := j.record(r.Parent); parent != nil {
			l = j.lineageOf(parent)
		}
		if r.Origin == model.Created && !l.released {
			l = own
		}
		j.lineages[r.UID] = l
	}
	return l
}

func (j *judging) record(uid string) *model.Record {
	if v := j.byUID[uid]; v != nil {
		return v.Record
	}
	return j.Ancestors[uid]
}
