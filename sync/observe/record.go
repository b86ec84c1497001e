package observe

import (
	"encoding/json"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/origin"
)

// sighting is one version of an object, on its way into one cluster's inventory.
type sighting struct {
	cluster model.Key
	target  string
	rules   *match.Rules
	meta    *model.Meta
	// authors may have made this version.
	authors []string
	// sources are what it may have been made from, its owners aside.
	sources []graph.Source
	// namespace is the UID of its namespace, if it has no entries of its own to go by.
	namespace string
}

// record appends the events that the sighting calls for, if any.
func (s sighting) record(tx *store.Tx) {
	p := origin.ChooseParent(s.meta, s.sources, func(uid string) *model.Record { return tx.Record(s.cluster, uid) })
	r := tx.Record(s.cluster, s.meta.UID)
	if r == nil {
		s.recordFirst(tx, p)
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
		s.recordReturn(tx, r, p)
		return
	}
	change := s.secondJudgement(tx, r, p)
	if change == nil {
		change = s.changeOfTies(tx, r, p)
	}
	if change != nil {
		tx.Append(*change)
	}
	written := origin.LastWrite(s.meta, s.rules.Managers)
	systemWrote := written > r.Written || slices.ContainsFunc(s.authors, s.rules.System)
	switch {
	case !systemWrote || (change != nil && change.Type == model.EventReleased):
	case s.takenSinceUnmarked(tx, r):
		e := s.event(model.EventReleased, nil)
		e.Detail = "inventoryd had taken its marker off, and a system has written to it since without putting that back"
		tx.Append(e)
	default:
		e := s.event(model.EventSynced, nil)
		e.Written, e.Source = written, s.meta.Source
		tx.Append(e)
	}
}

// takenSinceUnmarked is for an object that the system's manager has written to. With no marker left to lose, that is all that shows a take-over.
func (s sighting) takenSinceUnmarked(tx *store.Tx, r *model.Record) (unmarked bool) {
	if r.Origin != model.Created || r.Marked || r.Parent != "" || r.Source != "" || s.rules.Matches(s.meta) {
		return false
	}
	for e := range tx.History(r, 0) {
		unmarked = e.Type == model.EventUnmarked || (unmarked && e.Type != model.EventClaimed)
	}
	return unmarked
}

func (s sighting) event(t model.EventType, facts *model.Facts) model.Event {
	return model.Event{Type: t, Cluster: s.cluster, Object: s.meta.Ref(), Facts: facts, ResourceVersion: s.meta.ResourceVersion}
}

// judged returns the event that records a verdict.
func (s sighting) judged(v origin.Verdict, p *origin.Parent) *model.Event {
	return new(s.event(model.EventFor(v.Origin), s.facts(v, p)))
}

// facts adds what is plain to see, and the object's present ties.
func (s sighting) facts(v origin.Verdict, p *origin.Parent) *model.Facts {
	m := s.meta
	f := &model.Facts{
		Origin: v.Origin, Evidence: v.Evidence, Provisional: v.Provisional, Resource: m.Kind.Resource, Aggregated: m.Kind.Aggregated,
		Target: s.target, Created: m.Created, Born: m.Born, Marked: s.rules.Matches(m),
	}
	p.Tie(f)
	return f
}

// retied returns a record's facts with the object's present ties.
func (s sighting) retied(r *model.Record, p *origin.Parent) *model.Facts {
	f := s.facts(origin.Verdict{Origin: r.Origin, Evidence: r.Evidence, Provisional: r.Provisional}, p)
	f.Born, f.Waived = r.Born, r.Waived
	return f
}

func (s sighting) judge(tx *store.Tx, p *origin.Parent) origin.Verdict {
	seen := origin.Sighting{Meta: s.meta, Rules: s.rules, Parent: p}
	if s.namespace != "" {
		namespace := tx.Record(s.cluster, s.namespace)
		seen.InOwnNamespace = namespace != nil && namespace.Origin == model.Created && namespace.State == model.Live
	}
	return origin.Judge(seen)
}

func (s sighting) recordFirst(tx *store.Tx, p *origin.Parent) {
	if p == nil && !s.rules.Matches(s.meta) {
		return
	}
	verdict, predecessor := s.judge(tx, p), s.predecessor(tx)
	if predecessor != nil && predecessor.Origin != model.Derived {
		verdict = origin.Verdict{Origin: predecessor.Origin, Evidence: predecessor.Evidence + "; the system then marked it for this cluster in place of one that had gone"}
	}
	e := s.judged(verdict, p)
	if intent := s.createIntent(tx); intent != nil {
		e = s.judged(origin.Verdict{Origin: model.Created, Evidence: "the built-in syncer made it"}, nil)
		e.Token = intent.Token
	}
	if e.Token != "" || (verdict.Origin == model.Created && origin.LastWrite(s.meta, []string{v1alpha1.SyncManager}) != 0) {
		e.Facts.Marked = false // the syncer repairs a copy that loses its label
	}
	e.Written, e.Source = origin.LastWrite(s.meta, s.rules.Managers), s.meta.Source
	tx.Append(*e)
	if predecessor != nil && predecessor.ReleasedBy != "" {
		tx.Append(model.Event{Type: model.EventReleased, Cluster: s.cluster, Object: e.Object, User: predecessor.ReleasedBy, Detail: "by " + predecessor.ReleasedBy})
	} else if Restored(s.meta) {
		tx.Append(model.Event{Type: model.EventReleased, Cluster: s.cluster, Object: e.Object, User: restorer, Detail: "`inventoryd undo` put it back"})
	}
}

// restorer stands in for the operator who ran undo, so that the release lasts until a claim.
const restorer = "inventoryd undo"

