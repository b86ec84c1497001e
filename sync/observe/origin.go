package observe

import (
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// slack is the most seconds by which two timestamps of one write can differ.
const slack = 1

// parent is a recorded object that another descends from.
type parent struct {
	*model.Record
	// byName is true for a Service's Endpoints and a StatefulSet's claims.
	byName bool
}

// judge says who made an object that carries the marker or has a recorded
// parent, which may be nil. It rests on the object as first seen.
func judge(m *model.Meta, rules *match.Rules, p *parent) (model.Origin, string) {
	first := m.First()
	var marking []*match.Rule
	for _, rule := range rules.All {
		if rule.Matches(m, first) {
			marking = append(marking, rule)
		}
	}
	descends := p != nil && (p.byName || first.OwnedBy(p.UID))
	anyRule := func(test func(*match.Rule) bool) bool { return slices.ContainsFunc(marking, test) }
	madeBySystem := anyRule(func(r *match.Rule) bool { return madeBy(m, r.Managers) }) || (descends && madeBy(m, rules.Managers))

	switch {
	case len(marking) == 0 && !descends:
		return model.Adopted, "seen before it was tied to the cluster"
	case lastWrite(m, []string{v1alpha1.AdoptManager}) != 0:
		return model.Adopted, "the built-in syncer adopted it"
	case madeBySystem && m.Born:
		return model.Created, "seen as the system made it"
	case madeBySystem:
		return model.Created, "the system's entry is its oldest"
	case m.Born && descends:
		return model.Derived, "born of a recorded object"
	case m.Born:
		return model.Unproven, "born with the marker, but not of the system's managers"
	case anyRule(func(r *match.Rule) bool { return r.NeverAdopts && ownsMarker(m, r) && !borrowsName(m, r) }):
		return model.Created, "the system marked it, and never adopts"
	case descends && !p.byName && givenOwner(m, p.UID):
		return model.Adopted, "another manager made it, and it was given a recorded owner"
	case descends && controlledBy(m, p):
		return model.Derived, "controlled by a recorded object that is no younger"
	case anyRule(func(r *match.Rule) bool {
		return (len(r.Marks) == 0 || ownsMarker(m, r)) && hasFounder(m, func(w model.Writer) bool { return !slices.Contains(r.Managers, w.Manager) })
	}):
		return model.Adopted, "another manager's entry is as old as the object"
	}
	return model.Unproven, "found with nothing to show who made it"
}

// bare tells whether a watch saw the object born with no fields, and so with no sign of its maker.
func bare(m *model.Meta) bool { return m.Born && len(m.First().Writers)+len(m.First().Fields) == 0 }

// hasFounder tells whether an entry that passes a test is as old as the object.
func hasFounder(m *model.Meta, test func(model.Writer) bool) bool {
	return slices.ContainsFunc(m.First().Writers, func(w model.Writer) bool { return w.Counts() && w.Time <= m.Created+slack && test(w) })
}

// madeBy tells whether one of managers created the object.
func madeBy(m *model.Meta, managers []string) bool {
	writers := m.First().Writers
	ours := func(w model.Writer) bool { return slices.Contains(managers, w.Manager) }
	theirs := func(w model.Writer) bool { return w.Counts() && !ours(w) }
	if m.Born {
		return !slices.ContainsFunc(writers, theirs) &&
			slices.ContainsFunc(writers, func(w model.Writer) bool { return ours(w) && !w.Status && !restored(m, w) })
	}
	// A creator whose entry has since moved on still owns the body, which a mere marking does not.
	onlyMarked := !slices.ContainsFunc(writers, func(w model.Writer) bool { return ours(w) && !w.Status && w.Body }) &&
		slices.ContainsFunc(writers, func(w model.Writer) bool { return theirs(w) && w.Body })
	return hasFounder(m, func(w model.Writer) bool { return ours(w) && !restored(m, w) }) && !hasFounder(m, theirs) && !onlyMarked
}

// restored tells whether an entry is older than its object, as after a restore
// that put the original's managedFields back.
func restored(m *model.Meta, w model.Writer) bool { return w.Time < m.Created-slack }

// ownsMarker tells whether the rule's managers put on all that it asks for.
func ownsMarker(m *model.Meta, r *match.Rule) bool {
	first := m.First()
	var system model.WriterSet
	for i, w := range first.Writers {
		if i < model.MaxWriters && w.Counts() && slices.Contains(r.Managers, w.Manager) && !restored(m, w) {
			system |= 1 << i
		}
	}
	return system != 0 && !slices.ContainsFunc(r.Marks, func(mark model.Mark) bool {
		field, _ := first.Field(mark)
		return field.Writers&system == 0
	})
}

// borrowsName tells whether the marker is only a name, which nobody owns, and
// someone else may have been there first.
func borrowsName(m *model.Meta, r *match.Rule) bool {
	return len(r.Marks) == 0 && !r.OwnedByAnchor && hasFounder(m, func(w model.Writer) bool { return !slices.Contains(r.Managers, w.Manager) })
}

// givenOwner tells whether a manager that made the object is not the one that
// set its reference to owner.
func givenOwner(m *model.Meta, owner string) bool {
	first := m.First()
	ref, _ := first.Owner(owner)
	var setters []string
	var settersOwnBody bool
	for i, w := range first.Writers {
		if ref.Writers.Has(i) {
			setters, settersOwnBody = append(setters, w.Manager), settersOwnBody || w.Body
		}
	}
	other := func(w model.Writer) bool { return w.Counts() && !slices.Contains(setters, w.Manager) }
	otherOwnsBody := slices.ContainsFunc(first.Writers, func(w model.Writer) bool { return other(w) && w.Body })
	return len(setters) > 0 && (hasFounder(m, func(w model.Writer) bool { return other(w) && (w.Body || !settersOwnBody) }) ||
		(otherOwnsBody && !settersOwnBody))
}

func controlledBy(m *model.Meta, p *parent) bool {
	ref, _ := m.First().Owner(p.UID)
	return p.byName || (ref.Controller && p.Created <= m.Created)
}

// lastWrite is the time of the system's latest write, status aside, or 0.
func lastWrite(m *model.Meta, managers []string) (latest int64) {
	for _, w := range m.Writers {
		if !w.Status && slices.Contains(managers, w.Manager) {
			latest = max(latest, w.Time)
		}
	}
	return latest
}

// Untied says how an object has lost its tie to the cluster, or returns "" if
// it has not. parent is the record of r.Parent, if there is one.
func Untied(r *model.Record, m *model.Meta, rules *match.Rules, parent *model.Record) string {
	switch {
	case r.Marked && !rules.Matches(m):
		return "no rule matches it any more"
	case r.Parent == "" || r.ByName || m.OwnedBy(r.Parent) || (r.Marked && r.Origin != model.Derived):
		return ""
	case parent != nil && parent.Orphans():
		return "" // inventoryd itself had the reference removed
	}
	return "it lost its reference to its owner"
}
