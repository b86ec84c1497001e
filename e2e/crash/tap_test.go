package crash

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	discovery "k8s.io/api/apidiscovery/v2"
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
func tap(t *testing.T, server *world.Kube, current *atomic.Pointer[life], judge func(name string, body []byte)) *rest.Config {
	transport, err := rest.TransportFor(server.Config)
	require.NoError(t, err)
	address, err := url.Parse(server.Config.Host)
	require.NoError(t, err)
	catalog := map[string][]byte{"/api": fewKinds(t, transport, address, "/api"), "/apis": fewKinds(t, transport, address, "/apis")}
	token, quiet := rand.Text(), log.New(io.Discard, "", 0)
	proxy := httputil.ReverseProxy{Transport: transport, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(address)
		r.Out.Header.Del("Authorization")
	}}

	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if page := catalog[r.URL.Path]; page != nil {
			w.Header().Set("Content-Type", catalogType)
			_, _ = w.Write(page) // the daemon may be dead
			return
		}
		if r.Method == http.MethodDelete {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			judge(path.Base(r.URL.Path), body)
		}
		proxy, l := proxy, current.Load()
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
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, quiet
	front.StartTLS()
	t.Cleanup(front.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return &rest.Config{Host: front.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
}

const catalogType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

var offered = []string{"configmaps", "secrets", "namespaces", "priorityclasses", "customresourcedefinitions", "trackedclusters"}

// fewKinds returns a page of the server's discovery with only the kinds that the run uses.
// Listing and watching all the others would be most of a round's work.
func fewKinds(t *testing.T, transport http.RoundTripper, server *url.URL, page string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.JoinPath(page).String(), nil)
	require.NoError(t, err)
	// Kubernetes 1.29 has the same shape as v2beta1.
	request.Header.Set("Accept", catalogType+","+strings.Replace(catalogType, "v=v2", "v=v2beta1", 1))
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	var list discovery.APIGroupDiscoveryList
	require.NoError(t, json.NewDecoder(response.Body).Decode(&list))
	for _, group := range list.Items {
		for i, version := range group.Versions {
			group.Versions[i].Resources = slices.DeleteFunc(version.Resources, func(r discovery.APIResourceDiscovery) bool { return !slices.Contains(offered, r.Resource) })
		}
	}
	require.NotEmpty(t, list.Items)
	list.APIVersion = discovery.SchemeGroupVersion.String()
	trimmed, err := json.Marshal(list)
	require.NoError(t, err)
	return trimmed
}
