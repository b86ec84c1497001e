package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"inventoryd.dev/inventoryd/model"
)

type bucket int

// The log is events. The others, meta and checkpoints aside, are views of it. Numbers are
// big-endian, and cluster stands for "namespace/name" and a zero byte.
const (
	metaBucket        bucket = iota // format, id, pruned, tally
	eventsBucket                    // seq -> Event
	clustersBucket                  // cluster -> Cluster
	objectsBucket                   // cluster, first seq -> tag, Record
	intentsBucket                   // cluster, digest of the name -> CreateIntent
	checkpointsBucket               // name -> Checkpoint
	timelineBucket                  // cluster, seq
	historyBucket                   // first seq, later seq
	childrenBucket                  // cluster, digest of the parent's uid, first seq
	bucketCount
)

var bucketNames = [bucketCount]string{"meta", "events", "clusters", "objects", "intents", "checkpoints", "timeline", "history", "children"}

// sealed tells whether a bucket has values, which then end in a checksum.
func (b bucket) sealed() bool { return b < timelineBucket }

func (b bucket) headerSize() int {
	if b == objectsBucket {
		return tagSize
	}
	return 0
}

var idKey, prunedKey, probeKey, tallyKey = []byte("id"), []byte("pruned"), []byte("probe"), []byte("tally")

// tally sums up every entry but itself and the format. Each commit rewrites it,
// so it shows what no entry's own checksum can: that one is missing, or stale.
type tally struct {
	Head    uint64             `cbor:"1,keyasint"`
	Buckets [bucketCount]total `cbor:"2,keyasint"`
}

// total counts a bucket's entries, and adds up their checksums.
type total struct {
	Count int64 `cbor:"1,keyasint"`
	Sum   int64 `cbor:"2,keyasint"`
}

func (t *total) add(b bucket, key, value []byte, sign int64) {
	var sum uint32
	if b.sealed() && len(value) >= 4 {
		sum = binary.BigEndian.Uint32(value[len(value)-4:])
	} else {
		sum = checksum(key, value)
	}
	t.Count, t.Sum = t.Count+sign, t.Sum+sign*int64(sum)
}

func seqKey(prefix []byte, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, len(prefix)+8), prefix...), seq)
}

// lastSeq reads the sequence number that ends a key.
func lastSeq(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func clusterKey(k model.Key) []byte { return []byte(k.Namespace + "/" + k.Name + "\x00") }

// childrenKey and intentKey hold digests: a key's length is limited, and what
// another cluster's API server calls its objects is not.
func childrenKey(k model.Key, parent string) []byte { return seqKey(clusterKey(k), uidDigest(parent)) }

func intentKey(k model.Key, r model.Ref) []byte {
	sum := sha256.Sum256([]byte(r.Group + "\x00" + r.Kind + "\x00" + r.Namespace + "\x00" + r.Name))
	return append(clusterKey(k), sum[:]...)
}

// tag lets a scan skip most records without decoding them, and Open fill the index.
type tag struct {
	flags, kind, namespace byte
	uid                    uint64
}

const (
	tagSize = 11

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
	header := append(make([]byte, 0, tagSize), flags, digest(strings.ToLower(r.Kind)), digest(r.Namespace))
	return binary.BigEndian.AppendUint64(header, uidDigest(r.UID))
}

func tagFrom(header []byte) tag {
	return tag{header[0], header[1], header[2], binary.BigEndian.Uint64(header[3:])}
}

func digest(s string) byte { return byte(crc32.Checksum([]byte(s), castagnoli)) }

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// Sorted maps make equal values equal bytes, which Verify relies on.
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.UserBufferEncMode())
	// A name or a user may hold any bytes, and must come back as it went in.
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// seal encodes a value after a header, and ends it with a checksum. That covers
// the key too, since bbolt checksums neither.
func seal(key, header []byte, v any) []byte {
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if err := encoding.MarshalToBuffer(v, body); err != nil {
		panic(err)
	}
	out := append(append(make([]byte, 0, len(header)+body.Len()+4), header...), body.Bytes()...)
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
	v, err := decode[T](key, sealed, b.headerSize())
	if err != nil {
		panic(entryFault(b, key, err))
	}
	return v
}
