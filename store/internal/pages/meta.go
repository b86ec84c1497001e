// Package pages reads a bbolt file without trusting it. bbolt follows whatever
// pointers it finds, so a damaged page can make it loop, overflow its stack or
// skip entries. This package checks every offset first, and writes nothing.
package pages

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// The layout of version 2 of bbolt's file, in the machine's byte order.
const (
	magic   = 0xED0CDAED
	version = 2

	headerSize  = 16 // id, flags, count, overflow
	elementSize = 16
	metaSize    = 64

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketEntry  = 0x01
	// longFreelist in a page's count means that the first element holds it.
	longFreelist = 0xFFFF
)

var order = binary.NativeEndian

// Meta is one of the two pages that each name a committed transaction.
type Meta struct {
	TxID           uint64
	PageSize       int
	root, freelist uint64
	pages          uint64
}

// Size is the number of bytes that the transaction uses.
func (m Meta) Size() int64 { return int64(m.pages) * int64(m.PageSize) }

// ReadMetas returns the meta pages that are sound, newest first, and what is
// wrong with any other. bbolt passes over a bad one in silence, and so may go
// back by one transaction.
func ReadMetas(f io.ReaderAt) (sound []Meta, fault error) {
	pageSize := os.Getpagesize()
	for id := range 2 {
		m, err := readMeta(f, int64(id*pageSize))
		switch {
		case err != nil:
			fault = fmt.Errorf("meta page %d %w", id, err)
		case len(sound) > 0 && m.TxID > sound[0].TxID:
			sound = []Meta{m, sound[0]}
		default:
			sound, pageSize = append(sound, m), m.PageSize
		}
	}
	return sound, fault
}

func readMeta(f io.ReaderAt, offset int64) (Meta, error) {
	b := make([]byte, metaSize)
	if _, err := f.ReadAt(b, offset+headerSize); err != nil {
		return Meta{}, fmt.Errorf("cannot be read: %w", err)
	}
	sum := fnv.New64a()
	_, _ = sum.Write(b[:56])
	m := Meta{PageSize: int(order.Uint32(b[8:])), root: order.Uint64(b[16:]), freelist: order.Uint64(b[32:]), pages: order.Uint64(b[40:]), TxID: order.Uint64(b[48:])}
	if order.Uint32(b) != magic || order.Uint32(b[4:]) != version || order.Uint64(b[56:]) != sum.Sum64() ||
		m.PageSize < 1<<10 || m.PageSize > 1<<20 || m.pages > 1<<40 {
		return Meta{}, errInvalid
	}
	return m, nil
}
