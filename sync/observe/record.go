package observe

import (
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
)

// sighting is one version of an object, on its way into one cluster's inventory.
type sighting struct {
	cluster model.Key
	target  string
	rules   *match.Rules
	meta    *model.Meta
	// authors may have made this version.
	authors []string
	// namesake is the UID of the object whose it is by name, if any.
	namesake string
	// namespace is the UID of its namespace, if it has no entries of its own to go by.
	namespace string
}

// record appends the events that the sighting calls for, if any.
func (s sighting) record(tx *store.Tx) {
	r, p := tx.Record(s.cluster, s.meta.UID), s.parent(tx)
	if r == nil {
		s.first(tx, p)
		return
	}
	if r.State == model.Gone {
		tx.Append(s.event(model.EventReappeared, nil))
		r = tx.Record(s.cluster, s.meta.UID)
	}
	if r.Target != s.target {
		r.Target = s.target // the same server, pinned by another namespace
		tx.Append(s.event(model.EventRelinked, &r.Facts))
	}
	if r.State == model.Released {
		s.regained(tx, r, p)
		return
	}
	if !s.stillTied(tx, r, p) {
		return
	}
	written := lastWrite(s.meta, s.rules.Managers)
	if written > r.Written || slices.ContainsFunc(s.authors, func(a string) bool { return slices.Contains(s.rules.Managers, a) }) {
		e := s.event(model.EventSynced, nil)
		e.Written, e.Source = written, s.meta.Source
		tx.Append(e)
	}
}

func (s sighting) event(t model.EventType, facts *model.Facts) model.Event {
	return model.Event{Type: t, Cluster: s.cluster, Object: s.meta.Ref(), Facts: facts, ResourceVersion: s.meta.ResourceVersion}
}

// parent picks the recorded owner that says most: one that the object had at
// first sight, and among those its controller.
func (s sighting) parent(tx inventory) (best *parent) {
	bestRank := -1
	for _, owner := range s.meta.Owners {
		rank := 0
		if s.meta.First().OwnedBy(owner.UID) {
			rank += 2
		}
		if owner.Controller {
			rank++
		}
		if r := tx.Record(s.cluster, owner.UID); r != nil && rank > bestRank && owner.UID != s.meta.UID {
			best, bestRank = &parent{Record: r}, rank
		}
	}
	if s.namesake != "" {
		if r := tx.Record(s.cluster, s.namesake); r != nil {
			return &parent{Record: r, byName: true}
		}
	}
	return best
}

// facts returns what is plain to see, with the object's present ties.
func (s sighting) facts(origin model.Origin, evidence string, p *parent) *model.Facts {
	m := s.meta
	f := &model.Facts{
		Origin: origin, Evidence: evidence, Resource: m.Kind.Resource, Aggregated: m.Kind.Aggregated,
		Target: s.target, Created: m.Created, Born: m.Born, Marked: s.rules.Matches(m),
	}
	if p != nil {
		f.Parent, f.ByName = p.UID, p.byName
	}
	return f
}

func (s sighting) first(tx *store.Tx, p *parent) {
	if p == nil && !s.rules.Matches(s.meta) {
		return
	}
	origin, evidence := judge(s.meta, s.rules, p)
	if origin == model.Unproven && s.expected(tx) {
		origin, evidence = model.Created, bornEmpty
	}
	e := s.event(model.EventFor(origin), s.facts(origin, evidence, p))
	if intent := s.intent(tx); intent != nil {
		e.Type, e.Token, e.Facts = model.EventCreated, intent.Token, s.facts(model.Created, "the built-in syncer made it", nil)
	}
	if e.Token != "" || (origin == model.Created && lastWrite(s.meta, []string{v1alpha1.SyncManager}) != 0) {
		e.Facts.Marked = false // the syncer repairs a copy that loses its label
	}
	e.Written, e.Source = lastWrite(s.meta, s.rules.Managers), s.meta.Source
	tx.Append(e)
}

const bornEmpty = "born empty, under a name that the rules give, in a namespace that the system made"

// expected is for an object created with no fields, such as a bare
// ServiceAccount. It has no managedFields, so only its name and place can tell.
func (s sighting) expected(tx *store.Tx) bool {
	m := s.meta
	if s.namespace == "" || !slices.ContainsFunc(s.rules.All, func(r *match.Rule) bool { return slices.Contains(r.Names, m.Name) && r.Matches(m, m.First()) }) {
		return false
	}
	namespace := tx.Record(s.cluster, s.namespace)
	return namespace != nil && namespace.Origin == model.Created && namespace.State == model.Live
}

func (s sighting) intent(tx *store.Tx) *store.CreateIntent {
	if s.meta.Source == "" {
		return nil
	}
	intent := tx.CreateIntent(s.cluster, s.meta.Ref())
	if intent == nil || !s.meta.First().Has(model.Annotation(v1alpha1.IntentAnnotation, intent.Token)) {
		return nil
	}
	return intent
}

// stillTied follows a live object's ties, and releases it if it has none.
func (s sighting) stillTied(tx *store.Tx, r *model.Record, p *parent) bool {
	now := s.facts(r.Origin, r.Evidence, p)
	now.Born = r.Born
	if r.Origin == model.Unproven && r.Parent == "" && p != nil {
		// Its parent's watch was slower than its own.
		if origin, evidence := judge(s.meta, s.rules, p); origin == model.Derived {
			tx.Append(s.event(model.EventDerived, s.facts(origin, evidence, p)))
			return true
		}
	}
	if r.Origin == model.Unproven && s.expected(tx) {
		tx.Append(s.event(model.EventCreated, s.facts(model.Created, bornEmpty, p)))
		return true
	}
	var recordedParent *model.Record
	if r.Parent != "" {
		recordedParent = tx.Record(s.cluster, r.Parent)
	}
	switch lost := Untied(r, s.meta, s.rules, recordedParent); {
	case lost == "":
		if now.Marked && !r.Marked && r.Source == "" {
			r.Marked = true
			tx.Append(s.event(model.EventRelinked, &r.Facts))
		}
	case (now.Marked || !r.Marked) && p != nil && r.Origin == model.Derived && r.Intent == nil && !p.byName && !s.meta.First().OwnedBy(p.UID):
		tx.Append(s.event(model.EventAdopted, s.facts(model.Adopted, "it was given another owner than the one it came from", p)))
	case (now.Marked || !r.Marked) && (p != nil || (now.Marked && r.Origin != model.Derived)):
		tx.Append(s.event(model.EventRelinked, now))
	default:
		e := s.event(model.EventReleased, now)
		e.Detail = lost
		tx.Append(e)
		return false
	}
	return true
}

const tiedAgain = "released, and then tied to the cluster again"

// regained takes back, as adopted, an object that had lost its tie and is given one again.
func (s sighting) regained(tx *store.Tx, r *model.Record, p *parent) {
	now := s.facts(model.Adopted, tiedAgain, p)
	if r.ReleasedBy == "" && ((now.Marked && !r.Marked) || (p != nil && p.UID != r.Parent)) {
		e := s.event(model.EventAdopted, now)
		e.Written = lastWrite(s.meta, s.rules.Managers)
		tx.Append(e)
	}
}
