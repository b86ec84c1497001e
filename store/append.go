package store

import (
	"inventoryd.dev/inventoryd/model"
)

// Append adds an event to the log and folds it into the views. An event about
// an object that the cluster has no record of needs Facts. Without them it is
// dropped, and Append returns 0 in place of its sequence number.
func (tx *Tx) Append(e model.Event) uint64 {
	if aboutObject(&e) && e.Facts == nil && tx.record(e.Cluster, e.Object.UID) == nil {
		return 0
	}
	e.Seq, e.Time = must(tx.bucket(eventsBucket).NextSequence()), model.At(tx.now())
	e.Incarnation = max(1, tx.changing(e.Cluster).Incarnation)
	if e.ClusterState != nil {
		e.Incarnation = e.ClusterState.Incarnation
	}
	key := seqKey(nil, e.Seq)
	tx.insert(eventsBucket, key, seal(key, nil, &e))
	tx.fold(&e)
	return e.Seq
}

// aboutObject tells whether an event belongs to an object's history. The others
// are the cluster's, though they may name an object, such as an anchor.
func aboutObject(e *model.Event) bool {
	return e.Object.UID != "" && e.ClusterState == nil && e.Type != model.EventCreateIntended && e.Type != model.EventDeleteRefused
}

func newCluster(key model.Key) *model.Cluster {
	return &model.Cluster{Key: key, ClusterState: model.ClusterState{Phase: model.Pending}}
}

func (tx *Tx) changing(key model.Key) *model.Cluster {
	c := tx.clusters[key]
	if c == nil {
		c = tx.Cluster(key)
		if c == nil {
			c = newCluster(key)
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
	tx.events++
	c := tx.changing(e.Cluster)
	tx.insert(timelineBucket, seqKey(clusterKey(e.Cluster), e.Seq), nil)
	switch {
	case e.ClusterState != nil:
		foldState(c, e)
	case e.Type == model.EventCreateIntended:
		key := intentKey(e.Cluster, e.Object)
		tx.put(intentsBucket, key, seal(key, nil, CreateIntent{Token: e.Token, Source: e.Source, Seq: e.Seq}))
	case aboutObject(e):
		tx.foldObject(c, e)
	}
}

func (tx *Tx) foldObject(c *model.Cluster, e *model.Event) {
	var r, before model.Record
	if known := tx.record(e.Cluster, e.Object.UID); known != nil {
		r, before = *known, *known
		count(c, &before, -1)
		tx.insert(historyBucket, seqKey(seqKey(nil, r.First), e.Seq), nil)
	} else {
		entry := indexEntry{uidDigest(e.Object.UID), e.Seq}
		tx.index.add(entry)
		tx.added = append(tx.added, entry)
	}
	foldRecord(&r, e)
	count(c, &r, +1)

	if r.Stay != nil || before.Stay != nil {
		c.StaySeq = e.Seq
	}
	if e.Written != 0 {
		c.LastWrite = e.Time
	}
	if e.Token != "" {
		tx.delete(intentsBucket, intentKey(e.Cluster, e.Object))
	}
	if r.Parent != before.Parent {
		tx.unlink(e.Cluster, &before)
		if r.Parent != "" {
			tx.insert(childrenBucket, seqKey(childrenKey(e.Cluster, r.Parent), r.First), nil)
		}
	}

	key, write := seqKey(clusterKey(e.Cluster), r.First), tx.put
	if r.First == e.Seq {
		write = tx.insert
	}
	write(objectsBucket, key, seal(key, tagOf(&r), &r))
	tx.recent.key, tx.recent.uid, tx.recent.record = e.Cluster, r.UID, &r
}

func (tx *Tx) unlink(cluster model.Key, r *model.Record) {
	if r.Parent != "" {
		tx.delete(childrenBucket, seqKey(childrenKey(cluster, r.Parent), r.First))
	}
}

func (tx *Tx) deleteRecord(cluster model.Key, r *model.Record) {
	tx.delete(objectsBucket, seqKey(clusterKey(cluster), r.First))
	tx.unlink(cluster, r)
	tx.forgotten = append(tx.forgotten, indexEntry{uidDigest(r.UID), r.First})
	tx.recent.uid, tx.recent.record = "", nil
}
