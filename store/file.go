package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/store/atomicfile"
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
	handOver(path)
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
	_ = atomicfile.Sync(filepath.Join(filepath.Dir(path), "..")) // the folder may be new too, and its parent unreadable
	return nil
}

func initialize(db *bolt.DB, id string) error {
	return db.Update(func(btx *bolt.Tx) error {
		if err := migrations.Initialize(btx, migrations.Steps); err != nil {
			return err
		}
		tx := newTx(btx, nil)
		tx.put(metaBucket, idKey, seal(idKey, nil, id))
		tx.writeTally(&tally{})
		return nil
	})
}

// write opens a file that nobody else uses yet. It does not sync.
func write(path string, fill func(*bolt.DB) error) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return err
	}
	db.AllocSize = minGrowth
	return cmp.Or(guard(path, func() error { return fill(db) }), db.Close())
}

// replace has fill make a file beside path, and moves it there durably.
func replace(path string, fill func(temp string) error) error {
	return atomicfile.Replace(path, func(temp string) error {
		defer handOver(temp)
		return fill(temp)
	})
}

// room returns the bytes that are free on a folder's volume, or 0 if that is unknown.
func room(dir string) uint64 {
	var volume syscall.Statfs_t
	if syscall.Statfs(dir, &volume) != nil {
		return 0
	}
	return volume.Bavail * uint64(volume.Bsize)
}

// handOver gives a file that root has made to the owner of the store, or else of
// the folder. After `sudo inventoryd restore` the daemon could not open it otherwise.
func handOver(path string) {
	dir := filepath.Dir(path)
	for _, example := range []string{Path(dir), dir} {
		if info, err := os.Stat(example); err == nil && os.Geteuid() == 0 {
			owner := info.Sys().(*syscall.Stat_t)
			_ = os.Chown(path, int(owner.Uid), int(owner.Gid)) // not every volume has owners
			return
		}
	}
}
