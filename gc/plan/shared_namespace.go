package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// linkContent keeps a namespace or CRD unless all that it holds is known to be
// leaving, because deleting it would take the rest too.
func linkContent(j *judging, v *Verdict) {
	if !v.GroupKind().IsContainer() {
		return
	}
	reason, link := model.ReasonSharedNamespace, graph.Content
	if v.GroupKind() == model.CRD {
		reason, link = model.ReasonCRD, graph.Instance
	}
	content := slices.Clone(v.Content.Unwatched)
	for e := range j.Graph.From(v.UID, graph.Takes) {
		if e.Link == link && (link == graph.Instance || !j.comesWithNamespace(e.To)) {
			content = append(content, e.To)
		}
	}
	j.keepWithAny(content, v, reason, link)
	if !v.Content.Complete {
		j.keepUnverified(v)
	}
}

// keepWithAny keeps v if any of some objects that it would take along stays.
func (j *judging) keepWithAny(taken []*model.Meta, v *Verdict, reason model.Reason, link *graph.Link) {
	term := func(m *model.Meta) Term {
		if j.isLeaving(m) || j.isOwnerless(m) {
			return ForNow
		}
		return ForGood
	}
	keepWith := func(m *model.Meta) {
		j.keepWith(m, v, func(Keep) Keep { return Keep{reason, link.Verb + " " + m.Ref().String(), term(m)} })
	}
	// Of the foreign objects, one of each term says enough: the first by name.
	var foreign [ForNow + 1]*model.Meta
	for _, m := range taken {
		switch first := &foreign[term(m)]; {
		case j.byUID[m.UID] != nil || j.comesWithNamespace(m):
			keepWith(m)
		case *first == nil || byName(m, *first) < 0:
			*first = m
		}
	}
	for _, m := range foreign {
		if m != nil {
			keepWith(m)
		}
	}
}

// isOwnerless tells whether an object's owners have all gone, so that Kubernetes is about to delete it.
func (j *judging) isOwnerless(m *model.Meta) bool {
	if len(m.Owners) == 0 {
		return false
	}
	for e := range j.Graph.To(m.UID, graph.Takes) {
		if e.Link == graph.Owner {
			return false
		}
	}
	return true
}

// comesWithNamespace is true for what is in a namespace only because the namespace is there.
func (j *judging) comesWithNamespace(m *model.Meta) bool {
	recorded := j.byUID[m.UID]
	switch {
	case m.Namespace == "" || len(m.Keep) > 0 || (recorded != nil && recorded.ReleasedBy != ""):
		return false
	case m.Is(model.Lease) && recorded == nil:
		return true
	}
	return preset.IsFixture(m) ||
		slices.ContainsFunc(j.IgnoreInNamespace, func(n NamedKind) bool { return n.Kind.Fits(m.Kind) && match.Name([]string{n.Name}, m.Name) })
}
