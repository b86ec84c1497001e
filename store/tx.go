package store

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/model"
)

// Tx is a transaction. Its methods return no errors: damage ends the whole
// transaction with a DamagedError. What they return is the caller's to keep.
type Tx struct {
	bolt    *bolt.Tx
	now     func() time.Time
	buckets [bucketCount]*bolt.Bucket
	// clusters holds the views that this transaction changes, to write each once.
	clusters map[model.Key]*model.Cluster
	// recent spares Append the lookup that its caller has just made.
	recent struct {
		key    model.Key
		uid    string
		record *model.Record
	}
	writes int
}

func newTx(btx *bolt.Tx, now func() time.Time) *Tx { return &Tx{bolt: btx, now: now} }

func (tx *Tx) bucket(b bucket) *bolt.Bucket {
	if tx.buckets[b] == nil {
		if tx.buckets[b] = tx.bolt.Bucket([]byte(bucketNames[b])); tx.buckets[b] == nil {
			panic(fmt.Errorf("the bucket %s is missing", bucketNames[b]))
		}
		if b == eventsBucket || b == timelineBucket {
			tx.buckets[b].FillPercent = 0.95 // keys only ever come in order
		}
	}
	return tx.buckets[b]
}

func (tx *Tx) put(b bucket, key, value []byte) {
	if err := tx.bucket(b).Put(key, value); err != nil {
		panic(entryFault(b, key, err))
	}
	tx.writes = max(tx.writes, 1)
}

func (tx *Tx) delete(b bucket, key []byte) {
	if err := tx.bucket(b).Delete(key); err != nil {
		panic(entryFault(b, key, err))
	}
	tx.writes = max(tx.writes, 1)
}

// scan yields the entries that start with prefix, from the key `from` on.
func (tx *Tx) scan(b bucket, prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		c := tx.bucket(b).Cursor()
		for k, v := c.Seek(from); k != nil && bytes.HasPrefix(k, prefix) && yield(k, v); {
			k, v = c.Next()
		}
	}
}

func lookup[T any](tx *Tx, b bucket, key []byte) *T {
	sealed := tx.bucket(b).Get(key)
	if sealed == nil {
		return nil
	}
	return load[T](b, key, sealed)
}

// expect is lookup for an entry that an index says is there.
func expect[T any](tx *Tx, b bucket, key []byte) *T {
	v := lookup[T](tx, b, key)
	if v == nil {
		panic(fmt.Errorf("%s entry %q is missing", bucketNames[b], key))
	}
	return v
}

// finish writes the changed clusters, and tells whether there is anything to commit.
func (tx *Tx) finish() bool {
	for _, c := range tx.clusters {
		key := clusterKey(c.Key)
		tx.put(clustersBucket, key, seal(key, nil, c))
	}
	return tx.writes > 0
}

func (tx *Tx) id() string { return *expect[string](tx, metaBucket, idKey) }

// Head is the sequence number of the latest event.
func (tx *Tx) Head() uint64 { return tx.bucket(eventsBucket).Sequence() }

// Size is the number of bytes in use in the store's file.
func (tx *Tx) Size() int64 { return tx.bolt.Size() }

// Cluster returns a cluster's view, or nil.
func (tx *Tx) Cluster(key model.Key) *model.Cluster {
	changed := tx.clusters[key]
	if changed == nil {
		return lookup[model.Cluster](tx, clustersBucket, clusterKey(key))
	}
	c := *changed
	c.Objects, c.Removals = maps.Clone(c.Objects), append([]model.Removal(nil), c.Removals...)
	return &c
}

// Clusters yields the committed clusters that come after a key, of one
// namespace or, if that is empty, of all.
func (tx *Tx) Clusters(namespace string, after model.Key) iter.Seq[*model.Cluster] {
	return func(yield func(*model.Cluster) bool) {
		var prefix []byte
		if namespace != "" {
			prefix = []byte(namespace + "/")
		}
		from := prefix
		if next := append(clusterKey(after), 0); after != (model.Key{}) && bytes.Compare(next, from) > 0 {
			from = next
		}
		for k, v := range tx.scan(clustersBucket, prefix, from) {
			if !yield(load[model.Cluster](clustersBucket, k, v)) {
				return
			}
		}
	}
}

// Record returns what a cluster knows of an object, or nil.
func (tx *Tx) Record(key model.Key, uid string) *model.Record {
	r := tx.record(key, uid)
	if r == nil {
		return nil
	}
	clone := *r
	return &clone
}

func (tx *Tx) record(key model.Key, uid string) *model.Record {
	if tx.recent.key == key && tx.recent.uid == uid {
		return tx.recent.record
	}
	var r *model.Record
	if first := tx.bucket(uidsBucket).Get(uidKey(uid, key)); first != nil {
		if r = expect[model.Record](tx, objectsBucket, append(clusterKey(key), first...)); r.UID != uid {
			panic(fmt.Errorf("the index of %s leads to %s", uid, r.UID))
		}
	}
	tx.recent.key, tx.recent.uid, tx.recent.record = key, uid, r
	return r
}

// Holders returns the clusters that have a record of an object.
func (tx *Tx) Holders(uid string) []model.Key {
	var keys []model.Key
	prefix := []byte(uid + "\x00")
	for k := range tx.scan(uidsBucket, prefix, prefix) {
		namespace, name, _ := strings.Cut(string(k[len(prefix):len(k)-1]), "/")
		keys = append(keys, model.Key{Namespace: namespace, Name: name})
	}
	return keys
}

// CreateIntent is a copy that the built-in syncer set out to create, and that
// has not been recorded since.
type CreateIntent struct {
	Token  string `cbor:"1,keyasint"`
	Source string `cbor:"2,keyasint"`
	Seq    uint64 `cbor:"3,keyasint"`
}

// CreateIntent returns the open intent to create an object of that name, or nil.
func (tx *Tx) CreateIntent(key model.Key, name model.Ref) *CreateIntent {
	return lookup[CreateIntent](tx, intentsBucket, intentKey(key, name))
}

// Events yields a cluster's events after a sequence number.
func (tx *Tx) Events(key model.Key, after uint64) iter.Seq[*model.Event] {
	return tx.indexed(timelineBucket, clusterKey(key), after)
}

// History yields an object's events after a sequence number.
func (tx *Tx) History(r *model.Record, after uint64) iter.Seq[*model.Event] {
	return func(yield func(*model.Event) bool) {
		if r.First <= after || yield(tx.event(r.First)) {
			tx.indexed(historyBucket, seqKey(nil, r.First), after)(yield)
		}
	}
}

func (tx *Tx) indexed(index bucket, prefix []byte, after uint64) iter.Seq[*model.Event] {
	return func(yield func(*model.Event) bool) {
		for k := range tx.scan(index, prefix, append(seqKey(prefix, after), 0)) {
			if !yield(tx.event(lastSeq(k))) {
				return
			}
		}
	}
}

func (tx *Tx) event(seq uint64) *model.Event {
	return expect[model.Event](tx, eventsBucket, seqKey(nil, seq))
}
