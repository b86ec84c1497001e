package pages

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

var errInvalid = errors.New("is invalid")

// File is one transaction's pages. Each may be reached once, so each bucket may
// be walked once. Different buckets may be walked at the same time.
type File struct {
	meta Meta
	data []byte
	seen []atomic.Bool
}

// Map maps the pages of a transaction, which nothing may overwrite until Close.
func Map(f *os.File, m Meta) (*File, error) {
	data, err := syscall.Mmap(int(f.Fd()), 0, int(m.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("map %s: %w", f.Name(), err)
	}
	return &File{m, data, make([]atomic.Bool, m.pages)}, nil
}

// Close ends the life of every slice that the file has handed out.
func (f *File) Close() error { return syscall.Munmap(f.data) }

func (f *File) claim(id uint64) error {
	if id < 2 || id >= f.meta.pages {
		return fmt.Errorf("page %d lies outside the file", id)
	}
	if f.seen[id].Swap(true) {
		return fmt.Errorf("page %d is used twice", id)
	}
	return nil
}

// page returns a page with its overflow.
func (f *File) page(id uint64) ([]byte, error) {
	if err := f.claim(id); err != nil {
		return nil, err
	}
	size := uint64(f.meta.PageSize)
	p := f.data[id*size:]
	overflow := uint64(order.Uint32(p[12:]))
	if order.Uint64(p) != id || id+overflow >= f.meta.pages {
		return nil, fmt.Errorf("page %d has a wrong header", id)
	}
	for i := range overflow {
		if err := f.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return p[:(overflow+1)*size], nil
}

// Bucket is a tree of entries.
type Bucket struct {
	root   uint64
	inline []byte
}

// Buckets returns the top-level buckets that can be found.
func (f *File) Buckets(report func(error)) map[string]Bucket {
	buckets := map[string]Bucket{}
	w := walk{File: f, flags: bucketEntry, report: report, visit: func(k, v []byte) bool {
		if len(v) < 16 {
			report(fmt.Errorf("the bucket %.40q has a wrong header", k))
		} else {
			buckets[string(k)] = Bucket{order.Uint64(v), v[16:]}
		}
		return true
	}}
	w.descend(f.meta.root, nil)
	return buckets
}

// Walk visits a bucket's entries in order, until visit returns false. It
// reports a page that bbolt could not safely read or change, and goes on with the next.
func (f *File) Walk(b Bucket, visit func(k, v []byte) bool, report func(error)) {
	w := walk{File: f, visit: visit, report: report}
	switch {
	case b.root != 0:
		w.descend(b.root, nil)
	case len(b.inline) < headerSize || order.Uint64(b.inline) != 0 || order.Uint16(b.inline[8:]) != leafPage || order.Uint32(b.inline[12:]) != 0:
		report(errors.New("its inline page has a wrong header"))
	default:
		if err := w.elements(b.inline, nil); err != nil {
			report(fmt.Errorf("its inline page %w", err))
		}
	}
}

type walk struct {
	*File
	// flags are those that each entry has to have.
	flags   uint32
	visit   func(k, v []byte) bool
	report  func(error)
	last    []byte
	stopped bool
}

// descend walks a page whose parent, if it has one, says that it starts with first.
func (w *walk) descend(id uint64, first []byte) {
	p, err := w.page(id)
	if err != nil {
		w.report(err)
	} else if err := w.elements(p, first); err != nil {
		w.report(fmt.Errorf("page %d %w", id, err))
	}
}

func (w *walk) elements(p, first []byte) error {
	kind, count := order.Uint16(p[8:]), uint64(order.Uint16(p[10:]))
	// bbolt packs keys and values with no gaps, right after the elements.
	next := headerSize + count*elementSize
	if (kind != branchPage && kind != leafPage) || next > uint64(len(p)) || (count == 0 && (first != nil || kind == branchPage)) {
		return errors.New("has a wrong header")
	}
	for i := uint64(0); i < count && !w.stopped; i++ {
		at := headerSize + i*elementSize
		e := p[at : at+elementSize]
		flags, offset, keySize, valueSize := w.flags, order.Uint32(e), order.Uint32(e[4:]), uint32(0)
		if kind == leafPage {
			flags, offset, keySize, valueSize = order.Uint32(e), order.Uint32(e[4:]), order.Uint32(e[8:]), order.Uint32(e[12:])
		}
		start, middle := next, next+uint64(keySize)
		next = middle + uint64(valueSize)
		if flags != w.flags || at+uint64(offset) != start || keySize == 0 || next > uint64(len(p)) {
			return fmt.Errorf("has a wrong element %d", i)
		}
		key := p[start:middle]
		if i == 0 && first != nil && !bytes.Equal(key, first) {
			w.report(fmt.Errorf("page %d does not start with the key that leads to it", order.Uint64(p)))
		}
		if kind == branchPage {
			w.descend(order.Uint64(e[8:]), key)
			continue
		}
		if bytes.Compare(key, w.last) <= 0 {
			w.report(fmt.Errorf("page %d has a key out of order", order.Uint64(p)))
		}
		w.last, w.stopped = key, !w.visit(key, p[middle:next])
	}
	return nil
}

// CheckFreelist comes after every bucket has been walked. It finds a page that
// the next commit would overwrite while it is in use.
func (f *File) CheckFreelist() error {
	p, err := f.page(f.meta.freelist)
	if err != nil {
		return err
	}
	count, ids := uint64(order.Uint16(p[10:])), p[headerSize:]
	if count == longFreelist {
		count, ids = order.Uint64(ids), ids[8:]
	}
	if order.Uint16(p[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return fmt.Errorf("page %d has a wrong header", f.meta.freelist)
	}
	for i := range count {
		if err := f.claim(order.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}
