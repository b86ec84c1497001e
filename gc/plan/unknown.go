package plan

import "inventoryd.dev/inventoryd/model"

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
	j.proposed[turn] = append(j.proposed[turn], proposal{v, keep})
}

// keepHeld keeps what the caller holds back.
func keepHeld(_ *judging, o *Object) (Keep, bool) {
	if o.Hold == nil {
		return Keep{}, false
	}
	return *o.Hold, true
}
