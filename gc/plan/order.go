package plan

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Wave is a set of deletes that run at once.
type Wave struct {
	Stage Stage
	// Step counts the waves before it in the stage.
	Step int
}

// Compare orders waves.
func (w Wave) Compare(o Wave) int { return cmp.Or(int(w.Stage-o.Stage), w.Step-o.Step) }

// order gives each delete its wave. An edge outranks the stages: what has to go
// before an object of an earlier stage moves up to that stage, and goes there as
// late as it can. A cycle goes as one wave.
func (j *judging) order() {
	j.assignStages()
	var ready [stageCount][stageCount][]*group
	for _, g := range groupCycles(j.deleting, j.precedence()) {
		if g.waitsFor == 0 {
			ready[g.due][g.own] = append(ready[g.due][g.own], g)
		}
	}
	for due := range ready {
		for step := 0; ; step++ {
			own := slices.IndexFunc(ready[due][:], func(groups []*group) bool { return len(groups) > 0 })
			if own < 0 {
				break
			}
			wave := ready[due][own]
			ready[due][own] = nil
			for _, g := range wave {
				for _, v := range g.members {
					v.Wave = Wave{Stage(due), step}
				}
				for _, next := range g.before {
					next.waitsFor--
					if next.waitsFor == 0 {
						ready[next.due][next.own] = append(ready[next.due][next.own], next)
					}
				}
			}
		}
	}
}

// precedence returns, for each delete, those that it has to go before.
func (j *judging) precedence() map[*Verdict][]*Verdict {
	before := map[*Verdict][]*Verdict{}
	add := func(first, then *Verdict) {
		ordered := func(v *Verdict) bool {
			return v != nil && v.Action == model.Delete && v.Wave.Stage != StageAccess && !j.deletesAnchor(v)
		}
		if ordered(first) && ordered(then) {
			before[first] = append(before[first], then)
		}
	}
	custom := map[model.GroupKind][]*Verdict{}
	for v := range j.candidates {
		if !v.Live.Kind.Builtin {
			custom[v.GroupKind()] = append(custom[v.GroupKind()], v)
		}
	}
	for v := range j.candidates {
		for _, kind := range preset.AwaitedBy[v.GroupKind()] {
			for _, user := range custom[kind] {
				add(user, v)
			}
		}
		// A derived object follows its parent, whose controller would only make it again.
		if parent := j.lateParent(v); parent != nil {
			add(parent, v)
			continue
		}
		if parent := j.parentOf(v); parent != nil && !parent.GroupKind().IsContainer() && v.Wave.Stage > StageAdmission {
			add(parent, v)
		}
		for e := range j.Graph.From(v.UID, graph.Needs) {
			add(v, j.byUID[e.To.UID])
		}
		// A CRD that needs its conversion webhook moves up, and its instances with it.
		for e := range j.Graph.To(v.UID, graph.Takes) {
			if e.Link == graph.Instance {
				add(v, j.byUID[e.From.UID])
			}
		}
	}
	return before
}
