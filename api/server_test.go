package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// fixture is the API on a real store. No controller runs, so it only reads.
type fixture struct {
	*Server
	t   testing.TB
	url string
}

func newFixture(t testing.TB) *fixture {
	s, err := store.Open(t.TempDir(), store.Options{})
	require.NoError(t, err)
	controller := &lifecycle.Controller{}
	controller.Archive, err = undo.Open(t.TempDir(), nil, func() model.Instant { return model.At(time.Now()) })
	require.NoError(t, err)
	f := &fixture{Server: New(s, controller, slog.New(slog.DiscardHandler)), t: t}
	server := httptest.NewServer(f.Handler(func(*http.Request) (*Caller, error) { return &Caller{Name: "test", Owner: true}, nil }))
	f.url = server.URL + "/v1"
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		assert.NoError(t, s.Close())
	})
	return f
}

func (f *fixture) append(events ...model.Event) {
	require.NoError(f.t, f.store.Update(context.Background(), func(tx *store.Tx) error {
		for _, e := range events {
			tx.Append(e)
		}
		return nil
	}))
}

func (f *fixture) open(path string) *http.Response {
	response, err := http.Get(f.url + path)
	require.NoError(f.t, err)
	return response
}

// walk reads every page of a list, and calls between after each.
func walk[T any](f *fixture, path string, limit int, between func()) (items []T) {
	for token := ""; ; between() {
		var page wire.List[T]
		response := f.open(fmt.Sprintf("%s&limit=%d&continue=%s", path, limit, token))
		require.Equal(f.t, http.StatusOK, response.StatusCode, path)
		require.NoError(f.t, json.NewDecoder(response.Body).Decode(&page))
		require.NoError(f.t, response.Body.Close())
		require.LessOrEqual(f.t, len(page.Items), limit)
		items, token = append(items, page.Items...), page.Continue
		if token == "" {
			return items
		}
	}
}

var dev = model.Key{Namespace: "home", Name: "dev"}

func phase(key model.Key, p model.Phase) model.Event {
	return model.Event{Type: model.EventPhaseChanged, Cluster: key, ClusterState: &model.ClusterState{Phase: p, Incarnation: 1}}
}

func created(key model.Key, kind string, n int) model.Event {
	return model.Event{
		Type: model.EventCreated, Cluster: key, Facts: &model.Facts{Origin: model.Created, Evidence: "the watch saw the system create it"},
		Object: model.Ref{UID: fmt.Sprintf("00000000-0000-0000-0000-%012d", n), Kind: kind, Namespace: fmt.Sprint("ns-", n%100), Name: fmt.Sprint("object-", n)},
	}
}

func then(e model.Event, t model.EventType, reason model.Reason) model.Event {
	return model.Event{Type: t, Cluster: e.Cluster, Object: e.Object, Reason: reason}
}

func TestPagingSkipsAndRepeatsNothingWhileTheStoreGrows(t *testing.T) {
	for seed := range uint64(4) {
		f, random, n := newFixture(t), rand.New(rand.NewPCG(seed, 0)), 0
		keys := []model.Key{dev, {Namespace: "home", Name: "dev-2"}, {Namespace: "home-2", Name: "a"}, {Namespace: "z", Name: "dev"}}
		var leaked, secrets, ofDev []string
		grow := func(objects int) {
			var events []model.Event
			for range objects {
				n++
				e := created(keys[random.IntN(len(keys))], []string{"ConfigMap", "Secret"}[random.IntN(2)], n)
				events = append(events, e)
				if random.IntN(3) == 0 {
					events, leaked = append(events, then(e, model.EventLeaked, model.ReasonStuck)), append(leaked, e.Object.UID)
				}
				if e.Object.Kind == "Secret" {
					secrets = append(secrets, e.Object.UID)
				}
				if e.Cluster == dev {
					ofDev = append(ofDev, e.Object.UID)
				}
			}
			f.append(events...)
		}
		for _, key := range keys {
			f.append(phase(key, model.Removed))
		}
		grow(60)
		for _, tc := range []struct {
			path string
			want *[]string
		}{
			{"/leaks?", &leaked}, {"/objects?kind=secrets", &secrets}, {"/clusters/home/dev/objects?", &ofDev},
			{"/clusters/home/dev/events?type=Created", &ofDev}, {"/clusters/home/dev/receipt?", &ofDev},
		} {
			before := slices.Clone(*tc.want)
			got := convert(walk[model.Ref](f, tc.path, 1+random.IntN(9), func() { grow(1) }), func(r model.Ref) string { return r.UID })
			assert.Subset(t, got, before, tc.path)
			assert.Subset(t, *tc.want, got, tc.path)
			assert.Len(t, slices.Compact(slices.Sorted(slices.Values(got))), len(got), tc.path)
		}
		assert.ElementsMatch(t, keys, walk[model.Key](f, "/clusters?", 1+random.IntN(4), func() {}))
	}
}

