package origin

import (
	"fmt"
	"slices"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// slack is the most seconds by which two timestamps of one write can differ.
const slack = 1

// party is who created an object. The zero value is unknown.
type party int

const (
	unknown party = iota
	// suspect is the one that was asked about.
	suspect
	another
)

// finding is what managedFields show of an object's creator.
type finding struct {
	party
	manager string
	// words is a sentence on what was seen.
	words string
	// lasting is true if no later write can change the finding.
	lasting bool
}

// inquiry asks whether some managers created an object, going by its first sight.
type inquiry struct {
	*model.Meta
	// theirs are the suspects' entries, and others those of anyone else but Kubernetes.
	theirs, others []model.Writer
	// markerMaps are the maps of metadata that a creator who put the marker on would own.
	markerMaps model.Ownership
}

func whoCreated(m *model.Meta, managers []string, markerMaps model.Ownership) finding {
	q := inquiry{Meta: m, markerMaps: markerMaps}
	for _, w := range m.First().Writers {
		switch {
		case w.Status:
		case match.Name(managers, w.Manager):
			q.theirs = append(q.theirs, w)
		case !w.Kubernetes:
			q.others = append(q.others, w)
		}
	}
	steps := []func() (finding, bool){q.byBirth, q.byRestore, q.byImmutableField, q.byFirstSpec, q.byDefaults, q.byMaps, q.byTime}
	for _, step := range steps {
		if found, conclusive := step(); conclusive {
			return found
		}
	}
	return q.doubt()
}

func (q inquiry) atBirth(w model.Writer) bool { return w.Time <= q.Created+slack }

// restored tells whether an entry is older than its object, as after a restore
// that put the original's managedFields back.
func restored(m *model.Meta, w model.Writer) bool { return w.Time < m.Created-slack }

func where(writers []model.Writer, test func(model.Writer) bool) []model.Writer {
	return slices.DeleteFunc(slices.Clone(writers), func(w model.Writer) bool { return !test(w) })
}

func owning(sort model.Ownership) func(model.Writer) bool {
	return func(w model.Writer) bool { return w.Has(sort) }
}

func found(p party, w model.Writer, words string) finding {
	return finding{party: p, manager: w.Manager, words: fmt.Sprintf(words, w.Manager)}
}

func (q inquiry) byBirth() (finding, bool) {
	var f finding
	switch fresh := where(q.theirs, func(w model.Writer) bool { return !restored(q.Meta, w) }); {
	case !q.Born:
		return f, false
	case len(q.others) > 0:
		f = found(another, q.others[0], "a watch saw %s create it")
	case len(fresh) > 0:
		f = found(suspect, fresh[0], "a watch saw %s create it")
	case len(q.theirs) > 0:
		f.words = "a watch saw it created with managedFields older than itself, as in a restore"
	case len(q.First().Writers) > 0:
		f.words = "a watch saw Kubernetes create it"
	default:
		f.words = "a watch saw it created with no managedFields"
	}
	f.lasting = true
	return f, true
}

func (q inquiry) byRestore() (finding, bool) {
	copied := slices.ContainsFunc(slices.Concat(q.theirs, q.others), func(w model.Writer) bool { return restored(q.Meta, w) })
	return finding{words: "its managedFields are older than it is, as after a restore or a copy"}, copied
}

// sole concludes if only one party has entries that pass a test. An entry that
// may have been rewritten proves nothing for the suspect.
func (q inquiry) sole(test func(model.Writer) bool, words string) (finding, bool) {
	theirs, others := where(q.theirs, test), where(q.others, test)
	switch {
	case len(others) > 0 && len(theirs) == 0:
		return found(another, others[0], words), true
	case len(theirs) > 0 && len(others) == 0 && (!theirs[0].Apply || !slices.Contains(preset.Rewriters, theirs[0].Manager)):
		return found(suspect, theirs[0], words), true
	}
	return finding{}, false
}

// byImmutableField prefers an update to an apply. An update owns only what it
// changed, but an apply shares each field that it repeats.
func (q inquiry) byImmutableField() (finding, bool) {
	const words = "created by %s, which owns a field that is set only at creation"
	byUpdate := func(w model.Writer) bool { return w.Has(model.OwnsImmutable) && !w.Apply }
	f, conclusive := q.sole(byUpdate, words)
	if !conclusive && !slices.ContainsFunc(q.First().Writers, byUpdate) {
		f, conclusive = q.sole(owning(model.OwnsImmutable), words)
	}
	f.lasting = conclusive
	return f, conclusive
}

func (q inquiry) byFirstSpec() (finding, bool) {
	return q.sole(owning(model.OwnsFirstSpec), "created by %s, which owns a spec that has never been changed")
}

func (q inquiry) byDefaults() (finding, bool) {
	return q.sole(owning(model.OwnsDefaults), "created by %s, which owns the defaults that the server fills in at creation")
}

// byMaps allows for an object that one party created with metadata alone, and the other filled.
func (q inquiry) byMaps() (finding, bool) {
	f, conclusive := q.sole(owning(model.OwnsEveryMap), "created by %s, which made the maps of its body")
	if !conclusive {
		return f, false
	}
	cameFirst := func(early, late []model.Writer) bool {
		return slices.ContainsFunc(early, q.mayHaveCreated) && !slices.ContainsFunc(where(late, owning(model.OwnsEveryMap)), q.atBirth)
	}
	if f.party == another {
		return f, !cameFirst(q.theirs, q.others)
	}
	return f, !cameFirst(q.others, q.theirs) && q.madeMarkerMaps()
}

// mayHaveCreated is true for an entry from the second of creation, unless it lacks what such a create would own.
func (q inquiry) mayHaveCreated(w model.Writer) bool {
	if !q.atBirth(w) || w.Apply {
		return q.atBirth(w)
	}
	lacksImmutable := hasImmutableFields(q.Kind) && !w.Has(model.OwnsImmutable)
	return !lacksImmutable && !w.Has(model.OwnsKeysOnly) && w.Has(model.OwnsBody|model.OwnsLabelsMap|model.OwnsAnnotationsMap)
}

// madeMarkerMaps is false if the marker went into a map that was there already.
func (q inquiry) madeMarkerMaps() bool {
	var made model.Ownership
	for _, w := range q.theirs {
		if w.Apply {
			return !slices.ContainsFunc(q.others, owning(q.markerMaps)) // an apply owns no map
		}
		made |= w.Owns
	}
	return made&q.markerMaps == q.markerMaps
}

// byTime never finds another's creation: a quick controller's entry is as old as the object too.
func (q inquiry) byTime() (finding, bool) {
	candidate := q.mayHaveCreated
	if slices.ContainsFunc(slices.Concat(q.theirs, q.others), owning(model.OwnsBody)) {
		candidate = func(w model.Writer) bool { return w.Has(model.OwnsBody) && q.mayHaveCreated(w) }
	}
	theirs := where(q.theirs, candidate)
	contested := slices.ContainsFunc(q.others, candidate) || slices.ContainsFunc(q.others, owning(model.OwnsEveryMap))
	if len(theirs) == 0 || contested || !q.madeMarkerMaps() {
		return finding{}, false
	}
	return found(suspect, theirs[0], "created by %s, whose entry in managedFields is as old as the object"), true
}

func (q inquiry) doubt() finding {
	switch early := where(q.others, q.atBirth); {
	case len(q.First().Writers) == 0:
		return finding{words: "it has no managedFields"}
	case len(q.theirs) == 0:
		return finding{words: "none of the expected managers has written to it"}
	case len(early) > 0:
		return found(unknown, early[0], "%s wrote to it in the second of its creation, and no field shows who created it")
	case len(q.others) > 0:
		return found(unknown, q.others[0], "%s has written to it too, and no field shows who created it")
	}
	return found(unknown, q.theirs[0], "%s is its only manager, but a take-over would look the same")
}
