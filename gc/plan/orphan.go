package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

func isOwner(e graph.Edge) bool { return e.Link == graph.Owner }

// chooseOrphans finds the deletes that would cascade to something that stays,
// or to something that has to wait for its own turn, however many owners lie between.
func (j *judging) chooseOrphans() {
	orphan := func(owner *Verdict) {
		if owner == nil || owner.Orphan || j.deletesAnchor(owner) {
			return
		}
		owner.Orphan = true
		for _, above := range j.takersOf(owner, isOwner) {
			above.Orphan = true
		}
	}
	finalized := j.finalizedWaves()
	for v := range j.candidates {
		for e := range j.Graph.From(v.UID, graph.Takes) {
			if isOwner(e) && j.deletion(e.To.UID) == nil {
				orphan(v)
			}
		}
		for _, owner := range j.takersOf(v, isOwner) {
			if j.overtakes(owner, v, finalized) {
				orphan(owner)
			}
		}
	}
	// A child that may not be read is known from its record.
	for i := range j.verdicts {
		if v := &j.verdicts[i]; v.Action == model.Keep && v.Live == nil && !v.ByName {
			orphan(j.deletion(v.Parent))
		}
	}
}

// finalizedWaves returns those that hold something with a finalizer for a controller to clear.
func (j *judging) finalizedWaves() (waves []Wave) {
	for v := range j.candidates {
		if graph.AwaitsController(v.Live) && !slices.Contains(waves, v.Wave) {
			waves = append(waves, v.Wave)
		}
	}
	return waves
}

// overtakes tells whether a cascade from an owner would delete v too early.
func (j *judging) overtakes(owner, v *Verdict, finalized []Wave) bool {
	if v.Wave.Stage == StageAccess {
		return false
	}
	// A cascade would not look at the content.
	if v.GroupKind().IsContainer() {
		return true
	}
	if owner.Wave.Compare(v.Wave) > 0 {
		return false
	}
	if mayRunController(v) && slices.ContainsFunc(finalized, func(w Wave) bool {
		// What was derived from an object is not the controller of that object's own wave.
		order := w.Compare(owner.Wave)
		return w.Compare(v.Wave) < 0 && (order > 0 || (order == 0 && v.Origin == model.Created))
	}) {
		return true
	}
	for e := range j.Graph.To(v.UID, graph.Needs) {
		user := j.deletion(e.From.UID)
		if user != nil && user != owner && user.Wave.Compare(owner.Wave) >= 0 && !slices.Contains(j.takersOf(user, isOwner), owner) {
			return true
		}
	}
	return false
}

// mayRunController is true for a workload and for what may be its rights.
func mayRunController(v *Verdict) bool {
	return v.GroupKind().IsWorkload() || v.GroupKind() == model.ServiceAccount || v.Group == model.Role.Group
}
