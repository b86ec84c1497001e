package store

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
)

// index finds records by UID. It lives in memory and is filled by the check at
// Open: UIDs are random, so on disk each new one would rewrite a page of its own.
//
// It only names candidates, which a transaction looks up in its own snapshot. So
// it may hold what is not committed yet.
type index struct {
	mu sync.RWMutex
	// one maps a UID's digest to the first sequence number of a record, and more to those of any others.
	one  map[uint64]uint64
	more map[uint64][]uint64
}

type indexEntry struct{ uid, first uint64 }

func newIndex() *index { return &index{one: map[uint64]uint64{}, more: map[uint64][]uint64{}} }

func uidDigest(uid string) uint64 {
	sum := sha256.Sum256([]byte(uid))
	return binary.BigEndian.Uint64(sum[:])
}

// reserve makes room in an index that is still empty.
func (x *index) reserve(records int64) { x.one = make(map[uint64]uint64, min(records, 1<<24)) }

func (x *index) add(e indexEntry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, taken := x.one[e.uid]; taken {
		x.more[e.uid] = append(x.more[e.uid], e.first)
	} else {
		x.one[e.uid] = e.first
	}
}

func (x *index) remove(entries []indexEntry) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range entries {
		left := slices.DeleteFunc(append([]uint64{x.one[e.uid]}, x.more[e.uid]...), func(first uint64) bool { return first == e.first || first == 0 })
		delete(x.one, e.uid)
		delete(x.more, e.uid)
		if len(left) > 0 {
			x.one[e.uid] = left[0]
		}
		if len(left) > 1 {
			x.more[e.uid] = left[1:]
		}
	}
}

func (x *index) candidates(uid string) []uint64 {
	digest := uidDigest(uid)
	x.mu.RLock()
	defer x.mu.RUnlock()
	if first, ok := x.one[digest]; ok {
		return append([]uint64{first}, x.more[digest]...)
	}
	return nil
}
