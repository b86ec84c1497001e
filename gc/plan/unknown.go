package plan

import (
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// keepUnknown keeps what could not be read: it may have changed hands.
func keepUnknown(j *judging, o *Object) (Keep, bool) {
	switch {
	case o.Live == nil && o.Fault.Reason != "":
		return o.Fault, true
	case o.Live == nil:
		return Keep{model.ReasonUnreachable, "it was not read", Blocking}, true
	case j.Veto != nil:
		return *j.Veto, true
	}
	return Keep{}, false
}

// keepUnverified keeps a namespace or CRD whose content is not wholly known.
// That gives way to any reason that holds for good.
func (j *judging) keepUnverified(v *Verdict) {
	keep := v.Content.Fault
	if keep.Reason == "" {
		keep = Keep{Reason: model.ReasonUnverified, Detail: "its content was not listed"}
	}
	turn := max(keep.Term, ForNow)
	j.proposed[turn] = append(j.proposed[turn], proposal{to: v, Keep: keep})
}

// keepExcluded keeps what the caller leaves out of this run.
func keepExcluded(_ *judging, o *Object) (Keep, bool) {
	if o.Excluded == nil {
		return Keep{}, false
	}
	return *o.Excluded, true
}

// linkUnknownEdges makes a delete wait while a kind fails to list that may hold an edge to it.
func linkUnknownEdges(j *judging, v *Verdict) {
	for _, u := range j.Unreadable {
		if u.Builtin && graph.MayLink(u.Kind, u.Namespace, v.Live) {
			j.propose(v, u.Fault)
			return
		}
		// Of a custom kind, only the dependents that were last seen count.
		for e := range j.Graph.From(v.UID, graph.Takes) {
			if e.Link == graph.Owner && e.To.Is(u.GroupKind) {
				j.propose(v, u.Fault)
				return
			}
		}
	}
}

// linkUnreadRecords is for the objects that no list shows, so that only their records say where they are.
func (j *judging) linkUnreadRecords() {
	for i := range j.verdicts {
		v := &j.verdicts[i]
		if v.Action != model.Keep || v.Live != nil {
			continue
		}
		if ns := j.namespaces[v.Namespace]; ns != nil && v.Target == ns.Target {
			j.follow(v, ns, func(Keep) Keep { return Keep{Reason: model.ReasonSharedNamespace, Detail: "holds " + v.String()} })
		}
		// A lack of rights will not pass, so there the owner goes, with Orphan.
		passing := v.Fault.Term == Blocking && v.Fault.Reason != model.ReasonDenied
		if owner := j.deletion(v.Parent); owner != nil && !v.ByName && passing && !j.deletesAnchor(owner) {
			j.proposeFor(&v.Ref, owner, waitsFor(v))
		}
	}
}
