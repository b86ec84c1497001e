package plan

import "inventoryd.dev/inventoryd/model"

// linkDerived keeps what a controller made from an object that stays, and what
// another owner that stays holds too.
func linkDerived(j *judging) {
	for v := range j.deleting {
		if v.Origin != model.Derived {
			continue
		}
		if parent := j.parentOf(v); parent != nil {
			j.followers[parent.UID] = append(j.followers[parent.UID], link{v, func(k Keep) Keep {
				return Keep{Reason: k.Reason, Detail: "derived from " + parent.String()}
			}})
		}
		for _, owner := range v.Owners {
			if owner.UID != v.Parent && !owner.Terminating {
				j.keepWith(owner, v, func(Keep) Keep {
					return Keep{model.ReasonInUse, "also owned by " + owner.Ref().String(), ForNow}
				})
			}
		}
	}
}

// parentOf returns a derived object's nearest ancestor that is still there. Its
// lineage is known to be created, so the chain has an end.
func (j *judging) parentOf(v *Verdict) *Verdict {
	for r := v.Record; r.Origin == model.Derived; r = j.record(r.Parent) {
		if parent := j.byUID[r.Parent]; parent != nil && parent.Action != model.None {
			return parent
		}
	}
	return nil
}
