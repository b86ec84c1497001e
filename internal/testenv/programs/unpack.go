package programs

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// format is how a release is packed, spelled as its file's ending.
type format string

const (
	bare    format = ""
	tarball format = ".tar.gz"
	zipFile format = ".zip"
)

// unpack writes the named programs to bin. An archive's own paths only choose
// members, so none can lead outside bin.
func unpack(file *os.File, f format, programs []string, bin string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	content := io.NewSectionReader(file, 0, info.Size())
	keep := func(member string, r io.Reader) error {
		if name := path.Base(member); slices.Contains(programs, name) {
			return writeProgram(filepath.Join(bin, name), r)
		}
		return nil
	}
	switch f {
	case tarball:
		return eachInTarball(content, keep)
	case zipFile:
		return eachInZip(content, keep)
	default:
		return keep(programs[0], content)
	}
}

func eachInTarball(content io.Reader, visit func(string, io.Reader) error) error {
	plain, err := gzip.NewReader(content)
	if err != nil {
		return err
	}
	archive := tar.NewReader(plain)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = visit(header.Name, archive)
		}
		if err != nil {
			return err
		}
	}
}

func eachInZip(content *io.SectionReader, visit func(string, io.Reader) error) error {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		if !member.Mode().IsRegular() {
			continue
		}
		r, err := member.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(visit(member.Name, r), r.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeProgram(path string, r io.Reader) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	// Synced, so that the entry's marker cannot reach the disk before it.
	return errors.Join(err, file.Sync(), file.Close())
}
