package store

import (
	"context"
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

// DefaultRetention holds a store near 1 GiB, beside what may never be dropped.
var DefaultRetention = Retention{Age: 90 * 24 * time.Hour, Events: 1_000_000}

const pruneBatch = 1000

// Prune drops history beyond the retention, and returns the number of events
// dropped. These go: every Synced event but an object's last, and all of an
// object that is gone, is in no receipt and has no recorded child.
func (s *Store) Prune(ctx context.Context, keep Retention) (dropped int, err error) {
	for more := true; more; {
		var n int
		err := s.Update(ctx, func(tx *Tx) error {
			n, more = tx.prune(keep)
			return nil
		})
		if err != nil {
			return dropped, err
		}
		dropped += n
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

func (tx *Tx) prune(keep Retention) (dropped int, more bool) {
	var old []*model.Event
	head, oldest := tx.Head(), model.At(tx.now().Add(-keep.Age))
	for k, v := range tx.scan(eventsBucket, nil, seqKey(nil, tx.Pruned()+1)) {
		e := load[model.Event](eventsBucket, k, v)
		if (head-e.Seq < keep.Events && e.Time >= oldest) || len(old) == pruneBatch {
			break
		}
		old = append(old, e)
	}
	for _, e := range old {
		switch e.Type {
		case model.EventCreateIntended:
			if intent := tx.CreateIntent(e.Cluster, e.Object); intent != nil && intent.Seq == e.Seq {
				tx.delete(intentsBucket, intentKey(e.Cluster, e.Object))
			}
			dropped += tx.drop(e, 0)
		case model.EventDeleteRefused:
			dropped += tx.drop(e, 0)
		case model.EventSynced:
			dropped += tx.dropSupersededBy(e)
		case model.EventDeleted:
			dropped += tx.forget(e.Cluster, tx.Record(e.Cluster, e.Object.UID), e.Seq)
		}
	}
	if len(old) > 0 {
		tx.put(metaBucket, prunedKey, seal(prunedKey, nil, old[len(old)-1].Seq))
	}
	return dropped, len(old) == pruneBatch
}

func (tx *Tx) drop(e *model.Event, first uint64) int {
	tx.delete(eventsBucket, seqKey(nil, e.Seq))
	tx.delete(timelineBucket, seqKey(clusterKey(e.Cluster), e.Seq))
	if first != 0 {
		tx.delete(historyBucket, seqKey(seqKey(nil, first), e.Seq))
	}
	return 1
}

// dropSupersededBy drops the earlier Synced events that add nothing to the record once e is folded.
func (tx *Tx) dropSupersededBy(e *model.Event) (dropped int) {
	r := tx.Record(e.Cluster, e.Object.UID)
	if r == nil {
		return 0
	}
	var superseded []*model.Event
	for earlier := range tx.History(r, r.First) {
		if earlier.Seq >= e.Seq {
			break
		}
		if earlier.Type == model.EventSynced && earlier.Written <= e.Written && (earlier.Source == "" || e.Source != "") {
			superseded = append(superseded, earlier)
		}
	}
	for _, earlier := range superseded {
		dropped += tx.drop(earlier, r.First)
	}
	return dropped
}

// forget drops an object that went up to a sequence number, and then each
// ancestor that was kept only for its sake.
func (tx *Tx) forget(cluster model.Key, r *model.Record, upTo uint64) (dropped int) {
	removals := tx.Cluster(cluster).Removals
	inReceipt := func(removal model.Removal) bool {
		return r.In(removal.Incarnation) && (removal.EndedAt == 0 || r.FirstSeen <= removal.EndedAt)
	}
	for r != nil && r.State == model.Gone && r.Last <= upTo && r.Children == 0 && !slices.ContainsFunc(removals, inReceipt) {
		var events []*model.Event
		for e := range tx.History(r, 0) {
			events = append(events, e)
		}
		for _, e := range events {
			dropped += tx.drop(e, r.First)
		}
		tx.delete(objectsBucket, seqKey(clusterKey(cluster), r.First))
		tx.delete(uidsBucket, uidKey(r.UID, cluster))
		tx.recent.uid, tx.recent.record = "", nil
		r = tx.countChild(cluster, r.Parent, -1)
	}
	return dropped
}
