package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/store/internal/pages"
)

// check is one pass over a store's file: its pages, each entry's checksum, and
// each bucket against the tally. Of an older format it knows only the pages.
type check struct {
	path string
	// report, if set, is told of each fault.
	report func(error)
	// index, if set, is filled with the records.
	index *index
	// logOnly leaves out the views and the freelist.
	logOnly bool

	format uint64
	// backupSize is set if the file is a backup, to its size without the checksum.
	backupSize int64
	first      error
}

func (c *check) fault(err error) {
	if c.first == nil {
		c.first = &DamagedError{c.path, err}
	}
	if c.report != nil {
		c.report(err)
	}
}

// fatal is a fault after which nothing more can be read.
func (c *check) fatal(err error) error {
	c.fault(err)
	return c.first
}

// inspect opens the file read-only, checks it, and runs fn if it is sound.
func (c *check) inspect(fn func(*bolt.Tx) error) error {
	f, err := os.Open(c.path)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("open the store: %s is not a file", c.path))
	} else if info.Size() == 0 {
		return c.fatal(errors.New("the file is empty"))
	}
	return guard(c.path, func() error {
		db, err := bolt.Open(c.path, 0, &bolt.Options{ReadOnly: true, Timeout: lockWait})
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("the lock on %s %w: stop that one first", c.path, ErrLocked)
		case errors.As(err, new(syscall.Errno)):
			return fmt.Errorf("open the store: %w", err)
		case err != nil:
			return c.fatal(err)
		}
		defer func() { _ = db.Close() }()
		metas, err := pages.ReadMetas(f)
		if err != nil {
			c.fault(err)
		}
		if len(metas) == 0 {
			return c.first
		}
		return db.View(func(btx *bolt.Tx) error {
			if err := c.run(context.Background(), f, metas[0], btx); err != nil {
				return err
			}
			// The size is read under the lock, when no daemon can be growing the file.
			if info, err := f.Stat(); err == nil && isBackup(info.Size(), metas[0]) && !c.logOnly {
				if err := checkBackup(f, metas[0]); err != nil {
					return c.fatal(err)
				}
				c.backupSize = metas[0].Size()
			}
			return fn(btx)
		})
	})
}

// run checks the transaction that m names. It reads through btx only what it has found safe.
func (c *check) run(ctx context.Context, f *os.File, m pages.Meta, btx *bolt.Tx) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.Size() < m.Size() {
		return c.fatal(fmt.Errorf("the file has %d of its %d bytes", info.Size(), m.Size()))
	}
	file, err := pages.Map(f, m)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	readable := true
	buckets := file.Buckets(func(err error) { readable = false; c.fault(err) })
	var found [bucketCount]finding
	found[metaBucket] = c.read(ctx, file, buckets, metaBucket)
	if !readable || found[metaBucket].unsafe {
		return c.conclude(found[:1])
	}
	c.format, err = migrations.Format(btx, migrations.Steps)
	if errors.Is(err, migrations.ErrNoFormat) {
		return c.fatal(err)
	} else if err != nil {
		return err
	}
	if c.format < migrations.Current() {
		delete(buckets, bucketNames[metaBucket])
		for _, b := range buckets {
			file.Walk(b, func(_, _ []byte) bool { return true }, c.fault)
		}
	} else if err := c.entries(ctx, file, buckets, btx, found[:]); err != nil {
		return err
	}
	if !c.logOnly {
		if err := file.CheckFreelist(); err != nil {
			c.fault(fmt.Errorf("the freelist: %w", err))
		}
	}
	return c.first
}

func (c *check) entries(ctx context.Context, file *pages.File, buckets map[string]pages.Bucket, btx *bolt.Tx, found []finding) error {
	want, tallyErr := decode[tally](tallyKey, newTx(btx, nil).bucket(metaBucket).Get(tallyKey), 0)
	if tallyErr == nil && c.index != nil {
		c.index.reserve(want.Buckets[objectsBucket].Count)
	}
	if c.logOnly {
		found = found[:eventsBucket+1]
	}
	var readers sync.WaitGroup
	for b := eventsBucket; int(b) < len(found); b++ {
		readers.Go(func() { found[b] = c.read(ctx, file, buckets, b) })
	}
	readers.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if tallyErr != nil {
		c.fault(entryFault(metaBucket, tallyKey, tallyErr))
	}
	for b := range found {
		switch f := &found[b]; {
		case tallyErr != nil || len(f.faults) > 0:
		case f.Count != want.Buckets[b].Count:
			f.faults = append(f.faults, fmt.Errorf("%s has %d entries, and %d were written", bucketNames[b], f.Count, want.Buckets[b].Count))
		case f.Sum != want.Buckets[b].Sum:
			f.faults = append(f.faults, fmt.Errorf("%s does not hold the entries that were last written", bucketNames[b]))
		case bucket(b) == eventsBucket && newTx(btx, nil).Head() != want.Head:
			f.faults = append(f.faults, fmt.Errorf("the log ends at %d, and %d was written", newTx(btx, nil).Head(), want.Head))
		}
	}
	_ = c.conclude(found) // the freelist is still to come
	return nil
}

func (c *check) conclude(found []finding) error {
	for _, f := range found {
		for _, err := range f.faults {
			c.fault(err)
		}
	}
	return c.first
}

// finding is what a bucket holds.
type finding struct {
	total
	faults []error
	// unsafe is true if bbolt may not be given the bucket.
	unsafe bool
}

func (c *check) read(ctx context.Context, file *pages.File, buckets map[string]pages.Bucket, b bucket) (f finding) {
	broken := func(err error) {
		f.faults, f.unsafe = append(f.faults, fmt.Errorf("%s: %w", bucketNames[b], err)), true
	}
	tree, ok := buckets[bucketNames[b]]
	if !ok {
		broken(errors.New("the bucket is missing"))
		return f
	}
	err := guard(c.path, func() error {
		file.Walk(tree, func(k, v []byte) bool {
			if b == metaBucket && (bytes.Equal(k, tallyKey) || string(k) == migrations.FormatKey) {
				return true
			}
			if b.sealed() {
				if _, _, err := unseal(k, v, b.headerSize()); err != nil {
					f.faults = append(f.faults, entryFault(b, k, err))
					return true
				}
			}
			f.add(b, k, v, +1)
			if b == objectsBucket && c.index != nil {
				c.index.add(indexEntry{tagFrom(v).uid, lastSeq(k)})
			}
			return f.Count%4096 != 0 || ctx.Err() == nil
		}, broken)
		return nil
	})
	if err != nil {
		broken(errors.Unwrap(err))
	}
	return f
}
