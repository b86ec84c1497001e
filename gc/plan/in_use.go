package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// linkInUse keeps what an object that stays needs.
func linkInUse(j *judging, v *Verdict) {
	if j.IgnoreNeeds {
		return
	}
	var users []*model.Meta
	for e := range j.Graph.To(v.UID, graph.Needs) {
		if !j.isLeaving(e.From) {
			users = append(users, e.From)
		}
	}
	slices.SortFunc(users, byName)
	for _, user := range users {
		j.keepWith(user, v, func(Keep) Keep { return Keep{model.ReasonInUse, "by " + user.Ref().String(), ForNow} })
	}
}

func byName(a, b *model.Meta) int { return a.Ref().Compare(b.Ref()) }

// isLeaving tells whether an object goes whatever the plan says: it is terminating, or it goes with an anchor.
func (j *judging) isLeaving(m *model.Meta) bool {
	if v := j.byUID[m.UID]; v != nil && !v.Anchor {
		return m.Terminating
	}
	return m.Terminating || j.doomed[m.UID] != nil
}
