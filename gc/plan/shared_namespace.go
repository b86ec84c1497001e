package plan

import "inventoryd.dev/inventoryd/model"

// linkNamespaces keeps a namespace unless all it holds is known to be leaving,
// because deleting it would take the rest too.
func linkNamespaces(j *judging) {
	namespaces := j.namespaces()
	// An object of a kind that is not served is in no list, and only its record shows it.
	for i := range j.verdicts {
		if v, ns := &j.verdicts[i], namespaces[j.verdicts[i].Namespace]; ns != nil && v.Action == model.Keep && v.Live == nil && v.Target == ns.Target {
			j.followers[v.UID] = append(j.followers[v.UID], link{ns, func(Keep) Keep {
				return Keep{Reason: model.ReasonSharedNamespace, Detail: "holds " + v.String()}
			}})
		}
	}
	for _, v := range namespaces {
		j.keepWithContent(v, model.ReasonSharedNamespace, "holds ", j.matters)
	}
}

// namespaces returns, by name, those that are still to be deleted.
func (j *judging) namespaces() map[string]*Verdict {
	namespaces := map[string]*Verdict{}
	for v := range j.deleting {
		if v.GroupKind() == model.Namespace {
			namespaces[v.Name] = v
		}
	}
	return namespaces
}

// matters is false for what is in a namespace only because the namespace is there.
func (j *judging) matters(m *model.Meta) bool {
	recorded := j.byUID[m.UID]
	switch {
	case len(m.Keep) > 0 || (recorded != nil && recorded.ReleasedBy != ""):
		return true
	case m.Is(model.Lease):
		return recorded != nil
	}
	return !isFurniture(m.Ref())
}

func (j *judging) keepWithContent(v *Verdict, reason model.Reason, verb string, matters func(*model.Meta) bool) {
	// Of the foreign objects, one of each term says enough: the first by name.
	var foreign [ForNow + 1]*model.Meta
	term := func(m *model.Meta) Term {
		if m.Terminating || v.Content.Ownerless[m.UID] {
			return ForNow
		}
		return ForGood
	}
	link := func(m *model.Meta) {
		j.keepWith(m, v, func(Keep) Keep { return Keep{reason, verb + m.Ref().String(), term(m)} })
	}
	for _, m := range v.Content.Objects {
		switch first := &foreign[term(m)]; {
		case !matters(m):
		case j.byUID[m.UID] != nil:
			link(m)
		case *first == nil || m.Ref().Compare((*first).Ref()) < 0:
			*first = m
		}
	}
	for _, m := range foreign {
		if m != nil {
			link(m)
		}
	}
	if !v.Content.Complete {
		j.keepUnverified(v)
	}
}
