package plan

import "inventoryd.dev/inventoryd/model"

// chooseOrphans finds the deletes that would cascade to something that stays,
// however many owners lie between.
func (j *judging) chooseOrphans() {
	var shield func(owner *Verdict)
	shield = func(owner *Verdict) {
		if owner == nil || owner.Action != model.Delete || owner.Orphan {
			return
		}
		owner.Orphan = true
		for _, next := range owner.Live.Owners {
			shield(j.byUID[next.UID])
		}
	}
	for v := range j.deleting {
		for _, dependent := range v.Dependents {
			if d := j.byUID[dependent.UID]; d == nil || d.Action != model.Delete {
				shield(v)
			}
		}
	}
	// A child that cannot be read just now is known from its record.
	for i := range j.verdicts {
		if v := &j.verdicts[i]; v.Action == model.Keep && v.Live == nil && !v.ByName {
			shield(j.byUID[v.Parent])
		}
	}
}
