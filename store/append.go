package store

import (
	"inventoryd.dev/inventoryd/model"
)

// Append adds an event to the log and folds it into the views. An event about
// an object that the cluster has no record of needs Facts. Without them it is
// dropped, and Append returns 0 in place of its sequence number.
func (tx *Tx) Append(e model.Event) uint64 {
	if e.Object.UID != "" && e.Facts == nil && tx.record(e.Cluster, e.Object.UID) == nil {
		return 0
	}
	e.Seq, e.Time = must(tx.bucket(eventsBucket).NextSequence()), model.At(tx.now())
	e.Incarnation = max(1, tx.changing(e.Cluster).Incarnation)
	if e.Life != nil {
		e.Incarnation = e.Life.Incarnation
	}
	key := seqKey(nil, e.Seq)
	tx.put(eventsBucket, key, seal(key, nil, &e))
	tx.fold(&e)
	return e.Seq
}

func (tx *Tx) changing(key model.Key) *model.Cluster {
	c := tx.clusters[key]
	if c == nil {
		if c = tx.Cluster(key); c == nil {
			c = &model.Cluster{Key: key, Life: model.Life{Phase: model.Pending}}
		}
		if tx.clusters == nil {
			tx.clusters = map[model.Key]*model.Cluster{}
		}
		tx.clusters[key] = c
	}
	return c
}

// fold brings every view up to date with one event. It depends on nothing but
// the views and the event, so that a replay of the log rebuilds them.
func (tx *Tx) fold(e *model.Event) {
	tx.writes++
	c := tx.changing(e.Cluster)
	tx.put(timelineBucket, seqKey(clusterKey(e.Cluster), e.Seq), nil)
	switch {
	case e.Life != nil:
		foldLife(c, e)
	case e.Type == model.EventCreateIntended:
		key := intentKey(e.Cluster, e.Object)
		tx.put(intentsBucket, key, seal(key, nil, CreateIntent{Token: e.Token, Source: e.Source, Seq: e.Seq}))
	case e.Object.UID != "":
		tx.foldObject(c, e)
	}
}

func (tx *Tx) foldObject(c *model.Cluster, e *model.Event) {
	var r, before model.Record
	if known := tx.record(e.Cluster, e.Object.UID); known != nil {
		r, before = *known, *known
		count(c, &before, -1)
		tx.put(historyBucket, seqKey(seqKey(nil, r.First), e.Seq), nil)
	} else {
		tx.put(uidsBucket, uidKey(e.Object.UID, e.Cluster), seqKey(nil, e.Seq))
	}
	foldRecord(&r, e)
	count(c, &r, +1)

	if r.Leaked() || before.Leaked() {
		c.LeakSeq = e.Seq
	}
	if e.Written != 0 {
		c.LastWrite = e.Time
	}
	if e.Token != "" {
		tx.delete(intentsBucket, intentKey(e.Cluster, e.Object))
	}
	if r.Parent != before.Parent {
		tx.countChild(e.Cluster, before.Parent, -1)
		tx.countChild(e.Cluster, r.Parent, +1)
	}
	tx.putRecord(e.Cluster, &r)
}

func (tx *Tx) putRecord(cluster model.Key, r *model.Record) {
	key := seqKey(clusterKey(cluster), r.First)
	tx.put(objectsBucket, key, seal(key, tagOf(r), r))
	tx.recent.key, tx.recent.uid, tx.recent.record = cluster, r.UID, r
}

// countChild returns the parent, if it has a record.
func (tx *Tx) countChild(cluster model.Key, uid string, delta int) *model.Record {
	if uid == "" {
		return nil
	}
	parent := tx.Record(cluster, uid)
	if parent != nil {
		parent.Children += delta
		tx.putRecord(cluster, parent)
	}
	return parent
}
