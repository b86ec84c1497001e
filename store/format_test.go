package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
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
		described := unzipped(t, formatPath(format, "json"))
		if format == 1 {
			described = inTodaysNames(t, described)
		}
		decoder := json.NewDecoder(bytes.NewReader(described))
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

// inTodaysNames says what the description of a store of format 1 has to be after its migration.
func inTodaysNames(t *testing.T, described []byte) []byte {
	var whole any
	decoder := json.NewDecoder(bytes.NewReader(described))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&whole))
	rename := func(fields map[string]any, names map[string]string) {
		for old, now := range names {
			if value, found := fields[old]; found {
				fields[now] = value
				delete(fields, old)
			}
		}
	}
	var convert func(any)
	convert = func(value any) {
		items, _ := value.([]any)
		fields, _ := value.(map[string]any)
		for _, inner := range append(slices.Collect(maps.Values(fields)), items...) {
			convert(inner)
		}
		rename(fields, map[string]string{"Life": "ClusterState", "LifeSeq": "StateSeq", "LeakSeq": "StaySeq"})
		if _, isState := fields["Footprint"]; !isState {
			return
		}
		rename(fields, map[string]string{"Footprint": "LastSpec", "Reason": "Cause", "Anchors": "AnchorUIDs", "AnchorCRDs": "CRDs"})
		for _, f := range []struct {
			flag, enum string
			value      any
		}{
			{"Seen", "Anchoring", model.Seen}, {"Offboarding", "Marks", model.DeletingAnchors}, {"Revoked", "Access", model.Revoked},
			{"Unconfirmed", "Inventory", model.LacksReleases}, {"Untracked", "Tracking", model.Untracked}, {"HandedOff", "Tracking", model.HandedOff},
		} {
			if fields[f.flag] == true {
				fields[f.enum] = f.value
			}
			delete(fields, f.flag)
		}
	}
	convert(whole)
	return must(json.Marshal(whole))
}

// The released daemon wrote this store, with a cluster in each of its states.
func TestEveryStateOfFormat1Opens(t *testing.T) {
	f := &fixture{t: t, dir: t.TempDir()}
	require.NoError(t, os.WriteFile(Path(f.dir), unzipped(t, "testdata/format1-phases.db.gz"), 0o600))
	f.open()
	defer func() { require.NoError(t, f.Close()) }()
	type summary struct {
		model.Phase
		model.Cause
		model.Tracking
		model.Anchoring
		model.Marks
		requested bool
		leaks     int
	}
	got := map[string]summary{}
	for _, c := range contentOf(t, f.Store).Clusters {
		s := c.Cluster
		got[s.Name] = summary{s.Phase, s.Cause, s.Tracking, s.Anchoring, s.Marks, s.Request != nil, s.Leaks}
		assert.NotEmpty(t, c.Records, s.Name)
		assert.NotEmpty(t, s.LastSpec, s.Name)
	}
	assert.Equal(t, map[string]summary{
		"active":      {Phase: model.Active, Cause: model.CauseAnchored, Anchoring: model.Seen},
		"scheduled":   {Phase: model.Scheduled, Cause: model.CauseAnchorsGone, Anchoring: model.Seen},
		"held":        {Phase: model.Blocked, Cause: model.CauseHold, Anchoring: model.Seen},
		"stuck":       {Phase: model.Blocked, Cause: model.CauseStuck, Anchoring: model.Seen, leaks: 2},
		"protected":   {Phase: model.Scheduled, Cause: model.CauseRequested, Anchoring: model.Seen, requested: true},
		"offboarding": {Phase: model.Blocked, Cause: model.CauseStuck, Anchoring: model.Seen, Marks: model.DeletingAnchors, requested: true, leaks: 2},
		"handed-off":  {Phase: model.Pending, Cause: model.CauseHandedOff, Tracking: model.HandedOff},
		"untracked":   {Phase: model.Pending, Cause: model.CauseUntracked, Tracking: model.Untracked, Anchoring: model.Seen},
		"moved":       {Phase: model.Pending, Cause: model.CauseAnchorMoved},
		"removed":     {Phase: model.Removed, Cause: model.CauseRemoved, Anchoring: model.Seen},
	}, got)
	f.verify()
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
	state, object, intent := full, full, full
	state.ClusterState.Phase, state.Type = model.Removed, model.EventPhaseChanged
	object.ClusterState, object.Facts.Origin, object.Reason = nil, model.Created, model.ReasonStuck
	intent.ClusterState, intent.Type = nil, model.EventCreateIntended
	f.append(state)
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
	*n++
	switch {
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
