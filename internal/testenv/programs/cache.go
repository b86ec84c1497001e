package programs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// entry is a folder of the cache, with its programs in bin. It is filled in
// place, because a conda environment cannot be moved, and counts only once it
// has its marker.
type entry string

func (e entry) path(name string) string { return filepath.Join(string(e), "bin", name) }

func (e entry) marker() string { return filepath.Join(string(e), ".complete") }

func (e entry) has(name string) bool {
	_, err := os.Stat(e.marker())
	return err == nil && executable(e.path(name))
}

// fill returns the path of name, first running install unless another caller
// has. A failed install leaves nothing of the entry.
func (e entry) fill(ctx context.Context, name string, install func(dir string) error) (string, error) {
	dir := string(e)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	held, err := lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer held.Close()
	if e.has(name) {
		return e.path(name), nil
	}

	slog.Info("installing a program, once", "name", name, "folder", dir)
	// A killed process may have left half an entry.
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	err = install(dir)
	if err == nil && !executable(e.path(name)) {
		err = fmt.Errorf("what was installed holds no %s", name)
	}
	if err == nil {
		// The marker is empty, so it is never there in part.
		err = os.WriteFile(e.marker(), nil, 0o644)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return e.path(name), nil
}

// lock holds path until the file is closed or the process dies. It polls
// because a blocking flock cannot be cancelled.
func lock(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}
