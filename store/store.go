// Package store keeps the inventory: an append-only log of events on bbolt, and
// the views folded from it in the same transaction. It touches one folder and
// no network.
package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store/atomicfile"
)

// Options vary a store. The zero value serves.
type Options struct {
	// Now stamps events. It defaults to time.Now.
	Now func() time.Time
	// OnCommit is told how long each commit took.
	OnCommit func(time.Duration)
}

// Store is an open inventory.
type Store struct {
	db      *bolt.DB
	path    string
	id      string
	index   *index
	options Options
	unlock  func()

	// file reads past bbolt, and opened is what it was at Open.
	file   *os.File
	opened os.FileInfo
	// txID is bbolt's number for the last commit.
	txID atomic.Uint64

	writer
	damaged chan struct{}
	damage  error
	once    sync.Once
}

// mapSize is address space, not memory. While the file fits in it, bbolt never
// has to remap, and so the writer never waits for a reader.
const mapSize = min(16<<30, int64(^uint(0)>>3))

// Open opens the store in dir, or creates one if dir holds none. It reads the
// whole file first, so that nothing is ever deleted on the word of a damaged one.
func Open(dir string, o Options) (*Store, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	unlock, err := lock(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{path: Path(dir), index: newIndex(), options: o, unlock: unlock, damaged: make(chan struct{})}
	if err := s.open(); err != nil {
		_ = s.release() // err says more
		return nil, err
	}
	s.startWriter()
	return s, nil
}

func (s *Store) open() (err error) {
	if err := createIfMissing(s.path); err != nil {
		return err
	}
	c := &check{path: s.path, index: s.index}
	if err := c.inspect(func(*bolt.Tx) error { return nil }); err != nil {
		return err
	}
	if c.backupSize != 0 {
		// The first write would make the backup's checksum wrong.
		if err := cmp.Or(os.WriteFile(s.restoredPath(), nil, 0o600), atomicfile.Sync(filepath.Dir(s.path))); err != nil {
			return fmt.Errorf("open the store: %w", err)
		}
		if err := cmp.Or(os.Truncate(s.path, c.backupSize), atomicfile.Sync(s.path)); err != nil {
			return fmt.Errorf("open the store: %w", err)
		}
	}
	s.file, err = os.Open(s.path)
	if err == nil {
		s.opened, err = s.file.Stat()
	}
	if err == nil {
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{
			Timeout: lockWait, FreelistType: bolt.FreelistMapType, InitialMmapSize: int(mapSize), NoStatistics: true,
		})
	}
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	if c.format < migrations.Current() {
		// The check of the new format is still to come.
		if err := cmp.Or(migrations.Apply(s.db, migrations.Steps), s.db.Close(), s.file.Close()); err != nil {
			return err
		}
		return s.open()
	}
	return s.View(func(tx *Tx) error {
		s.id = tx.id()
		s.txID.Store(uint64(tx.bolt.ID()))
		return nil
	})
}

// ID tells this store from any other. A backup has the same.
func (s *Store) ID() string { return s.id }

func (s *Store) restoredPath() string { return s.path + ".restored" }

// Restored is true from when a backup is opened until CaughtUp.
func (s *Store) Restored() bool {
	_, err := os.Lstat(s.restoredPath())
	return err == nil
}

// CaughtUp says that every cluster has been checked for what a backup may lack.
func (s *Store) CaughtUp() { _ = os.Remove(s.restoredPath()) } // if it stays, they are checked again

// View runs fn on a snapshot. A long fn keeps bbolt from reusing pages.
func (s *Store) View(fn func(*Tx) error) error {
	return s.guard(func() error {
		return s.db.View(func(btx *bolt.Tx) error { return fn(newTx(btx, s.index)) })
	})
}

// Get returns what fn reads from a snapshot.
func Get[T any](s *Store, fn func(*Tx) T) (v T, err error) {
	err = s.View(func(tx *Tx) error {
		v = fn(tx)
		return nil
	})
	return v, err
}

// Damaged is closed once a read has met damage. The store then takes no more
// reads or writes, and Err says what was found.
func (s *Store) Damaged() <-chan struct{} { return s.damaged }

// Err is nil while the store can record.
func (s *Store) Err() error {
	select {
	case <-s.damaged:
		return s.damage
	default:
		return s.lastFailure()
	}
}

// Flush returns once everything enqueued so far has been dealt with.
func (s *Store) Flush(ctx context.Context) error {
	return s.Update(ctx, func(*Tx) error { return nil })
}

// Close commits what is queued, and releases the folder.
func (s *Store) Close() error {
	s.stopWriter()
	return s.release()
}

func (s *Store) release() error {
	defer s.unlock()
	defer func() { _ = s.file.Close() }()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// Now is the time by the clock that stamps events.
func (s *Store) Now() model.Instant { return model.At(s.options.Now()) }
