package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store/atomicfile"
)

// Archive holds the saved manifests of all of a daemon's clusters, beside its store.
type Archive struct {
	dir  string
	keys Keys
	now  func() model.Instant
	// recent holds the versions that were saved a moment ago, so that a DELETE that is tried again and again fills no disk.
	recent *cache.LRUExpireCache
	// unwritten is the size of the last file that could not be written, until a probe has passed.
	unwritten atomic.Int64

	mu sync.Mutex
	// files holds each cluster's, oldest first, by the digest of its name.
	files  map[uint64][]file
	latest model.Instant
}

type version struct {
	cluster              model.Key
	uid, resourceVersion string
}

const recentVersions = 4096

// Open reads the names of the files in a daemon's folder.
func Open(dataDir string, keys Keys, now func() model.Instant) (*Archive, error) {
	a := &Archive{dir: filepath.Join(dataDir, "undo"), keys: keys, now: now, recent: cache.NewLRUExpireCache(recentVersions), files: map[uint64][]file{}}
	entries, err := os.ReadDir(a.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the saved manifests: %w", err)
	}
	for _, entry := range entries {
		if _, unfinished := parseName(strings.TrimSuffix(entry.Name(), atomicfile.Suffix)); unfinished && strings.HasSuffix(entry.Name(), atomicfile.Suffix) {
			_ = os.Remove(filepath.Join(a.dir, entry.Name())) // no DELETE was sent on the strength of it
		}
		f, ours := parseName(entry.Name())
		if info, err := entry.Info(); ours && err == nil {
			f.size = info.Size()
			a.add(f)
		}
	}
	return a, nil
}

func (a *Archive) add(f file) {
	a.mu.Lock()
	defer a.mu.Unlock()
	files := a.files[f.cluster]
	i, _ := slices.BinarySearchFunc(files, f, func(a, b file) int { return cmp.Compare(a.saved, b.saved) })
	a.files[f.cluster], a.latest = slices.Insert(files, i, f), max(a.latest, f.saved)
}

// Save returns once the manifests are durable. Given none, it only fails if the last failure has not passed.
func (a *Archive) Save(ctx context.Context, cluster model.Key, keepFor time.Duration, manifests []Manifest) error {
	key, err := a.keys.Key(ctx, true)
	if err != nil {
		return err
	}
	manifests = slices.DeleteFunc(slices.Clone(manifests), func(m Manifest) bool {
		sealedWith, _ := a.recent.Get(version{cluster, m.UID, m.ResourceVersion})
		return sealedWith == string(keyID(key))
	})
	if len(manifests) == 0 {
		return a.probe()
	}
	a.mu.Lock()
	a.latest = max(a.latest+1, a.now()) // no two files have one name
	f := file{saved: a.latest, expires: a.now().Add(keepFor), cluster: digestOf(cluster)}
	a.mu.Unlock()
	content, err := f.seal(key, cluster, manifests)
	if err != nil {
		return err
	}
	if err := a.write(f, content); err != nil {
		a.unwritten.Store(int64(len(content)))
		return err
	}
	f.size = int64(len(content))
	a.add(f)
	for _, m := range manifests {
		a.recent.Add(version{cluster, m.UID, m.ResourceVersion}, string(keyID(key)), min(time.Hour, keepFor/100))
	}
	return nil
}

// probe tries whether the last file that could not be written would fit now.
func (a *Archive) probe() error {
	size := a.unwritten.Swap(0)
	if size == 0 {
		return nil
	}
	expired := file{}
	defer os.Remove(filepath.Join(a.dir, expired.name()))
	err := a.write(expired, make([]byte, size))
	if err != nil {
		a.unwritten.Store(size)
	}
	return err
}

func (a *Archive) write(f file, content []byte) error {
	err := os.Mkdir(a.dir, 0o700)
	if err == nil {
		err = atomicfile.Sync(filepath.Dir(a.dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return atomicfile.Replace(filepath.Join(a.dir, f.name()), func(temp string) error { return os.WriteFile(temp, content, 0o600) })
}

// Batch is what one file holds.
type Batch struct {
	Saved, Expires model.Instant
	Manifests      []Manifest
	// Err says why the file cannot be read.
	Err error
}

// Batches yields those of a cluster that have not expired, oldest first, from a time on.
func (a *Archive) Batches(ctx context.Context, cluster model.Key, from model.Instant) (iter.Seq[Batch], error) {
	files := slices.DeleteFunc(a.current(cluster), func(f file) bool { return f.saved < from })
	if len(files) == 0 {
		return func(func(Batch) bool) {}, nil
	}
	key, err := a.keys.Key(ctx, false)
	if err != nil {
		return nil, err
	}
	return func(yield func(Batch) bool) {
		for _, f := range files {
			b := Batch{Saved: f.saved, Expires: f.expires}
			content, err := os.ReadFile(filepath.Join(a.dir, f.name()))
			if err == nil {
				b.Manifests, err = f.open(key, cluster, content)
			}
			if err != nil {
				b.Err = fmt.Errorf("what was saved at %s cannot be read: %w", f.saved.Time().Format(time.RFC3339), err)
			}
			if !yield(b) {
				return
			}
		}
	}, nil
}

func (a *Archive) current(cluster model.Key) []file {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	return slices.DeleteFunc(slices.Clone(a.files[digestOf(cluster)]), func(f file) bool { return f.expires <= now })
}

// Until returns when the first of a cluster's manifests that were saved since a time expires, or 0 if there are none.
func (a *Archive) Until(cluster model.Key, since model.Instant) (first model.Instant) {
	for _, f := range a.current(cluster) {
		if f.saved >= since && (first == 0 || f.expires < first) {
			first = f.expires
		}
	}
	return first
}

// Size is that of all the files, in bytes.
func (a *Archive) Size() (size int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, files := range a.files {
		for _, f := range files {
			size += f.size
		}
	}
	return size
}

// SizeOf is that of one cluster's files.
func (a *Archive) SizeOf(cluster model.Key) (size int64) {
	for _, f := range a.current(cluster) {
		size += f.size
	}
	return size
}

// Expire erases the manifests whose time is up.
func (a *Archive) Expire() error {
	now := a.now()
	return a.erase(func(f file) bool { return f.expires <= now })
}

// Forget erases a cluster's manifests.
func (a *Archive) Forget(cluster model.Key) error {
	digest := digestOf(cluster)
	return a.erase(func(f file) bool { return f.cluster == digest })
}

func (a *Archive) erase(doomed func(file) bool) (failure error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for cluster, files := range a.files {
		var kept []file
		for _, f := range files {
			if !doomed(f) {
				kept = append(kept, f)
			} else if err := os.Remove(filepath.Join(a.dir, f.name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				kept, failure = append(kept, f), err
			}
		}
		a.files[cluster] = kept
		if len(kept) == 0 {
			delete(a.files, cluster)
		}
	}
	return failure
}
