package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/model"
)

// Tx is a transaction. Its methods return no errors: damage ends the whole
// transaction with a DamagedError. What they return is the caller's to keep.
type Tx struct {
	bolt    *bolt.Tx
	index   *index
	now     func() time.Time
	buckets [bucketCount]*bolt.Bucket
	// pending holds each bucket's writes until it is next read. In the order of
	// their keys they find bbolt's tree in the processor's cache.
	pending [bucketCount][]entry
	// clusters holds the views that this transaction changes, to write each once.
	clusters map[model.Key]*model.Cluster
	// recent spares Append the lookup that its caller has just made.
	recent struct {
		key    model.Key
		uid    string
		record *model.Record
	}
	// change is what the transaction adds to the tally, and dirty whether it has written at all.
	change [bucketCount]total
	dirty  bool
	events int
	// added leaves the index if the commit fails, and forgotten if it succeeds.
	added, forgotten []indexEntry
}

type entry struct{ key, value []byte }

// newTx takes no index for a transaction that looks up no UID.
func newTx(btx *bolt.Tx, index *index) *Tx { return &Tx{bolt: btx, index: index} }

// fillPercent is how full a page is left when it splits, where keys come in
// order. Records leave room to grow by an intent.
var fillPercent = [bucketCount]float64{eventsBucket: 1, timelineBucket: 0.95, objectsBucket: 0.85}

func (tx *Tx) bucket(b bucket) *bolt.Bucket {
	if tx.buckets[b] == nil {
		tx.buckets[b] = tx.bolt.Bucket([]byte(bucketNames[b]))
		if tx.buckets[b] == nil {
			panic(fault{fmt.Errorf("the bucket %s is missing", bucketNames[b])})
		}
		tx.buckets[b].FillPercent = cmp.Or(fillPercent[b], bolt.DefaultFillPercent)
	}
	if pending := tx.pending[b]; len(pending) > 0 {
		slices.SortFunc(pending, func(x, y entry) int { return bytes.Compare(x.key, y.key) })
		for _, e := range pending {
			if err := tx.buckets[b].Put(e.key, e.value); err != nil {
				panic(fmt.Errorf("write to %s: %w", bucketNames[b], err))
			}
		}
		tx.pending[b] = pending[:0]
	}
	return tx.buckets[b]
}

// insert is put for a key that is known to be new.
func (tx *Tx) insert(b bucket, key, value []byte) {
	tx.pending[b] = append(tx.pending[b], entry{key, value})
	tx.change[b].add(b, key, value, +1)
	tx.dirty = true
}

func (tx *Tx) put(b bucket, key, value []byte) {
	if old := tx.bucket(b).Get(key); old != nil {
		tx.change[b].add(b, key, old, -1)
	}
	tx.insert(b, key, value)
}

// delete does nothing if there is no such entry.
func (tx *Tx) delete(b bucket, key []byte) {
	c := tx.bucket(b).Cursor()
	found, old := c.Seek(key)
	if !bytes.Equal(found, key) {
		return
	}
	if err := c.Delete(); err != nil {
		panic(fmt.Errorf("delete from %s: %w", bucketNames[b], err))
	}
	tx.change[b].add(b, key, old, -1)
	tx.dirty = true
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
		panic(entryFault(b, key, errors.New("it is missing")))
	}
	return v
}

// finish writes the changed clusters and the tally, and tells whether there is anything to commit.
func (tx *Tx) finish() bool {
	for _, c := range tx.clusters {
		key := clusterKey(c.Key)
		tx.put(clustersBucket, key, seal(key, nil, c))
	}
	if tx.dirty {
		tx.writeTally(expect[tally](tx, metaBucket, tallyKey))
	}
	return tx.dirty
}

// writeTally is a transaction's last write, and hands all that is pending to bbolt.
func (tx *Tx) writeTally(t *tally) {
	t.Head = tx.Head()
	for b, change := range tx.change {
		t.Buckets[b].Count += change.Count
		t.Buckets[b].Sum += change.Sum
	}
	tx.insert(metaBucket, tallyKey, seal(tallyKey, nil, t))
	for b := range bucketCount {
		tx.bucket(b)
	}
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
	for _, first := range tx.index.candidates(uid) {
		if found := lookup[model.Record](tx, objectsBucket, seqKey(clusterKey(key), first)); found != nil && found.UID == uid {
			r = found
			break
		}
	}
	tx.recent.key, tx.recent.uid, tx.recent.record = key, uid, r
	return r
}

// Holders returns the clusters that have a record of an object.
func (tx *Tx) Holders(uid string) []model.Key {
	var keys []model.Key
	for _, first := range tx.index.candidates(uid) {
		if e := lookup[model.Event](tx, eventsBucket, seqKey(nil, first)); e != nil && e.Object.UID == uid && aboutObject(e) {
			keys = append(keys, e.Cluster)
		}
	}
	slices.SortFunc(keys, func(a, b model.Key) int { return bytes.Compare(clusterKey(a), clusterKey(b)) })
	return slices.Compact(keys)
}

func (tx *Tx) hasChildren(key model.Key, uid string) bool {
	prefix := childrenKey(key, uid)
	found, _ := tx.bucket(childrenBucket).Cursor().Seek(prefix)
	return bytes.HasPrefix(found, prefix)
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

// Now is the time by the clock that stamps events. Only a transaction that writes has one.
func (tx *Tx) Now() model.Instant { return model.At(tx.now()) }
