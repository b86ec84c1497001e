package store

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// delegated runs the test in a process of its own, unless this is that process.
// A limit on files would also hit those that `go test` has this one write.
func delegated(t *testing.T) bool {
	const child = "INVENTORYD_TEST_CHILD"
	if os.Getenv(child) != "" {
		return false
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "--- PASS: "+t.Name())
	return true
}

// withFullDisk has every write to a file fail while fn runs.
func withFullDisk(t *testing.T, fn func()) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	fn()
}

func TestAFullDiskAcknowledgesNothingAndRecovers(t *testing.T) {
	if delegated(t) {
		return
	}
	f := newFixture(t)
	newAuthor(1).write(f, 500)
	before := contentOf(t, f.Store)
	var backup []byte
	withFullDisk(t, func() {
		err := f.Update(t.Context(), func(tx *Tx) error { tx.Append(created("lost")); return nil })
		assert.ErrorIs(t, err, ErrUnavailable)
		_, err = f.Prune(t.Context(), Retention{})
		assert.ErrorIs(t, err, ErrUnavailable)
		assert.NoError(t, f.Flush(t.Context()))
		assert.ErrorIs(t, f.Err(), ErrUnavailable, "a commit that writes nothing proves nothing")
		assert.Equal(t, before, contentOf(t, f.Store))
		backup = f.backup()
	})
	require.Eventually(t, func() bool { return f.Flush(t.Context()) == nil && f.Err() == nil }, time.Minute, time.Millisecond)
	assert.Empty(t, f.index.candidates("lost"))

	other := created("other")
	other.Cluster = prod
	f.append(other, on("lost", model.EventSynced))
	f.view(func(tx *Tx) { assert.Equal(t, before.Head+1, tx.Head()) })
	f.verify()

	summary, _, err := Restore(t.TempDir(), bytes.NewReader(backup))
	require.NoError(t, err)
	assert.Equal(t, before.Head, summary.Head)
}

func TestAFullDiskFailsMaintenanceAndLosesNothing(t *testing.T) {
	if delegated(t) {
		return
	}
	f := newFixture(t)
	newAuthor(1).write(f, 500)
	before, backup := contentOf(t, f.Store), f.backup()
	f.offline(func() {
		withFullDisk(t, func() {
			_, _, compact := Compact(t.Context(), f.dir, Retention{Age: 1 << 62, Events: 1 << 62})
			_, _, restore := Restore(f.dir, bytes.NewReader(backup))
			_, _, rebuild := Rebuild(f.dir)
			_, verify := Verify(Path(f.dir), nil)
			for _, err := range []error{compact, restore, rebuild, verify} {
				assert.ErrorContains(t, err, "file too large")
				assert.False(t, isDamage(err))
			}
		})
	})
	assert.Equal(t, before, contentOf(t, f.Store))
}
