package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/migrations"
)

// Restore verifies a backup and makes it the store of dir, which no daemon may
// have open. A store that was there is kept, at the path that Restore returns.
func Restore(dir string, backup io.Reader) (summary Summary, previous string, err error) {
	unlock, err := lock(dir)
	if err != nil {
		return summary, "", err
	}
	defer unlock()
	path := Path(dir)
	err = replace(path, func(temp string) (err error) {
		if err := receive(temp, backup); err != nil {
			return fmt.Errorf("copy the backup: %w", err)
		}
		var damaged *DamagedError
		summary, err = Verify(temp, nil)
		if errors.As(err, &damaged) {
			return fmt.Errorf("the backup is damaged or is no inventoryd store (%w); nothing was changed", damaged.Cause)
		} else if err != nil {
			return err
		}
		previous, err = setAside(path)
		return err
	})
	return summary, previous, err
}

func receive(path string, content io.Reader) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if _, err := io.Copy(f, content); err != nil {
		return err
	}
	return f.Sync()
}

// setAside gives the store a second name, if there is a store. It keeps the
// first, so that there is no moment at which the folder looks new.
func setAside(path string) (string, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	aside := path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000000Z")
	if os.Link(path, aside) == nil {
		return aside, nil
	}
	return aside, receive(aside, f) // not every volume has hard links
}

// compactBatch is how many bytes Compact copies in one transaction.
const compactBatch = 32 << 20

// Compact prunes the store of dir, which no daemon may have open, and writes it
// anew with no free space.
func Compact(ctx context.Context, dir string, keep Retention) (before, after Summary, err error) {
	if _, err := os.Stat(Path(dir)); err != nil {
		return before, after, fmt.Errorf("open the store: %w", err)
	}
	s, err := Open(dir, Options{})
	if err != nil {
		return before, after, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.View(func(tx *Tx) (err error) { before, err = summarize(tx.bolt); return err }); err != nil {
		return before, after, err
	}
	if _, err := s.Prune(ctx, keep); err != nil {
		return before, after, err
	}
	err = replace(s.path, func(temp string) (err error) {
		after, err = rewrite(temp, func(db *bolt.DB) error { return bolt.Compact(db, s.db, compactBatch) })
		return err
	})
	return before, after, err
}

// Rebuild writes the store of dir anew, with every view folded from the log. It
// mends damage that has spared the log. The old file is kept, at the path that it returns.
func Rebuild(dir string) (summary Summary, previous string, err error) {
	path := Path(dir)
	if _, err := os.Stat(path); err != nil {
		return summary, "", fmt.Errorf("open the store: %w", err)
	}
	unlock, err := lock(dir)
	if err != nil {
		return summary, "", err
	}
	defer unlock()
	c := &check{path: path, logOnly: true}
	err = c.inspect(func(btx *bolt.Tx) error {
		if c.format < migrations.Current() {
			return fmt.Errorf("the store has format %d: rebuild it with the release that wrote it", c.format)
		}
		return replace(path, func(temp string) (err error) {
			summary, err = rewrite(temp, func(db *bolt.DB) error { return replay(newTx(btx, nil), db, true) })
			if err == nil {
				previous, err = setAside(path)
			}
			return err
		})
	})
	return summary, previous, err
}

// rewrite has fill make a store, and checks it.
func rewrite(path string, fill func(*bolt.DB) error) (summary Summary, err error) {
	err = write(path, fill)
	if err == nil {
		err = (&check{path: path}).inspect(func(btx *bolt.Tx) (err error) {
			summary, err = summarize(btx)
			return err
		})
	}
	if err != nil {
		return summary, fmt.Errorf("rewrite the store: %w", err)
	}
	return summary, nil
}
