package plan

import "inventoryd.dev/inventoryd/model"

// chooseOrphans finds the deletes that would cascade to something that stays,
// or to something that has to wait for its own turn, however many owners lie between.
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
		if len(v.Live.Owners) > 0 && mustWait(v) {
			for owner := range j.owners(v) {
				if v.Wave.Stage >= StageNamespaces || owner.Wave.Stage <= StageFinalized {
					shield(owner)
				}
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

// mustWait is true for a namespace or CRD, which a cascade would delete with no
// look at its content, and for what may be an operator or its rights.
func mustWait(v *Verdict) bool {
	if stage := v.Wave.Stage; stage == StageNamespaces || stage == StageCRDs {
		return v.Live.Is(model.Namespace) || v.Live.Is(model.CRD)
	}
	runs := isWorkload(v.Live) || v.Live.Is(model.ServiceAccount) || v.Group == model.Role.Group
	return runs && v.Origin == model.Created && v.Wave.Stage > StageFinalized && v.Wave.Stage < StageNamespaces
}

// owners returns the deletes from which a cascade would reach v.
func (j *judging) owners(v *Verdict) map[*Verdict]bool {
	found := map[*Verdict]bool{}
	for queue := []*Verdict{v}; len(queue) > 0; queue = queue[1:] {
		for _, ref := range queue[0].Live.Owners {
			if owner := j.byUID[ref.UID]; owner != nil && owner.Action == model.Delete && !found[owner] {
				queue, found[owner] = append(queue, owner), true
			}
		}
	}
	return found
}
