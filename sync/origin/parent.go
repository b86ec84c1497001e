package origin

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// Plausible tells whether an object may have been made from a source at all.
// If not, it is none of the source's cluster's business.
func Plausible(m *model.Meta, source graph.Source) bool {
	maker := func(w model.Writer) bool { return !w.Status && match.Name(source.Makers, w.Manager) }
	switch {
	case m.Provisioned:
		return source.Created <= m.Created
	case source.Mention != nil:
		return slices.ContainsFunc(m.WritersIn(source.Mention.Writers), maker)
	}
	writers := m.First().Writers
	stranger := func(w model.Writer) bool { return w.Counts() && w.Has(model.OwnsBody) && w.Time <= m.Created+slack }
	creator := whoCreated(m, source.Makers, 0).party
	// A set takes up the claims that an earlier one of its name has left.
	return (source.Created <= m.Created || m.Is(model.PersistentVolumeClaim)) &&
		(creator == suspect || (creator == unknown && slices.ContainsFunc(writers, maker) && !slices.ContainsFunc(writers, stranger)))
}

// ChooseParent picks the recorded object that says most about m, or returns nil.
// sources are the plausible ones, and recordOf returns nil for what is not recorded.
func ChooseParent(m *model.Meta, sources []graph.Source, recordOf func(uid string) *model.Record) *Parent {
	var best *Parent
	bestRank := -1
	consider := func(uid string, source *graph.Source, rank int) {
		if rank <= bestRank || uid == m.UID {
			return
		}
		if r := recordOf(uid); r != nil {
			best, bestRank = &Parent{r, source}, rank
		}
	}
	// A name comes first, since a StatefulSet may own its claims for a while. A
	// mention comes last, since controllers pass labels on to what they own.
	const byMention, byOwner, fromTheStart, asController, byName = 0, 1, 2, 1, 5
	for _, owner := range m.Owners {
		rank := byOwner
		if m.First().OwnedBy(owner.UID) {
			rank += fromTheStart
		}
		if owner.Controller {
			rank += asController
		}
		consider(owner.UID, nil, rank)
	}
	for i, source := range sources {
		if source.Mention == nil {
			consider(source.UID, &sources[i], byName)
		} else {
			consider(source.UID, &sources[i], byMention)
		}
	}
	return best
}

// Tie fills in what ties an object to the parent. Nil is no parent.
func (p *Parent) Tie(f *model.Facts) {
	if p == nil {
		return
	}
	f.Parent, f.ByName = p.UID, p.Source != nil
	if p.Source != nil && p.Source.Mention != nil {
		f.Mention = p.Source.Mention.String()
	}
}

func (p *Parent) tiedIn(s *model.Sight) bool {
	switch {
	case p.Source == nil:
		return s.OwnedBy(p.UID)
	case p.Source.Mention == nil:
		return true
	}
	_, mentioned := s.Mention(p.Source.Mention.String())
	return mentioned
}

func (s Sighting) byParent() Verdict {
	m, p := s.Meta, s.Parent
	if creator := whoCreated(m, s.Rules.Managers, 0); creator.party == suspect && (m.Born || p.Created <= m.Created) && p.Source == nil {
		return Verdict{Origin: model.Created, Evidence: creator.words, Firm: creator.lasting}
	}
	switch {
	case p.Source == nil && s.hasOnlyItsOwner():
		return Verdict{Origin: model.Created, Evidence: "the system gave it the owner " + p.String() + " in the second of its creation, and it has no other field or manager"}
	case p.Source == nil:
		return s.byOwner()
	case m.Provisioned:
		return derived("it was provisioned for " + p.String())
	case p.Source.Mention == nil && p.Created > m.Created:
		return unproven("Kubernetes made it for an earlier namesake of " + p.String())
	case p.Source.Mention == nil:
		return derived("Kubernetes made it for " + p.String())
	}
	switch creator := whoCreated(m, p.Source.Makers, 0); {
	case creator.party == another:
		return adopted(creator.words + ", and then taken over for " + p.String())
	case creator.party == unknown:
		return unproven("it names " + p.String() + ", but " + creator.words)
	case p.Created > m.Created:
		return unproven("it names " + p.String() + ", but is older than that")
	default:
		v := derived("it was made for " + p.String() + ": " + creator.words)
		v.Firm = creator.lasting
		return v
	}
}

// hasOnlyItsOwner is true for an object that the system created with nothing but an ownerReference.
// One that was there before would have its maker's entry or, had it been created empty, none at all.
func (s Sighting) hasOnlyItsOwner() bool {
	m, first := s.Meta, s.Meta.First()
	ref, _ := first.Owner(s.Parent.UID)
	if len(first.Writers) != 1 || !ref.Writers.Has(0) || len(first.Fields) > 0 || s.Parent.Created > m.Created {
		return false
	}
	w := first.Writers[0]
	return s.Rules.System(w.Manager) && !w.Apply && !w.Has(model.OwnsBody) && !restored(m, w) && w.Time <= m.Created+slack
}

func (s Sighting) byOwner() Verdict {
	m, first, owner := s.Meta, s.Meta.First(), s.Parent.String()
	if m.Born {
		return derived("a watch saw it created with the owner " + owner)
	}
	ref, _ := first.Owner(s.Parent.UID)
	setters := first.WritersIn(ref.Writers)
	var managers []string
	for _, w := range setters {
		managers = append(managers, w.Manager)
	}
	creator := whoCreated(m, managers, 0)
	hasBody := slices.ContainsFunc(setters, owning(model.OwnsBody))
	atBirth := func(w model.Writer) bool { return w.Time <= m.Created+slack }
	// A quick write to the body, or a body that the setter has no part in, may be the true creator's.
	contested := slices.ContainsFunc(first.Writers, func(w model.Writer) bool {
		return len(setters) > 0 && w.Counts() && !slices.Contains(managers, w.Manager) && w.Has(model.OwnsBody) && (atBirth(w) || !hasBody)
	})
	// So may a maker that left no entry, and one whose map the setter only filled.
	contested = contested || len(setters) == 0 || slices.ContainsFunc(setters, func(w model.Writer) bool { return w.Counts() && !w.Apply && w.Has(model.OwnsKeysOnly) })
	switch {
	case len(setters) > 0 && creator.party == another:
		return adopted(creator.words + ", and then given the owner " + owner)
	case s.Parent.Created > m.Created:
		return unproven("it is older than its owner " + owner)
	case ref.Controller && (creator.party == suspect || !contested):
		return derived("its controller is " + owner + ", which is no younger")
	// A person may give an object of theirs an owner at once. A network plugin
	// makes its own for a Pod, or names it after the Pod and goes on writing to it.
	case creator.party == suspect && s.Parent.GroupKind() == model.Pod && (slices.ContainsFunc(setters, atBirth) || m.Name == s.Parent.Name):
		return derived("it was made with the owner " + owner + ": " + creator.words)
	}
	return unproven("nothing shows that it had the owner " + owner + " from the start")
}
