package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"inventoryd.dev/inventoryd/migrations"
)

// Path returns the store's file in a data folder.
func Path(dir string) string { return filepath.Join(dir, "inventory.db") }

// lockWait covers a process that has been killed and is not yet gone.
const lockWait = time.Second

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("is held by another inventoryd")

// lock takes the folder, which it creates if need be. bbolt's own lock would
// not cover the moments in which the file is created or replaced.
func lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	path := filepath.Join(dir, "inventoryd.lock")
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("write to the data folder: %w", err)
	}
	unlock = func() { _ = f.Close() }
	for deadline := time.Now().Add(lockWait); ; time.Sleep(20 * time.Millisecond) {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			return unlock, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			unlock()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		case time.Now().After(deadline):
			unlock()
			return nil, fmt.Errorf("the lock %s %w: stop that one, or use another --data-dir", path, ErrLocked)
		}
	}
}

// createIfMissing never leaves an empty or half-made file at path, so that one
// found there is known to be damage.
func createIfMissing(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := replace(path, func(temp string) error {
		return write(temp, func(db *bolt.DB) error { return initialize(db, rand.Text()) })
	})
	if err != nil {
		return fmt.Errorf("create the store: %w", err)
	}
	return nil
}

func initialize(db *bolt.DB, id string) error {
	return db.Update(func(btx *bolt.Tx) error {
		if err := migrations.Initialize(btx, migrations.Steps); err != nil {
			return err
		}
		newTx(btx, nil).put(metaBucket, idKey, seal(idKey, nil, id))
		return nil
	})
}

// write opens a file that nobody else uses yet, and syncs it once at the end.
func write(path string, fill func(*bolt.DB) error) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return err
	}
	db.AllocSize = minGrowth
	return errors.Join(guard(path, func() error { return fill(db) }), db.Sync(), db.Close())
}

// replace has fill make a file beside path, and moves it there durably.
func replace(path string, fill func(temp string) error) error {
	temp := path + ".new"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := fill(temp); err != nil {
		return errors.Join(err, os.RemoveAll(temp))
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// DamagedError means that a store's file cannot be trusted.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("the store %s is damaged (%v): put a backup in its place with `inventoryd restore`", e.Path, e.Cause)
}

func (e *DamagedError) Unwrap() error { return e.Cause }

// guard turns a panic into a DamagedError. That is how bbolt reports a bad
// page, and how a Tx reports a bad checksum.
func guard(path string, fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = &DamagedError{path, fmt.Errorf("%v", r)}
		}
	}()
	return fn()
}

// inspect opens a store read-only, and runs fn if the file is whole and of a
// known format.
func inspect(path string, fn func(*bolt.Tx) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	if info.Size() == 0 {
		return &DamagedError{path, errors.New("the file is empty")}
	}
	return guard(path, func() error {
		db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("the lock on %s %w: stop that one first", path, ErrLocked)
		case errors.As(err, new(syscall.Errno)):
			return fmt.Errorf("open the store: %w", err)
		case err != nil:
			return &DamagedError{path, err}
		}
		defer func() { _ = db.Close() }()
		return db.View(func(tx *bolt.Tx) error {
			if tx.Size() > info.Size() {
				return &DamagedError{path, fmt.Errorf("the file has %d of its %d bytes", info.Size(), tx.Size())}
			}
			_, err := migrations.Format(tx, migrations.Steps)
			if errors.Is(err, migrations.ErrNoFormat) {
				return &DamagedError{path, err}
			}
			if err != nil {
				return err
			}
			return fn(tx)
		})
	})
}
