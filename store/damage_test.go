package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/model"
)

var pageSize = os.Getpagesize()

// specimen is a closed store with branches, overflow and free pages, and the
// same file one commit earlier.
type specimen struct {
	file, earlier []byte
	content       content
	dir           string
}

func newSpecimen(t testing.TB) *specimen {
	f, a := newFixture(t), newAuthor(7)
	s := &specimen{dir: t.TempDir()}
	for range 3 {
		a.write(f, 100)
		f.prune(Retention{Age: 1 << 62, Events: 100})
	}
	long := phase(model.Active, 100)
	long.ClusterState.LastSpec = string(bytes.Repeat([]byte("spec"), pageSize/3))
	f.append(long)
	s.earlier = must(os.ReadFile(Path(f.dir)))
	a.write(f, 20)
	s.file, s.content = must(os.ReadFile(Path(f.dir))), contentOf(t, f.Store)
	return s
}

func assertPointsToRestore(t testing.TB, err error, what string) {
	t.Helper()
	require.True(t, isDamage(err), "%s: %v", what, err)
	require.Contains(t, err.Error(), "`inventoryd restore`", what)
	require.NotContains(t, err.Error(), "\n", what)
	require.Less(t, len(err.Error()), 1000, what)
}

// try opens a damaged copy, which has to be refused or have lost nothing, also after more writes.
func (s *specimen) try(t testing.TB, what string, file []byte) (refused bool) {
	t.Helper()
	require.NoError(t, os.WriteFile(Path(s.dir), file, 0o600))
	opened, err := Open(s.dir, Options{})
	if err != nil {
		assertPointsToRestore(t, err, what)
		require.True(t, bytes.Equal(file, must(os.ReadFile(Path(s.dir)))), "%s: the file was changed", what)
		return true
	}
	defer opened.Close()
	opened.db.NoSync = true
	require.Equal(t, s.content, contentOf(t, opened), what)
	for i := range 2 {
		require.NoError(t, opened.Update(t.Context(), func(tx *Tx) error { tx.Append(created(fmt.Sprint(i))); return nil }), what)
	}
	require.NoError(t, opened.Scrub(t.Context()), what)
	return false
}

func (s *specimen) with(offset int, replacement []byte) []byte {
	file := slices.Clone(s.file)
	copy(file[offset:], replacement)
	return file
}

func (s *specimen) flipped(bit int) []byte { return s.with(bit/8, []byte{s.file[bit/8] ^ 1<<(bit%8)}) }

// pagesOf returns the offsets of the pages that bbolt takes to be of these types.
func (s *specimen) pagesOf(t testing.TB, types ...string) (offsets []int) {
	db := must(bolt.Open(Path(folderWith(t, s.file)), 0o600, nil))
	defer db.Close()
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		for id := 0; int64(id*pageSize) < tx.Size(); id++ {
			if page := must(tx.Page(id)); slices.Contains(types, page.Type) {
				offsets = append(offsets, id*pageSize)
			}
		}
		return nil
	}))
	require.NotEmpty(t, offsets)
	return offsets
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	s, a := newSpecimen(t), newAuthor(1)
	garbage := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(a.Uint32())
		}
		return b
	}
	used := s.pagesOf(t, "meta", "branch", "leaf", "freelist")
	require.False(t, s.try(t, "no damage", s.file))

	t.Run("nothing of it is left", func(t *testing.T) {
		for what, file := range map[string][]byte{"empty": {}, "text": []byte("hello\n"), "zeros": make([]byte, len(s.file)), "garbage": garbage(len(s.file))} {
			assert.True(t, s.try(t, what, file), what)
		}
		dir := t.TempDir()
		require.NoError(t, must(bolt.Open(Path(dir), 0o600, nil)).Close())
		assert.True(t, s.try(t, "another program's database", must(os.ReadFile(Path(dir)))))
	})
	t.Run("truncated", func(t *testing.T) {
		for size := 1; size < len(s.file); size += 1 + a.IntN(pageSize) {
			for _, size := range []int{size, size / pageSize * pageSize} {
				refused := s.try(t, fmt.Sprint("cut at ", size), s.file[:size])
				require.True(t, refused || size > slices.Max(used))
			}
		}
	})
	t.Run("a page is zeroed, garbage, another's or stale", func(t *testing.T) {
		for _, at := range used {
			assert.True(t, s.try(t, fmt.Sprint("zeros at ", at), s.with(at, make([]byte, pageSize))))
			assert.True(t, s.try(t, fmt.Sprint("garbage at ", at), s.with(at, garbage(pageSize))))
			s.try(t, fmt.Sprint("garbage after the header at ", at), s.with(at+16, garbage(pageSize-16)))
			// A meta page that is whole but stale leaves the store of a moment ago, which nothing in the file can show.
			if at < 2*pageSize {
				continue
			}
			s.try(t, fmt.Sprint("another's content at ", at), s.with(at+8, s.file[pick(a, used...)+8:][:pageSize-8]))
			if at < len(s.earlier) {
				s.try(t, fmt.Sprint("a lost write at ", at), s.with(at, s.earlier[at:at+pageSize]))
			}
		}
	})
	t.Run("a bit of a meta page flips", func(t *testing.T) {
		for _, at := range s.pagesOf(t, "meta") {
			for bit := 16 * 8; bit < 80*8; bit += 1 + a.IntN(8) {
				require.True(t, s.try(t, fmt.Sprint("bit ", at*8+bit), s.flipped(at*8+bit)))
			}
		}
	})
	for _, tc := range []struct {
		name  string
		pages []int
		span  int
	}{
		{"the freelist", s.pagesOf(t, "freelist"), 80}, {"a branch", s.pagesOf(t, "branch"), 100},
		{"a header", used, 16}, {"the elements", used, 160}, {"any page", used, pageSize}, {"anything", []int{0}, len(s.file)},
	} {
		t.Run("a bit flips in "+tc.name, func(t *testing.T) {
			for range 6 * *seeds {
				bit := pick(a, tc.pages...)*8 + a.IntN(tc.span*8)
				s.try(t, fmt.Sprint("bit ", bit), s.flipped(bit))
			}
		})
	}
	t.Run("a bit flips in a name that the store goes by", func(t *testing.T) {
		for _, name := range append(bucketNames[:], "format", "pruned", "tally") {
			for _, at := range used {
				if i := bytes.Index(s.file[at:at+pageSize], []byte(name)); i >= 0 {
					for offset := range len(name) + 16 {
						bit := (at+i+offset)*8 + a.IntN(8)
						s.try(t, fmt.Sprint("bit ", bit), s.flipped(bit))
					}
				}
			}
		}
	})
}

