package migrations

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

func open(t *testing.T, path string) *bolt.DB {
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func formatOne(t *testing.T) *bolt.DB {
	db := open(t, filepath.Join(t.TempDir(), "store"))
	require.NoError(t, db.Update(func(tx *bolt.Tx) error { return Initialize(tx, Steps[:1]) }))
	return db
}

func adding(bucket string) Step {
	return func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket([]byte(bucket))
		return err
	}
}

var later = []Step{format1, adding("second"), adding("third")}

// state is what the steps of later have left.
type state struct {
	format        uint64
	second, third bool
	commit        int
}

func stateOf(t *testing.T, db *bolt.DB) (s state) {
	require.NoError(t, db.View(func(tx *bolt.Tx) (err error) {
		s.format, err = Format(tx, later)
		s.second, s.third, s.commit = tx.Bucket([]byte("second")) != nil, tx.Bucket([]byte("third")) != nil, tx.ID()
		return err
	}))
	return s
}

func TestStepsRunInOneTransactionAfterABackup(t *testing.T) {
	db := formatOne(t)
	before := stateOf(t, db)
	require.NoError(t, Apply(db, []Step{format1, later[1], func(tx *bolt.Tx) error {
		assert.Equal(t, before, stateOf(t, open(t, BackupPath(db.Path(), 1))))
		return later[2](tx)
	}}))
	assert.Equal(t, state{3, true, true, before.commit + 1}, stateOf(t, db))
}

func TestAFailedStepChangesNothing(t *testing.T) {
	db := formatOne(t)
	before := stateOf(t, db)
	err := Apply(db, []Step{format1, later[1], func(*bolt.Tx) error { return errors.New("no") }})
	assert.EqualError(t, err, "migrate the store to format 3: no")
	assert.Equal(t, before, stateOf(t, db))
	assert.NoError(t, Apply(db, later))
}

func TestNoStepRunsWithoutABackup(t *testing.T) {
	db := formatOne(t)
	before := stateOf(t, db)
	require.NoError(t, os.Mkdir(BackupPath(db.Path(), 1), 0o700))
	assert.ErrorContains(t, Apply(db, later), "back up the store")
	assert.Equal(t, before, stateOf(t, db))
}

func TestACurrentStoreIsLeftAlone(t *testing.T) {
	db := formatOne(t)
	before := stateOf(t, db)
	require.NoError(t, Apply(db, later[:1]))
	assert.Equal(t, before, stateOf(t, db))
	assert.NoFileExists(t, BackupPath(db.Path(), 1))
}

func TestANewerStoreIsRefused(t *testing.T) {
	db := formatOne(t)
	require.NoError(t, Apply(db, later))
	assert.Equal(t, NewerError{Format: 3, Known: 2}, Apply(db, later[:2]))
}

func TestADamagedNumberIsNoFormat(t *testing.T) {
	db := formatOne(t)
	require.NoError(t, db.Update(func(tx *bolt.Tx) error {
		value := append([]byte(nil), tx.Bucket(metaBucket).Get(formatKey)...)
		value[7] ^= 2
		return tx.Bucket(metaBucket).Put(formatKey, value)
	}))
	assert.ErrorIs(t, Apply(db, later), ErrNoFormat)
}
