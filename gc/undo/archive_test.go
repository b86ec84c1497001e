package undo

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

type fixedKey []byte

func (k fixedKey) Key(context.Context, bool) ([]byte, error) { return k, nil }

var (
	dev, other = model.Key{Namespace: "ops", Name: "dev"}, model.Key{Namespace: "ops", Name: "other"}
	someKey    = fixedKey(bytes.Repeat([]byte{1}, keySize))
)

func open(t *testing.T, dir string, now *model.Instant) *Archive {
	a, err := Open(dir, someKey, func() model.Instant { return *now })
	require.NoError(t, err)
	return a
}

func batches(t *testing.T, a *Archive, cluster model.Key) []Batch {
	all, err := a.Batches(t.Context(), cluster, 0)
	require.NoError(t, err)
	return slices.Collect(all)
}

func manifests(uid string) []Manifest {
	return []Manifest{{Ref: model.Ref{UID: uid, Kind: "Secret", Name: "password"}, ResourceVersion: "1", Body: []byte(`{"data":"correct-horse"}`)}}
}

func TestManifestsOutlastARestartAndNotTheirTime(t *testing.T) {
	dir, now := t.TempDir(), model.Instant(time.Hour)
	a := open(t, dir, &now)
	for range 2 {
		require.NoError(t, a.Save(t.Context(), dev, time.Hour, manifests("a")))
	}
	require.NoError(t, a.Save(t.Context(), dev, 2*time.Hour, manifests("b")))
	require.NoError(t, a.Save(t.Context(), other, 2*time.Hour, manifests("a")))

	a = open(t, dir, &now)
	found := batches(t, a, dev)
	require.Len(t, found, 2, "one version is saved once")
	assert.Equal(t, [][]Manifest{manifests("a"), manifests("b")}, [][]Manifest{found[0].Manifests, found[1].Manifests})

	now = now.Add(time.Hour)
	assert.Len(t, batches(t, a, dev), 1)
	require.NoError(t, cmp.Or(a.Expire(), a.Forget(other)))
	files, err := filepath.Glob(filepath.Join(dir, "undo", "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	content, err := os.ReadFile(files[0])
	require.NoError(t, err)
	assert.EqualValues(t, len(content), a.Size())
	assert.NotContains(t, string(content), "correct-horse")
	assert.NotContains(t, string(content), "password")
}

func TestAnyDamageCostsOneFileAndIsReported(t *testing.T) {
	rng, dir, now := rand.New(rand.NewPCG(1, 2)), t.TempDir(), model.Instant(time.Hour)
	a := open(t, dir, &now)
	require.NoError(t, cmp.Or(a.Save(t.Context(), dev, time.Hour, manifests("a")), a.Save(t.Context(), dev, time.Hour, manifests("b"))))
	path := filepath.Join(a.dir, a.current(dev)[0].name())
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for range 300 {
		damaged, at := slices.Clone(whole), rng.IntN(len(whole))
		damaged[at] ^= 1 << rng.IntN(8)
		if rng.IntN(2) == 0 {
			damaged = damaged[:at]
		}
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		found := batches(t, a, dev)
		require.Error(t, found[0].Err)
		require.Equal(t, manifests("b"), found[1].Manifests)
	}
	_, err = a.current(dev)[0].open(someKey, other, whole)
	assert.ErrorIs(t, err, errDamaged, "a file is good for one cluster")
}
