package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/model"
)

// Summary describes a store's file.
type Summary struct {
	ID       string `json:"id"`
	Format   uint64 `json:"format"`
	Events   int    `json:"events"`
	Head     uint64 `json:"head"`
	Objects  int    `json:"objects"`
	Clusters int    `json:"clusters"`
	Bytes    int64  `json:"bytes"`
}

func summarize(btx *bolt.Tx) Summary {
	tx := newTx(btx, nil)
	keys := func(b bucket) int { return tx.bucket(b).Stats().KeyN }
	return Summary{
		ID: tx.id(), Format: must(migrations.Format(btx, migrations.Steps)), Head: tx.Head(), Bytes: tx.Size(),
		Events: keys(eventsBucket), Objects: keys(objectsBucket), Clusters: keys(clustersBucket),
	}
}

// Verify reads a store or backup that no daemon has open, and changes nothing.
// It checks the pages, every checksum, and the views against a replay of the
// log. It reports each fault, and returns a DamagedError if there was any.
func Verify(path string, report func(error)) (summary Summary, err error) {
	err = inspect(path, func(btx *bolt.Tx) error {
		var first error
		note := func(fault error) {
			report(fault)
			if first == nil {
				first = &DamagedError{path, fault}
			}
		}
		if checkFile(btx, note); first != nil {
			return first
		}
		summary = summarize(btx)
		dir, err := os.MkdirTemp("", "inventoryd-verify-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		err = write(filepath.Join(dir, "replay.db"), func(db *bolt.DB) error {
			if err := replay(newTx(btx, nil), db, false); err != nil {
				return err
			}
			return db.View(func(replayed *bolt.Tx) error {
				compareViews(newTx(btx, nil), newTx(replayed, nil), note)
				return nil
			})
		})
		return errors.Join(first, err)
	})
	return summary, err
}

func firstFault(path string, check func(report func(error))) (first error) {
	check(func(fault error) {
		if first == nil {
			first = &DamagedError{path, fault}
		}
	})
	return first
}

// checkFile reads every entry first. bbolt's own check runs on a goroutine
// where a wild pointer could not be caught.
func checkFile(btx *bolt.Tx, report func(error)) {
	tx, sound := newTx(btx, nil), true
	tx.id()
	for b := eventsBucket; b < bucketCount; b++ {
		for k, v := range tx.scan(b, nil, nil) {
			if err := tx.checkEntry(b, k, v); err != nil {
				report(entryFault(b, k, err))
				sound = false
			}
		}
	}
	if sound {
		for err := range btx.Check() {
			report(err)
		}
	}
}

var errDangling = errors.New("it leads nowhere")

// checkEntry checks a checksum or, for an index, that the entry leads to what it names.
func (tx *Tx) checkEntry(b bucket, k, v []byte) error {
	switch b {
	case uidsBucket:
		uid, cluster, _ := bytes.Cut(k, []byte{0})
		if !bytes.Contains(tx.bucket(objectsBucket).Get(append(bytes.Clone(cluster), v...)), uid) {
			return errDangling
		}
	case timelineBucket, historyBucket:
		if len(k) < 8 || tx.bucket(eventsBucket).Get(k[len(k)-8:]) == nil {
			return errDangling
		}
	default:
		_, _, err := unseal(k, v, 0)
		return err
	}
	return nil
}

// Scrub checks every entry of an open store, in short transactions. A fault
// marks the store as damaged.
func (s *Store) Scrub(ctx context.Context) error {
	for b := eventsBucket; b < bucketCount; b++ {
		for from := []byte{}; from != nil && ctx.Err() == nil; {
			err := s.View(func(tx *Tx) error {
				start, n := from, 0
				from = nil
				for k, v := range tx.scan(b, nil, start) {
					if n++; n > 10_000 {
						from = bytes.Clone(k)
						break
					}
					if err := tx.checkEntry(b, k, v); err != nil {
						return &DamagedError{s.db.Path(), entryFault(b, k, err)}
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// replay folds the log of from into the empty file to, with the log itself or without.
func replay(from *Tx, to *bolt.DB, withLog bool) error {
	if err := initialize(to, from.id()); err != nil {
		return err
	}
	for next := seqKey(nil, 1); next != nil; {
		err := to.Update(func(btx *bolt.Tx) error {
			tx, start := newTx(btx, nil), next
			next = nil
			for k, v := range from.scan(eventsBucket, nil, start) {
				if tx.writes >= batchEvents {
					next = k
					break
				}
				if tx.fold(load[model.Event](eventsBucket, k, v)); withLog {
					tx.put(eventsBucket, k, v)
				}
			}
			tx.put(metaBucket, prunedKey, seal(prunedKey, nil, from.Pruned()))
			tx.finish()
			return tx.bucket(eventsBucket).SetSequence(from.Head())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func compareViews(stored, replayed *Tx, report func(error)) {
	for b := clustersBucket; b < bucketCount; b++ {
		for k, v := range stored.scan(b, nil, nil) {
			if found, other := replayed.bucket(b).Cursor().Seek(k); !bytes.Equal(found, k) {
				report(entryFault(b, k, errors.New("the log does not have it")))
			} else if !bytes.Equal(lasting(b, k, v), lasting(b, k, other)) {
				report(entryFault(b, k, errors.New("it differs from the log")))
			}
		}
		for k := range replayed.scan(b, nil, nil) {
			if found, _ := stored.bucket(b).Cursor().Seek(k); !bytes.Equal(found, k) {
				report(entryFault(b, k, errors.New("it is in the log and missing from the view")))
			}
		}
	}
}

// lasting leaves out the fields that may come of events since pruned.
func lasting(b bucket, k, v []byte) []byte {
	if b != clustersBucket {
		return v
	}
	c := load[model.Cluster](b, k, v)
	c.LastWrite, c.LeakSeq = 0, 0
	return seal(k, nil, c)
}

func describe(path string) (summary Summary, err error) {
	err = inspect(path, func(btx *bolt.Tx) error {
		summary = summarize(btx)
		return nil
	})
	if err != nil {
		return summary, fmt.Errorf("read the new store: %w", err)
	}
	return summary, nil
}
