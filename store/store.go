// Package store keeps the inventory: an append-only log of events on bbolt, and
// the views folded from it in the same transaction. It touches one folder and
// no network.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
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
	id      string
	options Options
	unlock  func()

	writer
	damaged chan struct{}
	damage  error
	once    sync.Once
}

// checkedAtOpen is the size up to which Open reads a whole store. A larger one
// would delay the start, and is left to Scrub.
const checkedAtOpen = 32 << 20

// mapSize is address space, not memory. While the file fits in it, bbolt never
// has to remap, and so the writer never waits for a reader.
const mapSize = min(16<<30, int64(^uint(0)>>3))

// Open opens the store in dir, or creates one if dir holds none.
func Open(dir string, o Options) (*Store, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	unlock, err := lock(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{options: o, unlock: unlock, damaged: make(chan struct{})}
	if err := s.open(Path(dir)); err != nil {
		if s.db != nil {
			err = errors.Join(err, s.db.Close())
		}
		unlock()
		return nil, err
	}
	s.startWriter()
	return s, nil
}

func (s *Store) open(path string) error {
	if err := createIfMissing(path); err != nil {
		return err
	}
	err := inspect(path, func(tx *bolt.Tx) error {
		if format, _ := migrations.Format(tx, migrations.Steps); format < migrations.Current() || tx.Size() > checkedAtOpen {
			return nil
		}
		return firstFault(path, func(report func(error)) { checkFile(tx, report) })
	})
	if err != nil {
		return err
	}
	return guard(path, func() (err error) {
		s.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType, InitialMmapSize: int(mapSize)})
		if err != nil {
			return fmt.Errorf("open the store: %w", err)
		}
		if err := migrations.Apply(s.db, migrations.Steps); err != nil {
			return err
		}
		return s.db.View(func(btx *bolt.Tx) error {
			s.id = newTx(btx, nil).id()
			return nil
		})
	})
}

// ID tells this store from any other. A backup has the same.
func (s *Store) ID() string { return s.id }

// View runs fn on a snapshot. A long fn keeps bbolt from reusing pages.
func (s *Store) View(fn func(*Tx) error) error {
	return s.guard(func() error {
		return s.db.View(func(btx *bolt.Tx) error { return fn(newTx(btx, nil)) })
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

func (s *Store) guard(fn func() error) error {
	err := guard(s.db.Path(), fn)
	if errors.As(err, new(*DamagedError)) {
		s.once.Do(func() {
			s.damage = err
			close(s.damaged)
		})
	}
	return err
}

// Damaged is closed once a read has met damage. The store then takes no more
// writes, and Err says what was found.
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
	defer s.unlock()
	return s.db.Close()
}
