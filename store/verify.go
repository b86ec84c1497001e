package store

import (
	"bytes"
	"cmp"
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

func summarize(btx *bolt.Tx) (Summary, error) {
	info, err := os.Stat(btx.DB().Path())
	if err != nil {
		return Summary{}, err
	}
	tx := newTx(btx, nil)
	totals := expect[tally](tx, metaBucket, tallyKey).Buckets
	return Summary{
		ID: tx.id(), Format: migrations.Current(), Head: tx.Head(), Bytes: info.Size(),
		Events: int(totals[eventsBucket].Count), Objects: int(totals[objectsBucket].Count), Clusters: int(totals[clustersBucket].Count),
	}, nil
}

// Verify reads a store or backup that no daemon has open, and changes nothing.
// It checks the pages, every checksum, and the views against a replay of the
// log. It reports each fault, and returns a DamagedError if there was any.
func Verify(path string, report func(error)) (summary Summary, err error) {
	c := &check{path: path, report: report}
	err = c.inspect(func(btx *bolt.Tx) error {
		// A pod may have nothing writable but its volume.
		scratch, err := os.MkdirTemp("", "inventoryd-verify-")
		if err != nil {
			scratch, err = os.MkdirTemp(filepath.Dir(path), "verify-")
			if err != nil {
				return fmt.Errorf("verify needs a folder to replay the log in, so set TMPDIR: %w", err)
			}
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		if c.format < migrations.Current() {
			summary, err = verifyMigrated(btx, scratch, c)
			return err
		}
		summary, err = summarize(btx)
		if err != nil {
			return err
		}
		return write(Path(scratch), func(db *bolt.DB) error {
			if err := replay(newTx(btx, nil), db, false); err != nil {
				return fmt.Errorf("replay the log in %s: %w", scratch, err)
			}
			return db.View(func(replayed *bolt.Tx) error {
				compareViews(newTx(btx, nil), newTx(replayed, nil), c.fault)
				return nil
			})
		})
	})
	if damaged := new(DamagedError); c.first == nil && errors.As(err, &damaged) {
		c.fault(damaged.Cause)
	}
	return summary, cmp.Or(c.first, err)
}

// verifyMigrated verifies an older format by way of a copy in the current one.
func verifyMigrated(btx *bolt.Tx, scratch string, c *check) (Summary, error) {
	path := Path(scratch)
	if err := btx.CopyFile(path, 0o600); err != nil {
		return Summary{}, err
	}
	if err := write(path, func(db *bolt.DB) error { return migrations.Apply(db, migrations.Steps) }); err != nil {
		return Summary{}, err
	}
	summary, err := Verify(path, c.fault)
	summary.Format = c.format
	return summary, err
}

// replay folds the log of from into the empty file to, with the log itself or without.
func replay(from *Tx, to *bolt.DB, withLog bool) error {
	if err := initialize(to, from.id()); err != nil {
		return err
	}
	index := newIndex()
	for next := seqKey(nil, 1); next != nil; {
		err := to.Update(func(btx *bolt.Tx) error {
			tx, start := newTx(btx, index), next
			next = nil
			for k, v := range from.scan(eventsBucket, nil, start) {
				if tx.events >= batchEvents {
					next = k
					break
				}
				tx.fold(load[model.Event](eventsBucket, k, v))
				if withLog {
					tx.insert(eventsBucket, k, v)
				}
			}
			tx.put(metaBucket, prunedKey, seal(prunedKey, nil, from.Pruned()))
			err := tx.bucket(eventsBucket).SetSequence(from.Head())
			tx.finish()
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func compareViews(stored, replayed *Tx, report func(error)) {
	for b := clustersBucket; b < bucketCount; b++ {
		if b == checkpointsBucket {
			continue
		}
		ours, theirs := stored.bucket(b).Cursor(), replayed.bucket(b).Cursor()
		k, v := ours.First()
		logged, loggedValue := theirs.First()
		for k != nil || logged != nil {
			switch order := bytes.Compare(k, logged); {
			case order == 0:
				if !bytes.Equal(lasting(b, k, v), lasting(b, k, loggedValue)) {
					report(entryFault(b, k, errors.New("it differs from the log")))
				}
				k, v = ours.Next()
				logged, loggedValue = theirs.Next()
			case logged == nil || (k != nil && order < 0):
				if b != clustersBucket || lasting(b, k, v) != nil {
					report(entryFault(b, k, errors.New("the log does not have it")))
				}
				k, v = ours.Next()
			default:
				report(entryFault(b, logged, errors.New("it is in the log and missing from the view")))
				logged, loggedValue = theirs.Next()
			}
		}
	}
}

// lasting leaves out what may come of events since pruned: two fields of a
// cluster, or all of one that has neither a ClusterState nor an object.
func lasting(b bucket, k, v []byte) []byte {
	if b != clustersBucket {
		return v
	}
	c := load[model.Cluster](b, k, v)
	c.LastWrite, c.StaySeq = 0, 0
	if sealed := seal(k, nil, c); !bytes.Equal(sealed, seal(k, nil, newCluster(c.Key))) {
		return sealed
	}
	return nil
}