func (f *fixture) page(path string) (page wire.List[model.Ref]) {
	response := f.open(path)
	defer response.Body.Close()
	require.Equal(f.t, http.StatusOK, response.StatusCode, path)
	require.NoError(f.t, json.NewDecoder(response.Body).Decode(&page))
	return page
}

func TestAPageOverRemovedClustersIsBounded(t *testing.T) {
	f := newFixture(t)
	var events []model.Event
	for n := range 4 * effort {
		e := created(model.Key{Namespace: "home", Name: fmt.Sprint("c", n%20)}, "Secret", n)
		events = append(events, e, then(e, model.EventDeleted, ""))
	}
	f.append(events...)
	for _, path := range []string{"/objects?name=nothing", "/objects?reason=stuck"} {
		assert.NotEmpty(t, f.page(path).Continue, path)
	}
	assert.Len(t, walk[model.Ref](f, "/objects?name=object-19", 10, func() {}), 1)
}

func TestAKindThatIsNotServedIsFoundByItsRecordedPlural(t *testing.T) {
	f := newFixture(t)
	f.append(phase(dev, model.Removed))
	for n := range 2 {
		e := created(dev, "Octopus", n)
		e.Facts.Resource = "octopi"
		f.append(e, then(e, model.EventLeaked, model.ReasonUnreachable))
	}
	for _, list := range []string{"/leaks?", "/objects?", "/clusters/home/dev/objects?", "/clusters/home/dev/receipt?", "/clusters/home/dev/events?type=Created&"} {
		for _, word := range []string{"octopi", "octopus"} {
			assert.Len(t, walk[model.Ref](f, list+"kind="+word, 1, func() {}), 2, list+word)
			assert.Empty(t, f.page(list+"kind="+word).Warning, list+word)
		}
		assert.Contains(t, f.page(list+"kind=octopy").Warning, "octopy", list)
		assert.Empty(t, f.page(list+"kind=cm").Warning, list)
	}
}

func TestALaterPageKeepsTheKindOfTheFirst(t *testing.T) {
	f := newFixture(t)
	f.append(created(dev, "Secret", 1), created(dev, "Octopus", 2))
	q, err := parseQuery("/v1/objects", "kind=oct", []Param{kindParam})
	require.NoError(t, err)
	page := f.page("/objects?kind=oct&continue=" + cursor{position: 1, cluster: dev, kind: "Octopus."}.encode(q.seal))
	assert.Len(t, page.Items, 1)
}

func TestAStreamThatPruningOvertakesEnds(t *testing.T) {
	f := newFixture(t)
	first := created(dev, "Secret", 1)
	bulky := then(first, model.EventSynced, "")
	bulky.Detail = strings.Repeat("x", 16<<10)
	f.append(append([]model.Event{first}, slices.Repeat([]model.Event{bulky}, 1500)...)...)
	stream := f.open("/clusters/home/dev/events?watch=true&limit=100")
	defer stream.Body.Close()
	assert.Empty(t, stream.Header.Get(wire.WarningHeader))
	_, err := f.store.Prune(context.Background(), store.Retention{})
	require.NoError(t, err)
	defer time.AfterFunc(30*time.Second, func() { _ = stream.Body.Close() }).Stop()
	_, err = io.Copy(io.Discard, stream.Body)
	assert.NoError(t, err)
}

