package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"inventoryd.dev/inventoryd/model"
)

type bucket int

// The log is events. The others, meta aside, are views of it. Numbers are
// big-endian, and cluster stands for "namespace/name" and a zero byte.
const (
	metaBucket     bucket = iota // format, id, pruned
	eventsBucket                 // seq -> Event
	clustersBucket               // cluster -> Cluster
	objectsBucket                // cluster, first seq -> tag, Record
	uidsBucket                   // uid, 0, cluster -> first seq
	timelineBucket               // cluster, seq
	historyBucket                // first seq, later seq
	intentsBucket                // cluster, group, kind, namespace, name -> CreateIntent
	bucketCount
)

var bucketNames = [bucketCount]string{"meta", "events", "clusters", "objects", "uids", "timeline", "history", "intents"}

var idKey, prunedKey, probeKey = []byte("id"), []byte("pruned"), []byte("probe")

func seqKey(prefix []byte, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(prefix[:len(prefix):len(prefix)], seq)
}

// lastSeq reads the sequence number that ends a key.
func lastSeq(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func clusterKey(k model.Key) []byte { return []byte(k.Namespace + "/" + k.Name + "\x00") }

func uidKey(uid string, k model.Key) []byte { return append([]byte(uid+"\x00"), clusterKey(k)...) }

func intentKey(k model.Key, r model.Ref) []byte {
	return append(clusterKey(k), r.Group+"\x00"+r.Kind+"\x00"+r.Namespace+"\x00"+r.Name...)
}

// tag lets a scan skip most records without decoding them.
type tag struct{ flags, kind, namespace byte }

const (
	tagSize = 3

	flagLeaked byte = 1 << 7
)

var (
	stateFlags  = map[model.State]byte{model.Live: 1 << 0, model.Released: 1 << 1, model.Gone: 1 << 2}
	originFlags = map[model.Origin]byte{model.Created: 1 << 3, model.Adopted: 1 << 4, model.Derived: 1 << 5, model.Unproven: 1 << 6}
)

func tagOf(r *model.Record) []byte {
	flags := stateFlags[r.State] | originFlags[r.Origin]
	if r.Leaked() {
		flags |= flagLeaked
	}
	return []byte{flags, digest(strings.ToLower(r.Kind)), digest(r.Namespace)}
}

func digest(s string) byte { return byte(crc32.Checksum([]byte(s), castagnoli)) }

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// Sorted maps make equal values equal bytes, which Verify relies on.
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.EncMode())
	// A name or a user may hold any bytes, and must come back as it went in.
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// seal encodes a value after a header, and ends it with a checksum. That covers
// the key too, since bbolt checksums neither.
func seal(key, header []byte, v any) []byte {
	body := must(encoding.Marshal(v))
	out := append(append(make([]byte, 0, len(header)+len(body)+4), header...), body...)
	return binary.BigEndian.AppendUint32(out, checksum(key, out))
}

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

var errChecksum = errors.New("its checksum is wrong")

// unseal returns the header and the encoded value.
func unseal(key, sealed []byte, headerSize int) (header, body []byte, err error) {
	end := len(sealed) - 4
	if end < headerSize || checksum(key, sealed[:end]) != binary.BigEndian.Uint32(sealed[end:]) {
		return nil, nil, errChecksum
	}
	return sealed[:headerSize], sealed[headerSize:end], nil
}

func decode[T any](key, sealed []byte, headerSize int) (*T, error) {
	_, body, err := unseal(key, sealed, headerSize)
	if err != nil {
		return nil, err
	}
	v := new(T)
	return v, decoding.Unmarshal(body, v)
}

// load is decode within a transaction, which a fault ends.
func load[T any](b bucket, key, sealed []byte) *T {
	headerSize := 0
	if b == objectsBucket {
		headerSize = tagSize
	}
	v, err := decode[T](key, sealed, headerSize)
	if err != nil {
		panic(entryFault(b, key, err))
	}
	return v
}

func entryFault(b bucket, key []byte, err error) error {
	return fmt.Errorf("%s entry %q: %w", bucketNames[b], key, err)
}