func TestDamageToAnOpenStoreEndsIt(t *testing.T) {
	t.Parallel()
	s := newSpecimen(t)
	overwrite := func(offset int, b []byte) func(*os.File) error {
		return func(f *os.File) error { _, err := f.WriteAt(b, int64(offset)); return err }
	}
	for name, damage := range map[string]func(*os.File) error{
		"emptied":         func(f *os.File) error { return f.Truncate(0) },
		"truncated":       func(f *os.File) error { return f.Truncate(int64(3 * pageSize)) },
		"zeroed":          overwrite(2*pageSize, make([]byte, len(s.file))),
		"a name changed":  overwrite(0, bytes.ReplaceAll(s.file, []byte("name-1"), []byte("name-2"))),
		"an older copy":   overwrite(0, s.earlier),
		"both metas lost": overwrite(0, make([]byte, 2*pageSize)),
		"deleted":         func(f *os.File) error { return os.Remove(f.Name()) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := folderWith(t, s.file)
			opened := must(Open(dir, Options{}))
			f := must(os.OpenFile(Path(dir), os.O_RDWR, 0))
			require.NoError(t, errors.Join(damage(f), f.Close()))

			_, _ = readAll(opened)
			assertPointsToRestore(t, opened.Update(t.Context(), func(tx *Tx) error { tx.Append(created("a")); return nil }), "a write")
			<-opened.Damaged()
			assertPointsToRestore(t, opened.Err(), "Err")
			_, _, err := opened.Backup()
			assertPointsToRestore(t, err, "a backup")
			assert.NoError(t, opened.Close())
		})
	}
}

func TestNoBackupIsMadeOfUnnoticedDamage(t *testing.T) {
	s := newSpecimen(t)
	dir := folderWith(t, s.file)
	opened := must(Open(dir, Options{}))
	defer opened.Close()
	require.NoError(t, os.WriteFile(Path(dir), bytes.ReplaceAll(s.file, []byte("name-1"), []byte("name-2")), 0o600))
	_, _, err := opened.Backup()
	assertPointsToRestore(t, err, "a backup")
}

func FuzzOpen(f *testing.F) {
	s := newSpecimen(f)
	for _, at := range s.pagesOf(f, "branch", "freelist") {
		f.Add(uint32(at+10), []byte{0xff, 0xff})
		f.Add(uint32(at+24), []byte{byte(at / pageSize)})
	}
	f.Fuzz(func(t *testing.T, offset uint32, replacement []byte) {
		s.try(t, "fuzzed", s.with(int(offset)%len(s.file), replacement))
	})
}

func FuzzDecode(f *testing.F) {
	a := newAuthor(1)
	for range 40 {
		e, r := a.event(epoch), model.Record{}
		foldRecord(&r, &e)
		f.Add(must(encoding.Marshal(e)))
		f.Add(must(encoding.Marshal(r)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		fuzzDecode[model.Event](t, body)
		fuzzDecode[model.Record](t, body)
		fuzzDecode[model.Cluster](t, body)
		fuzzDecode[CreateIntent](t, body)
		fuzzDecode[tally](t, body)
	})
}

// fuzzDecode also tries the body under a right checksum, which the fuzzer would never find.
func fuzzDecode[T any](t *testing.T, body []byte) {
	key := []byte("key")
	_, _ = decode[T](key, body, tagSize)
	v, err := decode[T](key, binary.BigEndian.AppendUint32(slices.Clone(body), checksum(key, body)), 0)
	if err != nil {
		return
	}
	sealed := seal(key, nil, v)
	again, err := decode[T](key, sealed, 0)
	require.NoError(t, err)
	require.Equal(t, sealed, seal(key, nil, again))
	_, err = decode[T]([]byte("kez"), sealed, 0)
	require.ErrorIs(t, err, errChecksum)
}
