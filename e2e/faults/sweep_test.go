// Package faults fails each request of one rich removal in turn.
package faults

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var (
	sample = flag.Int("sample", 6, "how many pairs of a request and a fault to try, or 0 for all")
	seed   = flag.Uint64("seed", 1, "which ones")
)

func TestMain(m *testing.M) { world.Main(m) }

// fault is what becomes of a request.
type fault func(w http.ResponseWriter, r *http.Request, forward http.Handler, lifted <-chan struct{})

var faults = map[string]fault{
	"500": func(w http.ResponseWriter, _ *http.Request, _ http.Handler, _ <-chan struct{}) {
		http.Error(w, "etcd is away", http.StatusInternalServerError)
	},
	"429": func(w http.ResponseWriter, _ *http.Request, _ http.Handler, _ <-chan struct{}) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	},
	// A write takes effect, and no answer ever comes.
	"timeout": func(_ http.ResponseWriter, r *http.Request, forward http.Handler, lifted <-chan struct{}) {
		if r.Method != http.MethodGet {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		select {
		case <-lifted:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	},
}

// saboteur stands between a daemon and its API server.
type saboteur struct {
	// name is in the names of the round's objects.
	name, request string
	fault         fault
	// armed and lifted are closed when the fault begins and ends.
	armed, lifted chan struct{}
	hit           atomic.Bool
	// seen holds each distinct request since it was armed.
	seen sync.Map
}

var generatedName = regexp.MustCompile(`(replicasets|pods)/[^/]+`)

// describe leaves out what differs between rounds, and counts a kind's list and watch as one.
func (s *saboteur) describe(r *http.Request) string {
	return r.Method + " " + generatedName.ReplaceAllString(strings.ReplaceAll(r.URL.Path, s.name, "NAME"), "$1/*")
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *saboteur) handle(w http.ResponseWriter, r *http.Request, forward httputil.ReverseProxy) {
	request, armed := s.describe(r), closed(s.armed)
	if armed && !strings.Contains(request, "/events") && !strings.Contains(request, "/leases") {
		s.seen.Store(request, true)
	}
	switch {
	case request != s.request || closed(s.lifted):
	case armed:
		s.hit.Store(true)
		s.fault(w, r, &forward, s.lifted)
		return
	default:
		// A watch that is open when the fault begins breaks, so that its cache goes stale.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		go func() {
			select {
			case <-s.armed:
				cancel()
			case <-ctx.Done():
			}
		}()
		r = r.WithContext(ctx)
	}
	forward.ServeHTTP(w, r)
}

var offered = []string{
	"configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims", "pods", "replicasets", "deployments", "roles", "clusterroles",
	"priorityclasses", "namespaces", "customresourcedefinitions", "trackedclusters",
}

// faultLasts is long enough for a whole removal, were nothing to wait for the request that fails.
const faultLasts = 3 * time.Second

// round runs the removal with one request failing, and returns the requests that it made.
func round(t *testing.T, request string, f fault) (requests []string) {
	k := world.Shared(t, "home")
	s := &saboteur{name: "round-" + world.Name() + "x", request: request, fault: f, armed: make(chan struct{}), lifted: make(chan struct{})}
	lift := sync.OnceFunc(func() { close(s.lifted) })
	defer lift()
	daemon := world.NewDaemon(t, world.WriteKubeconfig(t, k.Front(offered, s.handle))).Start("--shard", s.name)
	scene := newScene(&world.World{T: t, Kube: k, Daemon: daemon}, s.name)

	close(s.armed)
	scene.addLateComers()
	// The call itself may be what the fault holds up.
	var removing sync.WaitGroup
	removing.Go(func() {
		for status := 0; status != http.StatusOK && status != http.StatusAccepted && t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			status, _ = daemon.Call(http.MethodPost, scene.Path+"/remove", map[string]bool{"now": true}, nil)
		}
	})
	world.Until(t, "the request to be made, or the end", func() bool { return s.hit.Load() || scene.Phase() == model.Removed })
	if s.hit.Load() {
		time.Sleep(faultLasts)
		k.AssertAlive(scene.stay...)
	}
	lift()
	removing.Wait()
	scene.AwaitPhase(model.Removed)
	k.AwaitGone(scene.goes...)
	k.AssertAlive(scene.stay...)
	world.Until(t, "no leak to be left", func() bool { return len(daemon.Rows("/leaks")) == 0 })
	for request := range s.seen.Range {
		requests = append(requests, request.(string))
	}
	slices.Sort(requests)
	return requests
}

func TestNoFailingRequestHarmsWhatStays(t *testing.T) {
	var requests []string
	require.True(t, t.Run("with no fault", func(t *testing.T) { requests = round(t, "", nil) }))
	require.Greater(t, len(requests), 25)
	var pairs [][2]string
	for _, request := range requests {
		for _, name := range slices.Sorted(maps.Keys(faults)) {
			pairs = append(pairs, [2]string{request, name})
		}
	}
	t.Logf("%d requests make %d pairs", len(requests), len(pairs))
	if *sample > 0 {
		rand.New(rand.NewPCG(*seed, 0)).Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
		pairs = pairs[:min(*sample, len(pairs))]
	}
	for _, pair := range pairs {
		t.Run(pair[1]+" on "+strings.ReplaceAll(pair[0], "/", "|"), func(t *testing.T) {
			t.Parallel()
			round(t, pair[0], faults[pair[1]])
		})
	}
}
