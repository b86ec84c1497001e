package store

import (
	"context"
	"reflect"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Retention says how much history a store keeps at least. An event past either
// limit is dropped if no plan, receipt or leak rests on it.
type Retention struct {
	Age    time.Duration
	Events uint64
}

// DefaultRetention holds a store under 1 GiB, beside what may never be dropped.
var DefaultRetention = Retention{Age: 90 * 24 * time.Hour, Events: 1_000_000}

const (
	pruneBatch = 1000
	// intentLife is how long an intent to create is kept open under any retention.
	intentLife = 10 * time.Minute
)

// Prune drops history beyond the retention, and returns the number of events
// dropped. These go: each event that later ones have made void, and all of an
// object that is gone, is in no receipt and has no recorded child. What is left
// of the log still folds to the same views.
func (s *Store) Prune(ctx context.Context, keep Retention) (dropped int, err error) {
	for more := true; more; {
		var n int
		var full bool
		err := s.Update(ctx, func(tx *Tx) error {
			n, full = tx.prune(keep)
			return nil
		})
		if err != nil {
			return dropped, err
		}
		dropped, more = dropped+n, full
	}
	return dropped, nil
}

// Pruned is the sequence number up to which the log may have gaps.
func (tx *Tx) Pruned() uint64 {
	if seq := lookup[uint64](tx, metaBucket, prunedKey); seq != nil {
		return *seq
	}
	return 0
}

// prune passes over each event once, as it leaves the retention.
func (tx *Tx) prune(keep Retention) (dropped int, more bool) {
	var old []*model.Event
	head, now := tx.Head(), model.At(tx.now())
	for k, v := range tx.scan(eventsBucket, nil, seqKey(nil, tx.Pruned()+1)) {
		e := load[model.Event](eventsBucket, k, v)
		age := time.Duration(now - e.Time)
		if (head-e.Seq < keep.Events && age <= keep.Age) || (age < intentLife && tx.openIntent(e)) || len(old) == pruneBatch {
			break
		}
		old = append(old, e)
	}
	if len(old) == 0 {
		return 0, false
	}
	p := pruning{Tx: tx, known: map[model.Key]*model.Cluster{}}
	for _, e := range old {
		switch {
		case aboutObject(e):
			p.object(e)
		case tx.openIntent(e):
			tx.delete(intentsBucket, intentKey(e.Cluster, e.Object))
			p.drop(e, 0)
		case e.ClusterState == nil || !shapes(e, p.cluster(e.Cluster)):
			p.drop(e, 0)
		}
	}
	tx.put(metaBucket, prunedKey, seal(prunedKey, nil, old[len(old)-1].Seq))
	return p.dropped, len(old) == pruneBatch
}

func (tx *Tx) openIntent(e *model.Event) bool {
	if e.Type != model.EventCreateIntended {
		return false
	}
	intent := tx.CreateIntent(e.Cluster, e.Object)
	return intent != nil && intent.Seq == e.Seq
}

type pruning struct {
	*Tx
	known   map[model.Key]*model.Cluster
	dropped int
}

func (p *pruning) cluster(key model.Key) *model.Cluster {
	if p.known[key] == nil {
		p.known[key] = p.Cluster(key)
	}
	return p.known[key]
}

func (p *pruning) drop(e *model.Event, first uint64) {
	p.delete(eventsBucket, seqKey(nil, e.Seq))
	p.delete(timelineBucket, seqKey(clusterKey(e.Cluster), e.Seq))
	if first != 0 {
		p.delete(historyBucket, seqKey(seqKey(nil, first), e.Seq))
	}
	p.dropped++
}

// shapes tells whether a cluster's view may rest on an event that set its ClusterState:
// the latest one, the last of a removal, or the one that closed a receipt.
func shapes(e *model.Event, c *model.Cluster) bool {
	if e.Seq == c.StateSeq {
		return true
	}
	for i, removal := range c.Removals {
		// Without the next removal's first event, another would close this one's receipt.
		cutShort := removal.Closed == 0 && i < len(c.Removals)-1
		closed := removal.Closed
		removal.Closed = 0
		if closed == e.Seq || cutShort || (closed > e.Seq && removal == removalOf(e.ClusterState)) {
			return true
		}
	}
	return false
}

// object deals with an event of an object.
func (p *pruning) object(e *model.Event) {
	r := p.Record(e.Cluster, e.Object.UID)
	if p.forget(e.Cluster, r, e.Seq) || e.Seq == r.First {
		return
	}
	var history []*model.Event
	for earlier := range p.History(r, 0) {
		history = append(history, earlier)
		if earlier.Seq == e.Seq {
			break
		}
	}
	parents := parentsIn(history)
	p.thin(history)
	for _, parent := range parents {
		if parent != r.Parent {
			p.forget(e.Cluster, p.Record(e.Cluster, parent), e.Seq)
		}
	}
}

// thin drops the events without which a history folds to the same record. The
// first stays, and so do those that a closed receipt shows.
func (p *pruning) thin(history []*model.Event) {
	first, last := history[0], history[len(history)-1]
	var closed uint64
	for _, removal := range p.cluster(last.Cluster).Removals {
		if removal.Closed < last.Seq {
			closed = max(closed, removal.Closed)
		}
	}
	foldWithout := func(skipped int) (r model.Record) {
		for i, e := range history {
			if i != skipped {
				foldRecord(&r, e)
			}
		}
		return r
	}
	whole := foldWithout(-1)
	for i := 1; i < len(history)-1; {
		if history[i].Seq > closed && reflect.DeepEqual(whole, foldWithout(i)) {
			p.drop(history[i], first.Seq)
			history = slices.Delete(history, i, i+1)
		} else {
			i++
		}
	}
}

func parentsIn(history []*model.Event) (uids []string) {
	for _, e := range history {
		if e.Facts != nil && e.Facts.Parent != "" && !slices.Contains(uids, e.Facts.Parent) {
			uids = append(uids, e.Facts.Parent)
		}
	}
	return uids
}

// forget drops an object that went up to a sequence number, and then each
// ancestor that was kept only for its sake.
func (p *pruning) forget(cluster model.Key, r *model.Record, upTo uint64) bool {
	if r == nil || r.State != model.Gone || r.Last > upTo || p.hasChildren(cluster, r.UID) ||
		slices.ContainsFunc(p.cluster(cluster).Removals, func(removal model.Removal) bool { return inReceipt(r, removal) }) {
		return false
	}
	history := slices.Collect(p.History(r, 0))
	for _, e := range history {
		p.drop(e, r.First)
	}
	p.deleteRecord(cluster, r)
	for _, parent := range parentsIn(history) {
		p.forget(cluster, p.Record(cluster, parent), upTo)
	}
	return true
}

// inReceipt tells whether a receipt needs an object that is gone. It does not
// need one that came after the removal and went by another's hand: a system that
// goes on churning would fill the disk.
func inReceipt(r *model.Record, removal model.Removal) bool {
	if !r.In(removal.Incarnation) || (removal.Closed != 0 && r.First > removal.Closed) {
		return false
	}
	passedBy := removal.EndedAt != 0 && r.FirstSeen > removal.EndedAt && r.Intent == nil && (removal.Closed == 0 || r.Last < removal.Closed)
	return !passedBy
}
