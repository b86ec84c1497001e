package migrations

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
)

// format2 adds the bucket of checkpoints, and turns the flags of a cluster's state into enums.
// It spells out the layout of both formats, so that it stays right when the code's changes.
func format2(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket([]byte("checkpoints")); err != nil {
		return err
	}
	meta := tx.Bucket(metaBucket)
	if meta.Get(tallyKey) == nil {
		return nil // the file is new
	}
	var tally struct {
		Head    uint64 `cbor:"1,keyasint"`
		Buckets []struct {
			Count int64 `cbor:"1,keyasint"`
			Sum   int64 `cbor:"2,keyasint"`
		} `cbor:"2,keyasint"`
	}
	if err := unseal(tallyKey, meta.Get(tallyKey), &tally); err != nil {
		return err
	}
	const format1Buckets, checkpointsIndex = 8, 5
	if len(tally.Buckets) != format1Buckets {
		return errors.New("the tally is not that of format 1")
	}
	for _, b := range []struct {
		name            string
		index, stateKey int
	}{{"events", 1, 8}, {"clusters", 2, 2}} {
		change, err := rewriteStates(tx.Bucket([]byte(b.name)), b.stateKey)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		tally.Buckets[b.index].Sum += change
	}
	tally.Buckets = slices.Insert(tally.Buckets, checkpointsIndex, tally.Buckets[0])
	tally.Buckets[checkpointsIndex].Count, tally.Buckets[checkpointsIndex].Sum = 0, 0
	sealed, err := seal(tallyKey, tally)
	if err != nil {
		return err
	}
	return meta.Put(tallyKey, sealed)
}

var tallyKey = []byte("tally")

// fields is a stored struct, by the numbers in its tags.
type fields map[int]cbor.RawMessage

// rewriteStates converts the state in each entry that has one, and returns the change to the sum of the checksums.
func rewriteStates(bucket *bolt.Bucket, stateKey int) (change int64, err error) {
	if bucket == nil {
		return 0, errors.New("the bucket is missing")
	}
	rewritten := map[string][]byte{}
	err = bucket.ForEach(func(key, old []byte) error {
		var entry, state fields
		if err := unseal(key, old, &entry); err != nil || entry[stateKey] == nil {
			return err
		}
		if err := decoding.Unmarshal(entry[stateKey], &state); err != nil {
			return err
		}
		converted, err := encoding.Marshal(convertState(state))
		if err != nil {
			return err
		}
		entry[stateKey] = converted
		sealed, err := seal(key, entry)
		if err == nil {
			rewritten[string(key)], change = sealed, change+int64(checksumIn(sealed))-int64(checksumIn(old))
		}
		return err
	})
	for key, sealed := range rewritten {
		err = cmp.Or(err, bucket.Put([]byte(key), sealed))
	}
	return change, err
}

// convertState relies on a flag being stored only if it is true.
func convertState(old fields) map[int]any {
	const (
		seen, offboarding, revoked, unconfirmed, untracked, handedOff = 6, 18, 19, 21, 22, 24
		tracking, anchoring, marks, access, inventory, notes          = 26, 27, 28, 29, 30, 32
		anchorCRDs, moving, server                                    = 9, 10, 12
	)
	state, anchorNotes := map[int]any{}, fields{}
	for key, value := range old {
		state[key] = value
	}
	for _, flag := range []struct{ key, enum, value int }{
		{seen, anchoring, 1}, {offboarding, marks, 1}, {revoked, access, 1}, {unconfirmed, inventory, 1}, {untracked, tracking, 1}, {handedOff, tracking, 2},
	} {
		if old[flag.key] != nil {
			delete(state, flag.key)
			state[flag.enum] = flag.value
		}
	}
	for i, key := range []int{anchorCRDs, moving, server} {
		if old[key] != nil {
			delete(state, key)
			anchorNotes[i+1] = old[key]
			state[notes] = anchorNotes
		}
	}
	return state
}

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	encoding, _ = cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.EncMode() // these options are valid
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode()
)

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

func checksumIn(sealed []byte) uint32 { return binary.BigEndian.Uint32(sealed[len(sealed)-4:]) }

func seal(key []byte, v any) ([]byte, error) {
	body, err := encoding.Marshal(v)
	return binary.BigEndian.AppendUint32(body, checksum(key, body)), err
}

func unseal(key, sealed []byte, into any) error {
	if len(sealed) < 4 || checksum(key, sealed[:len(sealed)-4]) != checksumIn(sealed) {
		return fmt.Errorf("the entry %x is damaged: restore a backup", key)
	}
	return decoding.Unmarshal(sealed[:len(sealed)-4], into)
}
