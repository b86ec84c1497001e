// Package web is the read-only page of `inventoryd ui`, and the file of
// `scan -o html`. It reaches the daemon only through api/client, and only reads.
package web

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"k8s.io/utils/lru"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/model"
)

// Options say what the page shows, and where.
type Options struct {
	Client *client.Client
	// Address is the listener's, as HOST:PORT. A request for any other host is refused.
	Address string
	// Source names the daemon, for the page's heading.
	Source   string
	Commands Commands
	// Now defaults to time.Now.
	Now func() time.Time
}

// Server is the page's http.Handler.
type Server struct {
	Options
	// base is the path below which every view lies. It is the secret.
	base      string
	routes    http.Handler
	templates *template.Template
	snapshots *lru.Cache
}

// New makes up a secret. It sends no request.
func New(o Options) *Server {
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Server{Options: o, base: "/" + rand.Text(), snapshots: lru.New(snapshotsKept)}
	s.templates = parseTemplates(s.Now, template.FuncMap{
		"base": func() string { return s.base }, "source": func() string { return s.Source },
		"clusterURL": s.clusterPath, "objectURL": s.objectPath,
	})
	mux := chi.NewRouter()
	mux.Use(middleware.GetHead)
	mux.Get("/", s.fleet)
	mux.Get("/clusters/{namespace}/{name}", s.cluster)
	mux.Get("/objects", s.find)
	mux.Get("/objects/{uid}", s.object)
	mux.Handle("/static/{file}", http.FileServerFS(files))
	mux.NotFound(func(w http.ResponseWriter, _ *http.Request) { s.fail(w, errNoPage) })
	s.routes = http.StripPrefix(s.base, mux)
	return s
}

var errNoPage = errors.New("the address names no view")

// FleetURL has the secret. Given a namespace, it searches for that namespace's clusters.
func (s *Server) FleetURL(namespace string) string {
	at := place{path: s.base + "/"}
	if namespace != "" {
		at = at.with("q", namespace+"/")
	}
	return "http://" + s.Address + at.String()
}

// ClusterURL is one cluster's, with the secret.
func (s *Server) ClusterURL(key model.Key) string { return "http://" + s.Address + s.clusterPath(key) }

func (s *Server) clusterPath(key model.Key) string {
	return s.base + "/clusters/" + url.PathEscape(key.Namespace) + "/" + url.PathEscape(key.Name)
}

func (s *Server) objectPath(uid string) string { return s.base + "/objects/" + url.PathEscape(uid) }

// policy lets a page load its own files and ask its own server, and nothing else.
const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// ServeHTTP guards every route. The secret is in the path and not in a cookie,
// since a browser would send a cookie to every other port of the same host.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	// Another name that resolves to loopback is how a web site would get at the page.
	case r.Host != s.Address, subtle.ConstantTimeCompare([]byte("/"+secret), []byte(s.base)) != 1:
		http.Error(w, "Open the URL that `inventoryd ui` printed. It is a new one at each start.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "This page only reads.", http.StatusMethodNotAllowed)
	default:
		s.routes.ServeHTTP(w, r)
	}
}
