// Package origin says who made an object, from its metadata and how it was
// seen. It uses no network, disk or clock.
package origin

import (
	"slices"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Parent is a recorded object that another may descend from.
type Parent struct {
	*model.Record
	// Source is nil if the tie is an ownerReference.
	Source *graph.Source
}

// Sighting is an object that carries the marker or has a recorded parent.
type Sighting struct {
	Meta  *model.Meta
	Rules *match.Rules
	// Parent may be nil.
	Parent *Parent
	// InOwnNamespace is true if the system is known to have created the object's namespace.
	InOwnNamespace bool
}

// Verdict is an origin and what shows it.
type Verdict struct {
	Origin   model.Origin
	Evidence string
	// Provisional is Facts.Provisional.
	Provisional bool
	// Firm is true if it may replace an earlier "unproven". Weaker evidence can
	// arise just because someone's entry has left managedFields.
	Firm bool
}

func unproven(evidence string) Verdict { return Verdict{Origin: model.Unproven, Evidence: evidence} }
func adopted(evidence string) Verdict  { return Verdict{Origin: model.Adopted, Evidence: evidence} }
func derived(evidence string) Verdict {
	return Verdict{Origin: model.Derived, Evidence: evidence, Firm: true}
}

// Judge goes by the object as it was first seen.
func Judge(s Sighting) Verdict {
	m := s.Meta
	var marking []*match.Rule
	for _, rule := range s.Rules.All {
		if rule.Matches(m, m.First()) {
			marking = append(marking, rule)
		}
	}
	descends := s.Parent != nil && s.Parent.tiedIn(m.First())
	switch {
	case len(marking) == 0 && !descends:
		return adopted("it was seen without the marker or a recorded owner, and given one later")
	case LastWrite(m, []string{v1alpha1.AdoptManager}) != 0:
		return adopted("the built-in syncer adopted it")
	}

	var verdicts []Verdict
	for _, rule := range marking {
		verdicts = append(verdicts, s.byRule(rule))
	}
	if descends {
		verdicts = append(verdicts, s.byParent())
	}
	// Of equals the last one counts, since a parent says more than a rule.
	slices.Reverse(verdicts)
	rank := func(v Verdict) int {
		return slices.Index([]model.Origin{model.Created, model.Derived, model.Adopted, model.Unproven}, v.Origin)
	}
	return slices.MinFunc(verdicts, func(a, b Verdict) int { return rank(a) - rank(b) })
}

func (s Sighting) byRule(rule *match.Rule) Verdict {
	m := s.Meta
	creator := whoCreated(m, rule.Managers, markerMaps(rule))
	bySystem, byOthers := markerWriters(m, rule)
	switch {
	case creator.party == suspect && (bySystem || !byOthers):
		return s.createdUnlessOld(rule, creator)
	case creator.party == suspect:
		return unproven(creator.words + ", but someone else put the marker on")
	case rule.KnowsCopies() && !byOthers && len(m.First().Writers) > 0:
		return Verdict{Origin: model.Created, Evidence: "an anchor owns it, nobody but the system can have put the marker on, and the system never adopts", Firm: true}
	case Bare(m) && s.InOwnNamespace && slices.Contains(rule.Names, m.Name):
		return Verdict{Origin: model.Created, Evidence: "a watch saw it created empty, under a name that the rules give, in a namespace that the system made", Firm: true}
	case creator.party == another && (m.Born || (!bySystem && !rule.ByNameAlone())):
		return unproven(creator.words + "; that is not among the system's managers, so it may be a copy")
	case creator.party == another && rule.NeverAdopts:
		return unproven(creator.words + ", though the system never adopts")
	case creator.party == another:
		return adopted(creator.words)
	case !m.Born && rule.NeverAdopts && bySystem && (!rule.ByNameAlone() || !hasEarlyStranger(m, rule)):
		return s.createdUnlessOld(rule, finding{words: "the system put the marker on, and never adopts"})
	}
	return unproven(creator.words)
}

// muchOlder is how long before its cluster's anchor an object may have been made for it, as joining a member does.
const muchOlder = 10 * time.Minute

// createdUnlessOld doubts what only a name, or a common manager, ties to a much younger cluster.
func (s Sighting) createdUnlessOld(rule *match.Rule, creator finding) Verdict {
	weak := rule.ByNameAlone() || match.Name(preset.SharedManagers, creator.manager)
	if weak && Predates(s.Meta.Created, s.Rules) {
		return unproven(OlderThanCluster)
	}
	return Verdict{Origin: model.Created, Evidence: creator.words, Provisional: weak && s.Rules.ClusterCreated == 0, Firm: creator.lasting}
}

// OlderThanCluster is the evidence for an object that Predates its cluster.
const OlderThanCluster = "it is much older than its cluster, and only a name or a common field manager ties it to the system"

// Predates tells whether an object that was created at that time is much older than its cluster.
func Predates(created int64, rules *match.Rules) bool {
	return rules.ClusterCreated != 0 && time.Duration(rules.ClusterCreated-created)*time.Second > muchOlder
}

func markerMaps(rule *match.Rule) model.Ownership {
	return ownershipIf(len(rule.Labels) > 0, model.OwnsLabelsMap) | ownershipIf(len(rule.Annotations) > 0, model.OwnsAnnotationsMap)
}

// markerWriters tells whether the system put on all that the rule asks for, and whether someone else put on any of it.
func markerWriters(m *model.Meta, rule *match.Rule) (bySystem, byOthers bool) {
	first := m.First()
	system := func(w model.Writer) bool { return !w.Status && match.Name(rule.Managers, w.Manager) && !restored(m, w) }
	bySystem = slices.ContainsFunc(first.Writers, system)
	for _, mark := range rule.Marks {
		field, _ := first.Field(mark)
		writers := first.WritersIn(field.Writers)
		if !slices.ContainsFunc(writers, system) {
			bySystem, byOthers = false, byOthers || len(writers) > 0
		}
	}
	return bySystem, byOthers
}

func hasEarlyStranger(m *model.Meta, rule *match.Rule) bool {
	return slices.ContainsFunc(m.First().Writers, func(w model.Writer) bool {
		return w.Counts() && w.Time <= m.Created+slack && !match.Name(rule.Managers, w.Manager)
	})
}

// Bare tells whether a watch saw the object born with no fields, and so with no sign of its maker.
func Bare(m *model.Meta) bool { return m.Born && len(m.First().Writers)+len(m.First().Fields) == 0 }

// LastWrite is the time of the latest write by some managers, status aside, or 0.
func LastWrite(m *model.Meta, managers []string) (latest int64) {
	for _, w := range m.Writers {
		if !w.Status && match.Name(managers, w.Manager) {
			latest = max(latest, w.Time)
		}
	}
	return latest
}
