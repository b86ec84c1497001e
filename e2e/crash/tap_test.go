package crash

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func pointOf(r *http.Request) point {
	switch {
	case r.Method == http.MethodGet && r.URL.Query().Get("watch") != "true":
		return starting
	case r.Method == http.MethodGet:
		return nowhere
	case r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/configmaps/"):
		return collecting
	case strings.Contains(r.URL.Path, "/priorityclasses"):
		return syncing
	case strings.HasSuffix(r.URL.Path, "/status"):
		return reporting
	}
	return nowhere
}

// tap stands between the daemon and the API server. It shows each DELETE to
// judge before it takes effect, and kills at requests. It returns the daemon's configuration.
func tap(server *world.Kube, current *atomic.Pointer[life], judge func(name string, body []byte)) *rest.Config {
	return server.Front(offered, func(w http.ResponseWriter, r *http.Request, proxy httputil.ReverseProxy) {
		if r.Method == http.MethodDelete {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			judge(path.Base(r.URL.Path), body)
		}
		l := current.Load()
		if r.URL.Query().Get("watch") != "true" {
			defer l.busy()()
		}
		if l.due(pointOf(r)) {
			if l.early {
				l.kill(l.point)
				return
			}
			proxy.ModifyResponse = func(*http.Response) error { l.fire(); return nil }
		}
		proxy.ServeHTTP(w, r)
	})
}

var offered = []string{"configmaps", "secrets", "namespaces", "priorityclasses", "customresourcedefinitions", "trackedclusters"}