// Restored tells whether `inventoryd undo` made the object.
func Restored(m *model.Meta) bool {
	return slices.ContainsFunc(m.First().Writers, func(w model.Writer) bool { return w.Manager == v1alpha1.UndoManager })
}

// predecessor returns the object's record in a cluster whose anchors have gone,
// if the same system has now marked it for this one, as it does in a rename.
func (s sighting) predecessor(tx *store.Tx) *model.Record {
	for _, key := range tx.Holders(s.meta.UID) {
		r, cluster := tx.Record(key, s.meta.UID), tx.Cluster(key)
		var spec v1alpha1.Spec
		if r == nil || cluster.Vacated == 0 || json.Unmarshal([]byte(cluster.LastSpec), &spec) != nil {
			continue
		}
		theirs := match.Compile(key, &spec, cluster.AnchorUIDs)
		inTime := r.State == model.Live || r.ReleasedBy != "" || origin.BackInTime(s.meta, s.rules, releasedAt(tx, r), tx.Now())
		if inTime && !theirs.Matches(s.meta) && origin.MarkedBy(s.meta, s.rules, theirs.Managers) {
			return r
		}
	}
	return nil
}

func releasedAt(tx *store.Tx, r *model.Record) (at model.Instant) {
	for e := range tx.History(r, 0) {
		if e.Type == model.EventReleased {
			at = e.Time
		}
	}
	return at
}

func (s sighting) createIntent(tx *store.Tx) *store.CreateIntent {
	if s.meta.Source == "" {
		return nil
	}
	intent := tx.CreateIntent(s.cluster, s.meta.Ref())
	if intent == nil || !s.meta.First().Has(model.Annotation(v1alpha1.IntentAnnotation, intent.Token)) {
		return nil
	}
	return intent
}

// secondJudgement returns nil unless more is known than when the object was
// judged: its parent's or namespace's watch was slower, or the cluster's age has become known.
func (s sighting) secondJudgement(tx *store.Tx, r *model.Record, p *origin.Parent) *model.Event {
	switch {
	case p == nil && !s.rules.Matches(s.meta):
	case r.Provisional && origin.Predates(r.Created, s.rules):
		return s.judged(origin.Verdict{Origin: model.Unproven, Evidence: origin.OlderThanCluster}, p)
	// After a restart, a list shows less of an object than the watch that saw it born did.
	case r.Origin == model.Unproven && r.Intent == nil && (s.meta.Born || !r.Born):
		if v := s.judge(tx, p); v.Firm {
			return s.judged(v, p)
		}
	}
	return nil
}

// changeOfTies returns nil if a live object is tied to the cluster as its record says.
func (s sighting) changeOfTies(tx *store.Tx, r *model.Record, p *origin.Parent) *model.Event {
	now := s.retied(r, p)
	var recordedParent *model.Record
	if r.Parent != "" {
		recordedParent = tx.Record(s.cluster, r.Parent)
	}
	lost := origin.Untied(r, s.meta, s.rules, recordedParent)
	keptMarker := now.Marked || !r.Marked
	switch {
	case lost == "" && now.Marked != r.Marked && ((now.Marked && r.Source == "") || r.Unmarking):
		facts := r.Facts
		facts.Marked = now.Marked
		return new(s.event(model.EventRelinked, &facts))
	case lost == "":
		return nil
	case keptMarker && p != nil && r.Origin == model.Derived && !s.descendsFromOurs(tx, r):
		return s.judged(origin.Verdict{Origin: model.Adopted, Evidence: "it came from an object that is not the system's, and was given to " + p.String()}, p)
	case keptMarker && (p != nil || (now.Marked && r.Origin != model.Derived)):
		return new(s.event(model.EventRelinked, now))
	}
	// The parent stays on record, to tell where the object came from if another takes it over.
	if p == nil && r.Parent != "" {
		now.Parent, now.Orphaned = r.Parent, true
	}
	e := s.event(model.EventReleased, now)
	e.Detail = lost
	return &e
}

// descendsFromOurs tells whether a derived object's chain of parents starts at one that the system created.
func (s sighting) descendsFromOurs(tx *store.Tx, r *model.Record) bool {
	seen := map[string]bool{}
	for r != nil && r.Origin == model.Derived && !seen[r.UID] {
		seen[r.UID] = true
		r = tx.Record(s.cluster, r.Parent)
		if r != nil && r.Disowned {
			return false
		}
	}
	return r != nil && r.Origin == model.Created
}

// recordReturn takes back an object that had lost its tie and has one again. An operator's release stands.
func (s sighting) recordReturn(tx *store.Tx, r *model.Record, p *origin.Parent) {
	now := s.retied(r, p)
	markedAgain := now.Marked && !r.Marked
	// An owner that stayed on while the marker went is no new tie.
	newParent := p != nil && (p.UID != r.Parent || r.Orphaned)
	if r.ReleasedBy != "" || (!markedAgain && !newParent) {
		return
	}
	e := s.judged(origin.Verdict{Origin: model.Adopted, Evidence: tiedAgain}, p)
	keepsOrigin := origin.BackInTime(s.meta, s.rules, releasedAt(tx, r), tx.Now())
	if r.Origin == model.Derived {
		keepsOrigin = p != nil && (keepsOrigin || newParent) && s.descendsFromOurs(tx, r)
	}
	if keepsOrigin {
		e = new(s.event(model.EventRegained, now))
	}
	e.Written = origin.LastWrite(s.meta, s.rules.Managers)
	tx.Append(*e)
}

const tiedAgain = "it was released, and tied to the cluster again too late to keep its origin"
