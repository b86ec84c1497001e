package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/store/internal/pages"
)

// DamagedError means that a store's file cannot be trusted.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the store %s is damaged (%s): put a backup in its place with `inventoryd restore`",
		e.Path, strings.ReplaceAll(e.Cause.Error(), "\n", "; "))
}

func (e *DamagedError) Unwrap() error { return e.Cause }

func isDamage(err error) bool { return errors.As(err, new(*DamagedError)) }

// fault is what a Tx panics with when an entry is not as it was written.
type fault struct{ error }

func entryFault(b bucket, key []byte, err error) fault {
	return fault{fmt.Errorf("%s entry %.120q: %w", bucketNames[b], key, err)}
}

// guard turns a panic into a DamagedError. That is how bbolt reports a bad
// page, the kernel a page that it cannot read, and a Tx a bad checksum.
func guard(path string, fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = &DamagedError{path, fmt.Errorf("%v", r)}
		}
	}()
	return fn()
}

// guard runs a transaction of the open store. That includes a caller's code, so
// a panic that the file does not explain stays one: no restore would cure it.
func (s *Store) guard(fn func() error) (err error) {
	if _, err := s.intact(); err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fault, interface{ Addr() uintptr }:
			err = s.note(&DamagedError{s.path, fmt.Errorf("%v", r)})
		default:
			err = s.Scrub(context.Background())
			if !isDamage(err) {
				panic(r)
			}
		}
	}()
	return fn()
}

// note remembers the first damage, and returns err.
func (s *Store) note(err error) error {
	if isDamage(err) {
		s.end(err)
	}
	return err
}

func (s *Store) end(cause error) {
	s.once.Do(func() {
		s.damage = cause
		close(s.damaged)
	})
}

// intact comes before each transaction, and returns the sound meta pages. With
// the newest one spoilt bbolt would go back in time, and with both it would
// panic while it holds its locks.
func (s *Store) intact() ([]pages.Meta, error) {
	select {
	case <-s.damaged:
		return nil, s.damage
	default:
	}
	// A second look rules out a read in the midst of a commit's write.
	for range 3 {
		committed := s.txID.Load()
		metas, err := pages.ReadMetas(s.file)
		if len(metas) > 0 && metas[0].TxID >= committed {
			return metas, nil
		}
		if errors.Is(err, os.ErrClosed) {
			return nil, ErrClosed
		}
		time.Sleep(time.Millisecond)
	}
	return nil, s.note(&DamagedError{s.path, errors.New("its last commit has been overwritten")})
}

// inPlace keeps the store from acknowledging writes to a file that no restart would find.
func (s *Store) inPlace() error {
	now, err := os.Stat(s.path)
	if errors.Is(err, os.ErrNotExist) || (err == nil && !os.SameFile(now, s.opened)) {
		return s.note(&DamagedError{s.path, errors.New("the file has been deleted or replaced")})
	}
	return nil
}

// Scrub repeats on an open store the check that Open made, while writes go on.
// A fault marks the store as damaged.
func (s *Store) Scrub(ctx context.Context) error {
	for checked := false; !checked && ctx.Err() == nil; {
		if _, err := s.intact(); err != nil {
			return err
		}
		err := guard(s.path, func() error {
			return s.db.View(func(btx *bolt.Tx) error {
				// Two quick commits overwrite the snapshot's meta page, and call for another try.
				metas, err := s.intact()
				for _, m := range metas {
					if m.TxID == uint64(btx.ID()) {
						checked = true
						return (&check{path: s.path}).run(ctx, s.file, m, btx)
					}
				}
				return err
			})
		})
		if err != nil {
			return s.note(err)
		}
	}
	return ctx.Err()
}
