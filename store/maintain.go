package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Backup returns a consistent copy of the store, and its size. The copy is an
// unnamed file beside the store, so a slow reader holds no transaction open.
func (s *Store) Backup() (io.ReadCloser, int64, error) {
	f, err := os.CreateTemp(filepath.Dir(s.db.Path()), "backup-")
	if err != nil {
		return nil, 0, fmt.Errorf("back up the store: %w", err)
	}
	var size int64
	err = errors.Join(os.Remove(f.Name()), s.View(func(tx *Tx) (err error) {
		size, err = tx.bolt.WriteTo(f)
		return err
	}))
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(fmt.Errorf("back up the store: %w", err), f.Close())
	}
	return f, size, nil
}

// Restore verifies a backup and makes it the store of dir, which no daemon may
// have open. A store that was there is kept, at the path that Restore returns.
func Restore(dir string, backup io.Reader) (summary Summary, previous string, err error) {
	unlock, err := lock(dir)
	if err != nil {
		return summary, "", err
	}
	defer unlock()
	path := Path(dir)
	err = replace(path, func(temp string) error {
		f, err := os.OpenFile(temp, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		if _, err := io.Copy(f, backup); err != nil {
			return errors.Join(fmt.Errorf("read the backup: %w", err), f.Close())
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
		var damaged *DamagedError
		if summary, err = Verify(temp, func(error) {}); errors.As(err, &damaged) {
			return fmt.Errorf("the backup is damaged or is no inventoryd store (%w); nothing was changed", damaged.Cause)
		} else if err != nil {
			return err
		}
		// A link leaves no moment at which the folder looks new.
		previous = path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000Z")
		if err := os.Link(path, previous); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		previous = ""
		return nil
	})
	return summary, previous, err
}

// Compact prunes the store of dir, which no daemon may have open, and writes it
// anew with every view rebuilt from the log.
func Compact(ctx context.Context, dir string, keep Retention) (before, after Summary, err error) {
	path := Path(dir)
	if _, err := os.Stat(path); err != nil {
		return before, after, fmt.Errorf("open the store: %w", err)
	}
	s, err := Open(dir, Options{})
	if err != nil {
		return before, after, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if before, err = Get(s, func(tx *Tx) Summary { return summarize(tx.bolt) }); err != nil {
		return before, after, err
	}
	if _, err := s.Prune(ctx, keep); err != nil {
		return before, after, err
	}
	err = replace(path, func(temp string) error {
		return write(temp, func(db *bolt.DB) error {
			return s.View(func(tx *Tx) error { return replay(tx, db, true) })
		})
	})
	if err != nil {
		return before, after, fmt.Errorf("rewrite the store: %w", err)
	}
	after, err = describe(path)
	return before, after, err
}
