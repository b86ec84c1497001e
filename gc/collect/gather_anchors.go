package collect

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/origin"
)

// inView tells whether all that an anchor may own is in the session's cache.
func (g *gathering) inView(anchor *model.Meta) bool {
	return g.session != nil && g.Home != "" && (anchor.Namespace == "" || g.session.Covers(anchor.Namespace))
}

// ownedByAnchors returns the anchors in view and their dependents at any depth, owners first.
func (g *gathering) ownedByAnchors(view observe.View) (found []*model.Meta) {
	seen := map[string]bool{}
	for _, anchor := range g.Anchors.Objects {
		if g.inView(anchor) {
			found, seen[anchor.UID] = append(found, cmp.Or(view.Object(anchor.UID), anchor)), true
		}
	}
	for i := 0; i < len(found) && g.Anchors.Delete; i++ {
		for _, m := range view.Dependents(found[i].UID) {
			if !seen[m.UID] {
				found, seen[m.UID] = append(found, m), true
			}
		}
	}
	return found
}

func (g *gathering) isAnchor(m *model.Meta) bool {
	return slices.ContainsFunc(g.Anchors.Objects, func(anchor *model.Meta) bool { return anchor.UID == m.UID })
}

// addAnchors returns more roots for the graph. If inventoryd deletes the anchors,
// what they own is judged by the same rules as the inventory, recorded or not.
func (g *gathering) addAnchors(view observe.View) []*model.Meta {
	owned := g.ownedByAnchors(view)
	for _, m := range owned {
		if g.isAnchor(m) {
			g.input.Anchors = append(g.input.Anchors, m)
		}
		if g.records[m.UID] != nil || !g.Anchors.Delete {
			continue
		}
		o := plan.Object{Record: g.standIn(m), Unrecorded: true}
		g.describe(view, &o, m)
		o.Anchor = g.isAnchor(m)
		g.input.Objects, g.records[m.UID] = append(g.input.Objects, o), o.Record
	}
	g.input.FirstAnchorWaits = len(g.input.Anchors) > 0 && slices.Contains(g.input.Anchors[0].Finalizers, v1alpha1.AnchorFinalizer)
	return owned
}

// standIn returns a record for an object that has none. An ownerReference asks
// for the object to go with its owner, so only proof that it is another's keeps it.
func (g *gathering) standIn(m *model.Meta) *model.Record {
	r := &model.Record{Ref: m.Ref(), State: model.Live, Facts: model.Facts{Origin: model.Created, Resource: m.Kind.Resource, Created: m.Created}}
	if g.isAnchor(m) {
		return r
	}
	parent := origin.ChooseParent(m, nil, func(uid string) *model.Record { return g.records[uid] })
	parent.Tie(&r.Facts)
	r.Origin = model.Derived
	verdict := origin.Judge(origin.Sighting{Meta: m, Rules: g.rules, Parent: parent})
	if verdict.Origin == model.Adopted && !slices.Contains(g.Anchors.Credentials, m.Ref().Named()) {
		r.Origin, r.Evidence = model.Adopted, verdict.Evidence
	}
	return r
}

// addAnchorsElsewhere gives a plan the DELETEs of the anchors that are not on the target.
func (g *gathering) addAnchorsElsewhere() {
	for _, m := range g.Anchors.Objects {
		if g.Anchors.Delete && !g.inView(m) && g.records[m.UID] == nil {
			g.input.Objects = append(g.input.Objects, plan.Object{Record: g.standIn(m), Live: m, Anchor: true, Unrecorded: true})
		}
	}
}
