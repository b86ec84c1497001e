package plan

import (
	"iter"
	"slices"
)

// group is a delete or, where some have to go before each other, all of those.
type group struct {
	members []*Verdict
	// own is the latest stage of a member, and due the earliest of any member or of what has to follow.
	own, due Stage
	before   []*group
	// waitsFor counts the edges from groups that have no wave yet.
	waitsFor int
}

// groupCycles finds the strongly connected components, by Tarjan's algorithm.
// That finishes each after all that it leads to.
func groupCycles(deletes iter.Seq[*Verdict], before map[*Verdict][]*Verdict) (groups []*group) {
	type mark struct {
		index, low int
		group      *group
	}
	marks := map[*Verdict]*mark{}
	var stack []*Verdict
	var visit func(v *Verdict) *mark
	visit = func(v *Verdict) *mark {
		m, bottom := &mark{index: len(marks), low: len(marks)}, len(stack)
		marks[v], stack = m, append(stack, v)
		for _, next := range before[v] {
			seen := marks[next]
			if seen == nil {
				seen = visit(next)
			}
			if seen.group == nil {
				m.low = min(m.low, seen.low)
			}
		}
		if m.low < m.index {
			return m
		}
		g := &group{members: slices.Clone(stack[bottom:]), due: stageCount}
		stack, groups = stack[:bottom], append(groups, g)
		for _, member := range g.members {
			marks[member].group = g
			g.own, g.due = max(g.own, member.Wave.Stage), min(g.due, member.Wave.Stage)
		}
		for _, member := range g.members {
			for _, next := range before[member] {
				if later := marks[next].group; later != g {
					g.before, g.due = append(g.before, later), min(g.due, later.due)
					later.waitsFor++
				}
			}
		}
		return m
	}
	for v := range deletes {
		if marks[v] == nil {
			visit(v)
		}
	}
	return groups
}
