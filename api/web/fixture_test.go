package web

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/socket"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// fixture is the page on the real API and a real store. No controller runs, so a test gives the plan.
type fixture struct {
	*Server
	t      testing.TB
	store  *store.Store
	daemon *http.Server
	url    string
	// plan is called for each fresh read.
	plan  func() ([]wire.Verdict, error)
	ahead atomic.Int64
}

func newFixture(t testing.TB) *fixture {
	dir := t.TempDir()
	s, err := store.Open(dir, store.Options{})
	require.NoError(t, err)
	f := &fixture{t: t, store: s, plan: func() ([]wire.Verdict, error) { return nil, nil }}
	owner := func(*http.Request) (*api.Caller, error) { return &api.Caller{Name: "test", Owner: true}, nil }
	controller := &lifecycle.Controller{}
	controller.Archive, err = undo.Open(dir, nil, func() model.Instant { return model.At(time.Now()) })
	require.NoError(t, err)
	routes := api.New(f.store, controller, slog.New(slog.DiscardHandler)).Handler(owner)
	var plan []wire.Verdict
	f.daemon = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method, "the page only reads")
		if !strings.HasSuffix(r.URL.Path, "/plan") {
			routes.ServeHTTP(w, r)
			return
		}
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		var err error
		if from == 0 {
			plan, err = f.plan()
		}
		if err != nil {
			w.Header().Set("Content-Type", wire.ProblemType)
			w.WriteHeader(http.StatusServiceUnavailable)
			assert.NoError(t, json.NewEncoder(w).Encode(wire.Problem{Detail: err.Error()}))
			return
		}
		page := wire.List[wire.Verdict]{Items: plan[from:min(from+wire.MaxLimit, len(plan))]}
		if from+wire.MaxLimit < len(plan) {
			page.Continue = strconv.Itoa(from + wire.MaxLimit)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	})}
	listener, err := socket.Listen(dir)
	require.NoError(t, err)
	go func() { _ = f.daemon.Serve(listener) }()

	page := httptest.NewUnstartedServer(nil)
	f.Server = New(Options{
		Client: client.Local(dir), Address: page.Listener.Addr().String(), Source: "test",
		Commands: Commands{Program: "inventoryd", DaemonFlags: []string{"--context", "prod"}, KubeFlags: []string{"--context", "prod"}},
		Now:      func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) },
	})
	page.Config.Handler = f.Server
	page.Start()
	f.url = page.URL
	t.Cleanup(func() {
		page.Close()
		assert.NoError(t, f.daemon.Close())
		assert.NoError(t, f.store.Close())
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

// markup is a view as it was sent.
type markup string

// fetch takes a path with the secret.
func (f *fixture) fetch(path string) (int, markup) {
	f.t.Helper()
	response, err := http.Get(f.url + path)
	require.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, markup(body)
}

// view returns one that has to be whole. It takes a path with or without the secret.
func (f *fixture) view(path string) markup {
	f.t.Helper()
	status, body := f.fetch(f.base + strings.TrimPrefix(path, f.base))
	require.Equal(f.t, http.StatusOK, status, path)
	require.True(f.t, strings.HasSuffix(strings.TrimSpace(string(body)), "</html>"), "%s ends with %s", path, body[max(0, len(body)-300):])
	return body
}

var (
	tags    = regexp.MustCompile(`<[^>]*>`)
	anchors = regexp.MustCompile(`(?s)<a [^>]*href="([^"]*)"[^>]*>(.*?)</a>`)
)

// text is what a reader sees, with a space for each tag.
func (m markup) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(string(m), " "))), " ")
}

// links returns the targets of those whose text starts with some words.
func (m markup) links(words string) (targets []string) {
	for _, found := range anchors.FindAllStringSubmatch(string(m), -1) {
		if strings.HasPrefix(markup(found[2]).text(), words) {
			target, _, _ := strings.Cut(html.UnescapeString(found[1]), "#")
			targets = append(targets, target)
		}
	}
	return targets
}

func (f *fixture) follow(from markup, words string) markup {
	f.t.Helper()
	targets := from.links(words)
	require.NotEmpty(f.t, targets, "no link %q in %s", words, from.text())
	return f.view(targets[0])
}

func assertInOrder(t testing.TB, m markup, parts ...string) {
	t.Helper()
	rest := m.text()
	for _, part := range parts {
		_, after, found := strings.Cut(rest, part)
		require.True(t, found, "no %q in what is left: %s", part, rest)
		rest = after
	}
}

func key(name string) model.Key { return model.Key{Namespace: "home", Name: name} }

func enters(name string, state model.ClusterState) model.Event {
	state.Incarnation = max(state.Incarnation, 1)
	if state.Phase.Removing() || state.Phase.Ended() {
		state.StartedAt = model.At(time.Now())
	}
	return model.Event{Type: model.EventPhaseChanged, Cluster: key(name), ClusterState: &state}
}

func ref(kind, namespace, name string) model.Ref {
	return model.Ref{UID: fmt.Sprintf("uid-%x", name), Kind: kind, Namespace: namespace, Name: name}
}

func creates(cluster string, object model.Ref) model.Event {
	return model.Event{Type: model.EventCreated, Cluster: key(cluster), Object: object, Facts: &model.Facts{Origin: model.Created, Evidence: "a watch saw the system create it"}}
}

func then(e model.Event, t model.EventType, reason model.Reason, detail string) model.Event {
	return model.Event{Type: t, Cluster: e.Cluster, Object: e.Object, Reason: reason, Detail: detail}
}

func deletion(object model.Ref) wire.Verdict {
	return wire.Verdict{Ref: object, Origin: model.Created, Action: model.Delete}
}
