// Package api serves the REST API. It reads the store, and hands commands to the controller.
package api

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/lru"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// Server holds what the socket and the TLS port share.
type Server struct {
	store      *store.Store
	controller *lifecycle.Controller
	log        *slog.Logger

	streams streams
	plans   snapshots
	// planning and copying hold a token for each plan being made and each backup being sent.
	planning, copying      chan struct{}
	tallies, leakSummaries *lru.Cache
}

// New starts nothing.
func New(s *store.Store, controller *lifecycle.Controller, log *slog.Logger) *Server {
	return &Server{
		store: s, controller: controller, log: log,
		planning: make(chan struct{}, plansAtOnce), copying: make(chan struct{}, backupsAtOnce),
		tallies: lru.New(talliesKept), leakSummaries: lru.New(leakSummariesKept),
	}
}

// Identify says who sent a request. An error that is a *wire.Problem is the reply.
type Identify func(*http.Request) (*Caller, error)

// call is one request.
type call struct {
	*Server
	*Caller
	w        http.ResponseWriter
	r        *http.Request
	identify Identify
	query    query
	// key is the cluster in the path, if there is one.
	key model.Key
}

// Handler returns the routes.
func (s *Server) Handler(identify Identify) http.Handler {
	mux := chi.NewRouter()
	handle := func(fn func(*call) (any, error)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			c := &call{Server: s, w: w, r: r, identify: identify}
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if r.ContentLength != 0 {
				// net/http reads even the body of a request that is refused.
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
			}
			var reply any
			var err error
			c.Caller, err = identify(r)
			if err == nil {
				reply, err = fn(c)
			}
			if err != nil {
				c.refuse(err)
			} else if reply != nil {
				c.send(http.StatusOK, jsonType, reply)
			}
		}
	}
	for _, route := range Routes() {
		mux.Method(route.Method, route.Path, handle(route.serve))
	}
	// A 401 would make a client's credential plugin run again, so looking for a daemon gets none.
	mux.Get(wire.PingPath, func(http.ResponseWriter, *http.Request) {})
	unknown := handle(func(c *call) (any, error) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if mux.Match(chi.NewRouteContext(), method, c.r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			return nil, problem(http.StatusNotFound, "there is no route %.200q: /v1/openapi.json lists them", c.r.URL.Path)
		}
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, problem(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
	})
	mux.NotFound(unknown)
	mux.MethodNotAllowed(unknown)
	return mux
}

func (route Route) serve(c *call) (_ any, err error) {
	if strings.HasPrefix(route.Path, clusterPath) {
		c.key = model.Key{Namespace: chi.URLParam(c.r, "ns"), Name: chi.URLParam(c.r, "name")}
		if len(validation.IsDNS1123Label(c.key.Namespace))+len(validation.IsDNS1123Subdomain(c.key.Name)) > 0 {
			return nil, problem(http.StatusNotFound, "there is no cluster %.200q: no TrackedCluster can have that name", c.key.String())
		}
		// The right comes first, so that a stranger cannot learn which clusters exist.
		if err := c.need(onCluster("get", c.key)); err != nil {
			return nil, err
		}
	}
	c.query, err = parseQuery(c.r.URL.Path, c.r.URL.RawQuery, route.Params)
	if err != nil {
		return nil, err
	}
	return route.handle(c)
}

const (
	jsonType = "application/json"
	// patience is how long a client may take to send a body, or to accept the next part of a reply.
	patience = 30 * time.Second
)

// Write sends a part of the reply, and gives up on a client that does not take it.
func (c *call) Write(p []byte) (int, error) {
	control := http.NewResponseController(c.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience)) // only a recorder has no deadlines
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	n, err := c.w.Write(p)
	if err == nil {
		err = control.Flush()
	}
	return n, err
}

func (c *call) send(status int, mediaType string, reply any) {
	c.w.Header().Set("Content-Type", mediaType)
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c).Encode(reply) // a client that has left cannot be told
}
