package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/migrations"
	"inventoryd.dev/inventoryd/model"
)

var writeFormat = flag.Bool("write-format", false, "write the current format's store to testdata; a released one never changes")

func formatPath(format uint64, extension string) string {
	return fmt.Sprintf("testdata/format%d.%s.gz", format, extension)
}

func TestEveryFormatStillOpens(t *testing.T) {
	if *writeFormat {
		writeCurrentFormat(t)
	}
	for format := uint64(1); format <= migrations.Current(); format++ {
		dir := t.TempDir()
		summary, _, err := Restore(dir, bytes.NewReader(unzipped(t, formatPath(format, "db"))))
		require.NoError(t, err)
		assert.Equal(t, format, summary.Format)

		// By name, so that a field may be added and none may go or change its number.
		var want content
		named := strings.NewReplacer(`"Life"`, `"ClusterState"`, `"LifeSeq"`, `"StateSeq"`, `"Footprint"`, `"LastSpec"`).Replace(string(unzipped(t, formatPath(format, "json"))))
		decoder := json.NewDecoder(strings.NewReader(named))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&want))
		require.NotEmpty(t, want.Clusters)

		f := &fixture{t: t, dir: dir}
		f.open()
		assert.Equal(t, want, contentOf(t, f.Store))
		newAuthor(2).write(f, 200)
		f.prune(Retention{})
		f.verify()
		require.NoError(t, f.Close())
	}
}

// writeCurrentFormat makes a store with every type of event, every field set, and gaps in its log.
func writeCurrentFormat(t *testing.T) {
	f, a := newFixture(t), newAuthor(1)
	f.update(func(tx *Tx) {
		for range 400 {
			e := a.event(f.now())
			e.User = string(bytes.ToValidUTF8([]byte(e.User), nil)) // JSON could not hold it
			tx.Append(e)
		}
	})
	f.prune(Retention{Age: 1 << 62, Events: 200})
	var full model.Event
	fill(reflect.ValueOf(&full).Elem(), new(0))
	life, object, intent := full, full, full
	life.ClusterState.Phase, life.Type = model.Removed, model.EventPhaseChanged
	object.ClusterState, object.Facts.Origin, object.Reason = nil, model.Created, model.ReasonStuck
	intent.ClusterState, intent.Type = nil, model.EventCreateIntended
	f.append(life)
	for _, object.Type = range []model.EventType{model.EventCreated, model.EventReleased, model.EventDeleteIntended, model.EventDeleteAccepted, model.EventLeaked} {
		f.append(object)
	}
	f.append(intent)

	for extension, file := range map[string][]byte{"db": f.backup(), "json": must(json.MarshalIndent(contentOf(t, f.Store), "", " "))} {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		must(w.Write(file))
		require.NoError(t, w.Close())
		require.NoError(t, os.WriteFile(formatPath(migrations.Current(), extension), zipped.Bytes(), 0o644))
	}
}

// fill gives each field a value of its own.
func fill(v reflect.Value, n *int) {
	switch *n++; {
	case v.CanInt():
		v.SetInt(int64(*n))
	case v.CanUint():
		v.SetUint(uint64(*n))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text-", *n))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), n)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), n)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, n)
		fill(value, n)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	default:
		for i := range v.NumField() {
			fill(v.Field(i), n)
		}
	}
}

func unzipped(t *testing.T, path string) []byte {
	zipped, err := os.ReadFile(path)
	require.NoError(t, err)
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(zipped)))))
}
