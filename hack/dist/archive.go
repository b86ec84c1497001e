package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// stamp is every file's time, so that one commit always gives the same checksums.
var stamp = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// file is a member of an archive: a link, a folder if its name ends in a slash, or else plain.
type file struct {
	name, link string
	mode       int64
	owner      int
	content    []byte
}

// archive puts the files under a folder, unless that is "".
func archive(folder string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, f := range files {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: strings.TrimPrefix(folder+"/"+f.name, "/"),
			Mode: f.mode, Uid: f.owner, Gid: f.owner, Size: int64(len(f.content)), ModTime: stamp,
		}
		if f.link != "" {
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.link, 0o777
		} else if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}

func gzipped(content []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(content)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// read returns the files at or under each pattern's matches, Go source aside.
func read(fsys fs.FS, patterns ...string) (files []file, err error) {
	for _, pattern := range patterns {
		roots, _ := fs.Glob(fsys, pattern) // it fails only on a malformed pattern
		for _, root := range roots {
			err = errors.Join(err, fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
					return err
				}
				content, err := fs.ReadFile(fsys, name)
				files = append(files, file{name: name, mode: 0o644, content: content})
				return err
			}))
		}
	}
	return files, err
}

// extras returns what an archive holds beside the binary. The chart and the
// manifest name this release's image in place of the checkout's tag, dev.
func (r *release) extras() ([]file, error) {
	files, err := read(os.DirFS("."), "README*", "LICENSE*", "NOTICE*", "docs", "deploy")
	if err != nil {
		return nil, err
	}
	tags := map[string]string{"deploy/chart/Chart.yaml": `appVersion: "%s"`, "deploy/install.yaml": `image: "inventoryd:%s"`}
	for i, f := range files {
		if format, tagged := tags[f.name]; tagged && bytes.Contains(f.content, fmt.Appendf(nil, format, "dev")) {
			files[i].content = bytes.ReplaceAll(f.content, fmt.Appendf(nil, format, "dev"), fmt.Appendf(nil, format, r.version))
			delete(tags, f.name)
		}
	}
	for name := range tags {
		return nil, fmt.Errorf("%s is missing, or has no image tag to set: run `make dist` at the top of the checkout", name)
	}
	return files, nil
}
