package store

import (
	"iter"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// Filter chooses records. Its zero value chooses all.
type Filter struct {
	// Kind matches in any case. With OrPlural it may be the kind's plural too, which takes longer.
	Kind     string
	OrPlural bool
	// Group and Namespace may be set to "": the core group, or no namespace.
	Group, Namespace *string
	Name             string
	Origin           model.Origin
	State            model.State
	// Incarnation chooses the objects that belonged to it at any time.
	Incarnation int
	// Remaining chooses what is not known to be gone, and Leaked the open leaks.
	Remaining, Leaked bool
	// At and Before show each record as it was at that time, or before that sequence number.
	At     model.Instant
	Before uint64
}

func (f *Filter) past() bool { return f.At != 0 || f.Before != 0 }

// Names tells whether the filters on kind, group, namespace and name let an object through.
func (f *Filter) Names(r model.Ref, plural string) bool {
	return (f.Kind == "" || strings.EqualFold(f.Kind, r.Kind) || (f.OrPlural && strings.EqualFold(f.Kind, plural))) &&
		(f.Group == nil || *f.Group == r.Group) &&
		(f.Namespace == nil || *f.Namespace == r.Namespace) &&
		(f.Name == "" || f.Name == r.Name)
}

func (f *Filter) matches(r *model.Record) bool {
	return f.Names(r.Ref, r.Resource) &&
		(f.Origin == "" || f.Origin == r.Origin) &&
		(f.State == "" || f.State == r.State) &&
		(f.Incarnation == 0 || r.In(f.Incarnation)) &&
		(!f.Remaining || r.State != model.Gone) &&
		(!f.Leaked || r.Leaked())
}

// sieve returns a test that no matching record's tag fails.
func (f *Filter) sieve() func(tag) bool {
	var all, none byte
	if !f.past() {
		all = stateFlags[f.State] | originFlags[f.Origin]
		if f.Leaked {
			all |= flagLeaked
		}
		if f.Remaining {
			none = stateFlags[model.Gone]
		}
	}
	kind, namespace := digest(strings.ToLower(f.Kind)), byte(0)
	if f.Namespace != nil {
		namespace = digest(*f.Namespace)
	}
	return func(t tag) bool {
		return t.flags&all == all && t.flags&none == 0 && (f.Kind == "" || f.OrPlural || t.kind == kind) && (f.Namespace == nil || t.namespace == namespace)
	}
}

// Records yields a cluster's matching records in the order they were first
// recorded. The transaction may not append meanwhile.
func (tx *Tx) Records(key model.Key, f Filter) iter.Seq[*model.Record] {
	return func(yield func(*model.Record) bool) {
		tx.visit(key, f, 0, func(r *model.Record, _ uint64, _ float64) bool { return r == nil || yield(r) })
	}
}

// pageEffort bounds what one page does beyond decoding its own records, and so
// its time. The unit is the decoding of one record.
const (
	pageEffort   = 750
	sieveEffort  = 1.0 / 20
	replayEffort = 8
)

// Page returns up to limit records after a position, the position to go on from,
// which is 0 at the end, and the effort spent. A page may be short, even empty,
// and not the last. Positions never change, so no record is skipped or repeated.
func (tx *Tx) Page(key model.Key, f Filter, after uint64, limit int) (records []*model.Record, next uint64, spent float64) {
	position := after
	tx.visit(key, f, after, func(r *model.Record, first uint64, effort float64) bool {
		if (r != nil && len(records) == limit) || spent >= pageEffort {
			next = position
			return false
		}
		position, spent = first, spent+effort
		if r != nil {
			records = append(records, r)
		}
		return true
	})
	return records, next, spent
}

// visit calls fn for each record, with nil if that did not match, and with the effort that it took.
func (tx *Tx) visit(key model.Key, f Filter, after uint64, fn func(r *model.Record, first uint64, effort float64) bool) {
	prefix, sieve := clusterKey(key), f.sieve()
	for k, v := range tx.scan(objectsBucket, prefix, append(seqKey(prefix, after), 0)) {
		if f.Before != 0 && lastSeq(k) >= f.Before {
			return
		}
		header, _, err := unseal(k, v, tagSize)
		if err != nil {
			panic(entryFault(objectsBucket, k, err))
		}
		if !sieve(tagFrom(header)) {
			if !fn(nil, lastSeq(k), sieveEffort) {
				return
			}
			continue
		}
		r, effort := load[model.Record](objectsBucket, k, v), 0.0
		if now := r; f.past() {
			r = tx.asOf(r, f.At, f.Before)
			if r != nil && r != now {
				effort = replayEffort
			}
		}
		if r == nil || !f.matches(r) {
			r, effort = nil, effort+1
		}
		if !fn(r, lastSeq(k), effort) {
			return
		}
	}
}

// asOf replays a record's history up to a point. It returns nil for an object not yet recorded.
func (tx *Tx) asOf(r *model.Record, at model.Instant, before uint64) *model.Record {
	later := func(t model.Instant, seq uint64) bool { return (at != 0 && t > at) || (before != 0 && seq >= before) }
	switch {
	case !later(r.Changed, r.Last):
		return r
	case later(r.FirstSeen, r.First):
		return nil
	}
	var then model.Record
	for e := range tx.History(r, 0) {
		if later(e.Time, e.Seq) {
			break
		}
		foldRecord(&then, e)
	}
	return &then
}

// Receipt returns the filter that yields a removal's receipt.
func Receipt(removal model.Removal) Filter {
	return Filter{Incarnation: removal.Incarnation, Before: removal.Closed}
}
