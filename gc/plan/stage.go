package plan

import (
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// Stage is a tier of a removal. Each is gone before the next starts.
type Stage int

// The stages, in order.
const (
	// StageAnchors holds the anchors of a protected cluster.
	StageAnchors Stage = iota
	// StageAggregated holds the objects of an aggregated API, which cannot be reached once its APIService has gone.
	StageAggregated
	// StageAdmission holds what could refuse the later deletes, or fail them once its server has gone.
	StageAdmission
	// StageFinalized holds what has a finalizer that a running controller must clear.
	StageFinalized
	// StageFinalizedWorkloads holds those of them that are, or take along, a workload. That may be the others' controller.
	StageFinalizedWorkloads
	// StageCustom holds the other custom resources, which a finalizer may have needed, while their controllers still run.
	StageCustom
	// StageWorkloads holds them and whatever takes one along. Pods use Secrets, volumes and rights as they stop.
	StageWorkloads
	StageRest
	// StageNamespaces and StageCRDs take their content along, so they wait until there is none.
	StageNamespaces
	StageCRDs
	// StageAccess holds what grants the identity in use. It goes in one step.
	StageAccess

	stageCount
)

// ownStage is where an object belongs by itself.
func ownStage(v *Verdict) Stage {
	m := v.Live
	switch {
	case m.Kind.Aggregated:
		return StageAggregated
	case m.Is(model.APIService) || m.Kind.Group == model.ValidatingWebhooks.Group:
		return StageAdmission
	case m.Is(model.Namespace):
		return StageNamespaces
	case m.Is(model.CRD):
		return StageCRDs
	case graph.AwaitsController(m):
		return withWorkload(StageFinalized, m.Kind.IsWorkload())
	case !m.Kind.Builtin:
		return StageCustom
	}
	return withWorkload(StageRest, m.Kind.IsWorkload())
}

// withWorkload is the stage of an object that is, or takes along, a workload.
func withWorkload(stage Stage, workload bool) Stage {
	switch {
	case workload && stage == StageFinalized:
		return StageFinalizedWorkloads
	case workload && (stage == StageCustom || stage == StageRest):
		return StageWorkloads
	}
	return stage
}

// assignStages sets each delete's Wave.Stage, before any edge moves it up.
func (j *judging) assignStages() {
	for v := range j.candidates {
		v.Wave.Stage = ownStage(v)
	}
	for v := range j.candidates {
		if v.Live.Kind.IsWorkload() {
			for _, taker := range j.takersOf(v, isTeardown) {
				taker.Wave.Stage = withWorkload(taker.Wave.Stage, true)
			}
		}
	}
	for v := range j.candidates {
		if parent := j.lateParent(v); parent != nil {
			v.Wave.Stage = parent.Wave.Stage
		}
	}
	j.assignAccess()
}

// isTeardown is true of the edges along which a DELETE starts other deletes in the removal's own time.
func isTeardown(e graph.Edge) bool { return e.Link == graph.Owner || e.Link == graph.Prune }

// takersOf returns the deletes from which a chain of some edges reaches v. No
// anchor is among them, since what has to wait is cut loose from those.
func (j *judging) takersOf(v *Verdict, along func(graph.Edge) bool) (takers []*Verdict) {
	var seen map[*Verdict]bool
	for i, at := 0, v; ; i++ {
		for e := range j.Graph.To(at.UID, graph.Takes) {
			taker := j.deletion(e.From.UID)
			if taker == nil || taker == v || seen[taker] || !along(e) || j.deletesAnchor(taker) {
				continue
			}
			if seen == nil {
				seen = map[*Verdict]bool{}
			}
			seen[taker], takers = true, append(takers, taker)
		}
		if i == len(takers) {
			return takers
		}
		at = takers[i]
	}
}

// lateParent returns the namespace or CRD that a derived object has to follow,
// since its controller would make it again. One that needs a controller, or has
// dependents that the namespace would not orphan, goes first all the same.
func (j *judging) lateParent(v *Verdict) *Verdict {
	parent := j.parentOf(v)
	if parent == nil || parent.Action != model.Delete || !parent.GroupKind().IsContainer() || j.deletesAnchor(parent) {
		return nil
	}
	for range j.Graph.From(v.UID, graph.Takes) {
		return nil
	}
	if ownStage(v) <= StageFinalizedWorkloads || v.GroupKind().IsContainer() {
		return nil
	}
	return parent
}

// assignAccess puts last what grants the identity, whatever would take that
// along, and what their controllers would make again.
func (j *judging) assignAccess() {
	var queue []*Verdict
	last := func(v *Verdict) {
		if v != nil && v.Action == model.Delete && v.Wave.Stage != StageAccess && !j.deletesAnchor(v) {
			v.Wave.Stage, queue = StageAccess, append(queue, v)
		}
	}
	for v := range j.candidates {
		if v.Access {
			last(v)
		}
	}
	if len(queue) == 0 {
		return
	}
	children := map[*Verdict][]*Verdict{}
	for v := range j.candidates {
		if parent := j.parentOf(v); parent != nil && ownStage(v) > StageAdmission && (!parent.GroupKind().IsContainer() || j.lateParent(v) != nil) {
			children[parent] = append(children[parent], v)
		}
	}
	for i := 0; i < len(queue); i++ {
		for e := range j.Graph.To(queue[i].UID, graph.Takes) {
			last(j.byUID[e.From.UID])
		}
		for _, child := range children[queue[i]] {
			last(child)
		}
	}
}
