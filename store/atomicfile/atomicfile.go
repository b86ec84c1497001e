// Package atomicfile puts a file in place whole or not at all. It touches that
// file and one beside it.
package atomicfile

import (
	"cmp"
	"os"
	"path/filepath"
)

// Suffix ends the name of a file that is not yet in place. A crash may leave one.
const Suffix = ".new"

// Replace has fill make a file beside path, and moves it there durably. One
// caller at a time may replace a path.
func Replace(path string, fill func(temp string) error) error {
	temp := path + Suffix
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp) }()
	if err := fill(temp); err != nil {
		return err
	}
	if err := Sync(temp); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync flushes a file or a folder to disk.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}
