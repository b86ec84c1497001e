package store

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// Checkpoint says how far something had come, such as a watch. It is no part of
// the log, and losing one costs only evidence.
type Checkpoint struct {
	Value string `cbor:"1,keyasint,omitempty"`
	// Expires is when it may be dropped, or 0 for never.
	Expires model.Instant `cbor:"2,keyasint,omitempty"`
}

// Checkpoint returns the value of one, or "".
func (tx *Tx) Checkpoint(name string) string {
	if c := lookup[Checkpoint](tx, checkpointsBucket, []byte(name)); c != nil {
		return c.Value
	}
	return ""
}

// SetCheckpoint writes one or, given no value, drops it.
func (tx *Tx) SetCheckpoint(name string, c Checkpoint) {
	if key := []byte(name); c.Value == "" {
		tx.delete(checkpointsBucket, key)
	} else {
		tx.put(checkpointsBucket, key, seal(key, nil, c))
	}
}

// ExpireCheckpoints drops those whose time has passed.
func (tx *Tx) ExpireCheckpoints() {
	var expired [][]byte
	for k, v := range tx.scan(checkpointsBucket, nil, nil) {
		if c := load[Checkpoint](checkpointsBucket, k, v); c.Expires != 0 && c.Expires < tx.Now() {
			expired = append(expired, slices.Clone(k))
		}
	}
	for _, key := range expired {
		tx.delete(checkpointsBucket, key)
	}
}
