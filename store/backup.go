package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"inventoryd.dev/inventoryd/store/internal/pages"
)

// Backup returns a consistent copy of the store, and its size. It checks the
// store first, so that a damaged copy never takes the place of a good one.
func (s *Store) Backup() (io.ReadCloser, int64, error) {
	err := s.Scrub(context.Background())
	if err != nil {
		return nil, 0, err
	}
	backup, size, err := s.spool()
	if err != nil {
		// A full disk is when a backup is wanted most.
		backup, size, err = s.stream()
	}
	if err != nil {
		return nil, 0, fmt.Errorf("back up the store: %w", err)
	}
	return backup, size, nil
}

// spool copies the store to an unnamed file beside it, so that a slow reader
// holds no transaction open. It leaves the writer at least as much room again.
func (s *Store) spool() (_ io.ReadCloser, size int64, err error) {
	dir := filepath.Dir(s.path)
	f, err := os.CreateTemp(dir, "backup-")
	if err != nil {
		return nil, 0, err
	}
	err = errors.Join(os.Remove(f.Name()), s.View(func(tx *Tx) error {
		if room(dir) < 2*uint64(tx.Size()) {
			return errors.New("there is no room for a copy")
		}
		size = tx.Size() + sha256.Size
		return writeBackup(tx, f)
	}))
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

// stream holds a transaction until its reader is done, or closed.
func (s *Store) stream() (io.ReadCloser, int64, error) {
	r, w := io.Pipe()
	size, failed := make(chan int64), make(chan error, 1)
	go func() {
		err := s.View(func(tx *Tx) error {
			size <- tx.Size() + sha256.Size
			return writeBackup(tx, w)
		})
		w.CloseWithError(err)
		failed <- err
	}()
	select {
	case n := <-size:
		return r, n, nil
	case err := <-failed:
		return nil, 0, err
	}
}

// writeBackup ends the pages with their SHA-256. A backup travels, and so any
// change to it is reported, even one to a page that is not in use.
func writeBackup(tx *Tx, w io.Writer) error {
	sum := sha256.New()
	if _, err := tx.bolt.WriteTo(io.MultiWriter(w, sum)); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// isBackup tells a backup by its size: bbolt leaves no spare room, or a page at least.
func isBackup(size int64, m pages.Meta) bool {
	return size > m.Size() && size < m.Size()+int64(m.PageSize)
}

func checkBackup(f *os.File, m pages.Meta) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(f, 0, m.Size())); err != nil {
		return err
	}
	written, err := io.ReadAll(io.NewSectionReader(f, m.Size(), int64(m.PageSize)))
	if err == nil && !bytes.Equal(written, sum.Sum(nil)) {
		return errors.New("the file does not end with its checksum")
	}
	return err
}
