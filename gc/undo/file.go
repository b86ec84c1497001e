package undo

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"

	"inventoryd.dev/inventoryd/model"
)

// file is one batch of one cluster's manifests. Its name holds these fields. Its
// content is keyID, and then the manifests in CBOR, sealed with AES-256-GCM.
// The name is authenticated too, so no file can be passed off as another cluster's.
type file struct {
	saved, expires model.Instant
	cluster        uint64
	size           int64
}

const nameFormat = "%019d-%019d-%016x.v1"

func (f file) name() string { return fmt.Sprintf(nameFormat, f.saved, f.expires, f.cluster) }

func parseName(name string) (f file, ok bool) {
	_, err := fmt.Sscanf(name, nameFormat, &f.saved, &f.expires, &f.cluster)
	return f, err == nil && f.name() == name
}

// digestOf keeps clusters' names off the volume.
func digestOf(cluster model.Key) uint64 {
	sum := sha256.Sum256([]byte(cluster.String()))
	return binary.BigEndian.Uint64(sum[:])
}

// keyID tells a file of another key from a damaged one.
func keyID(key []byte) []byte {
	sum := sha256.Sum256(key)
	return sum[:8:8]
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (f file) seal(key []byte, cluster model.Key, manifests []Manifest) ([]byte, error) {
	aead, err := newAEAD(key)
	if err != nil {
		return nil, err
	}
	plain, err := cbor.Marshal(manifests)
	if err != nil {
		return nil, err
	}
	return aead.Seal(keyID(key), nil, plain, []byte(f.name()+cluster.String())), nil
}

var (
	errOtherKey = errors.New("the key that it was sealed with is lost")
	errDamaged  = errors.New("it is damaged")
)

// open takes a nil key if there is none.
func (f file) open(key []byte, cluster model.Key, content []byte) (manifests []Manifest, err error) {
	id := keyID(key)
	switch {
	case len(content) < len(id):
		return nil, errDamaged
	case key == nil || !bytes.HasPrefix(content, id):
		return nil, errOtherKey
	}
	aead, err := newAEAD(key)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, content[len(id):], []byte(f.name()+cluster.String()))
	if err != nil {
		return nil, errDamaged
	}
	return manifests, cbor.Unmarshal(plain, &manifests)
}
