// Package migrations brings a store from an older format to the current one.
// It touches the store's file and one backup beside it.
package migrations

import (
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/store/atomicfile"
)

// Step turns one format into the next. If it changes entries, it brings their
// checksums and the tally up to date: the store is checked afterwards.
type Step func(*bolt.Tx) error

// Steps holds, at index n, the step from format n to n+1. Format 0 is a file
// with no buckets. A released step never changes.
var Steps = []Step{format1, format2}

// Current is the format that this build writes.
func Current() uint64 { return uint64(len(Steps)) }

// FormatKey is the entry of the bucket "meta" that holds the format, and then
// its complement, so that damage is not taken for another format.
const FormatKey = "format"

var metaBucket, formatKey = []byte("meta"), []byte(FormatKey)

// ErrNoFormat means that the file does not say what format it has.
var ErrNoFormat = errors.New("it has no format number")

// NewerError refuses a store that a later release wrote.
type NewerError struct{ Format, Known uint64 }

func (e NewerError) Error() string {
	return fmt.Sprintf("the store has format %d and this inventoryd knows up to %d: run a newer one, or restore an older backup", e.Format, e.Known)
}

// Format reads a store's format, and refuses one that steps do not reach.
func Format(tx *bolt.Tx, steps []Step) (uint64, error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil || len(meta.Get(formatKey)) != 16 {
		return 0, ErrNoFormat
	}
	value := meta.Get(formatKey)
	format := binary.BigEndian.Uint64(value)
	switch known := uint64(len(steps)); {
	case format == 0 || ^format != binary.BigEndian.Uint64(value[8:]):
		return 0, ErrNoFormat
	case format > known:
		return 0, NewerError{format, known}
	}
	return format, nil
}

// Initialize turns an empty file into a store of the last format.
func Initialize(tx *bolt.Tx, steps []Step) error { return run(tx, 0, steps) }

// Apply runs the steps that a store lacks in one transaction, after it has
// copied the store to BackupPath.
func Apply(db *bolt.DB, steps []Step) error {
	var from uint64
	err := db.View(func(tx *bolt.Tx) (err error) {
		from, err = Format(tx, steps)
		if err != nil || from == uint64(len(steps)) {
			return err
		}
		if err := atomicfile.Replace(BackupPath(db.Path(), from), func(temp string) error { return tx.CopyFile(temp, 0o600) }); err != nil {
			return fmt.Errorf("back up the store before migrating it: %w", err)
		}
		return nil
	})
	if err != nil || from == uint64(len(steps)) {
		return err
	}
	return db.Update(func(tx *bolt.Tx) error { return run(tx, from, steps) })
}

// BackupPath is where Apply leaves the store as it was.
func BackupPath(store string, format uint64) string {
	return fmt.Sprintf("%s.format-%d", store, format)
}

func run(tx *bolt.Tx, from uint64, steps []Step) error {
	for n := from; n < uint64(len(steps)); n++ {
		if err := steps[n](tx); err != nil {
			return fmt.Errorf("migrate the store to format %d: %w", n+1, err)
		}
	}
	format := uint64(len(steps))
	return tx.Bucket(metaBucket).Put(formatKey, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, format), ^format))
}