func TestHistoryMergesTheClustersThatHoldAnObject(t *testing.T) {
	f, other := newFixture(t), model.Key{Namespace: "home", Name: "other"}
	ours, theirs := created(dev, "Secret", 1), created(other, "Secret", 1)
	f.append(ours, theirs, then(theirs, model.EventSynced, ""), then(ours, model.EventReleased, ""), then(theirs, model.EventDeleted, ""))
	events := walk[wire.Event](f, "/objects/"+ours.Object.UID+"?", 2, func() {})
	assert.Equal(t, []uint64{1, 2, 3, 4, 5}, convert(events, func(e wire.Event) uint64 { return e.Seq }))
}

func TestAReaderThatStallsHoldsNothingUpAndMissesNothing(t *testing.T) {
	f := newFixture(t)
	first := created(dev, "Secret", 1)
	f.append(first)
	stream := f.open("/clusters/home/dev/events?watch=true&after=1")
	defer stream.Body.Close()

	// This is far more than the connection's buffers take.
	bulky := then(first, model.EventSynced, "")
	bulky.Detail = strings.Repeat("x", 8<<10)
	for range 20 {
		f.append(slices.Repeat([]model.Event{bulky}, 100)...)
	}
	lines := bufio.NewScanner(stream.Body)
	for seq := uint64(2); seq <= 2001; seq++ {
		var e struct{ Seq uint64 }
		require.True(t, lines.Scan())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &e))
		require.Equal(t, seq, e.Seq)
	}
}

func TestLimitsAreRefused(t *testing.T) {
	f := newFixture(t)
	f.append(phase(dev, model.Active))
	watch := func() int {
		response := f.open("/clusters/home/dev/events?watch=true") //nolint:bodyclose // the stream has to stay open
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.StatusCode
	}
	for range wire.MaxStreams {
		require.Equal(t, http.StatusOK, watch())
	}
	assert.Equal(t, http.StatusTooManyRequests, watch())

	huge := `{"name": "` + strings.Repeat("x", wire.MaxBody) + `"}`
	for _, length := range []int64{int64(len(huge)), -1} {
		request, reply := httptest.NewRequest(http.MethodPost, "/v1/clusters/home/dev/objects", strings.NewReader(huge)), httptest.NewRecorder()
		request.ContentLength = length
		f.Handler(func(*http.Request) (*Caller, error) { return &Caller{Owner: true}, nil }).ServeHTTP(reply, request)
		assert.Equal(t, http.StatusRequestEntityTooLarge, reply.Code)
		assert.Equal(t, wire.ProblemType, reply.Header().Get("Content-Type"))
	}
}

func TestOneUserCannotTakeEveryStream(t *testing.T) {
	var s streams
	var leave func()
	var err error
	for range wire.MaxStreamsPerUser {
		leave, err = s.enter(&Caller{Name: "alice"})
		require.NoError(t, err)
	}
	_, err = s.enter(&Caller{Name: "alice"})
	assert.Equal(t, http.StatusTooManyRequests, statusOf(err))
	_, err = s.enter(&Caller{Name: "bob"})
	assert.NoError(t, err)
	leave()
	_, err = s.enter(&Caller{Name: "alice"})
	assert.NoError(t, err)
}

func TestAPlanServesOnlyItsOwnClusterWhileItIsKept(t *testing.T) {
	f := newFixture(t)
	plan := func() *wire.Plan {
		return &wire.Plan{Cluster: dev, List: wire.List[wire.Verdict]{Items: make([]wire.Verdict, 2)}}
	}
	status := func(cluster string, position, id uint64) int {
		response := f.open("/clusters/home/" + cluster + "/plan?continue=" + tokenFor(t, "/v1/clusters/home/"+cluster+"/plan", cursor{position: position, of: id}))
		defer response.Body.Close()
		return response.StatusCode
	}
	used, idle := f.plans.put(plan()), f.plans.put(plan())
	assert.Equal(t, http.StatusOK, status("dev", 1, used))
	assert.Equal(t, http.StatusGone, status("other", 1, used))
	assert.Equal(t, http.StatusGone, status("dev", 3, used))
	for range snapshotsKept - 1 {
		f.plans.put(plan())
	}
	assert.Equal(t, http.StatusOK, status("dev", 1, used))
	assert.Equal(t, http.StatusGone, status("dev", 1, idle))
}

func tokenFor(t testing.TB, path string, c cursor) string {
	q, err := parseQuery(path, "", nil)
	require.NoError(t, err)
	return c.encode(q.seal)
}
