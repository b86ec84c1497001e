package world

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	discovery "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/rest"
)

// Front returns a config that reaches the control plane through a handler, which forwards each request or does not.
// Its discovery has only the offered resources, since watching all the others would be most of a short test's work.
func (k *Kube) Front(offered []string, handle func(http.ResponseWriter, *http.Request, httputil.ReverseProxy)) *rest.Config {
	t := k.t
	transport, err := rest.TransportFor(k.Config)
	require.NoError(t, err)
	address, err := url.Parse(k.Config.Host)
	require.NoError(t, err)
	catalog := map[string][]byte{"/api": fewKinds(t, transport, address, "/api", offered), "/apis": fewKinds(t, transport, address, "/apis", offered)}
	token, quiet := rand.Text(), log.New(io.Discard, "", 0)
	forward := httputil.ReverseProxy{Transport: transport, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(address)
		r.Out.Header.Del("Authorization")
	}}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page := catalog[r.URL.Path]; {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case page != nil:
			w.Header().Set("Content-Type", catalogType)
			_, _ = w.Write(page) // the daemon may be dead
		default:
			handle(w, r, forward)
		}
	}))
	front.EnableHTTP2, front.Config.ErrorLog = true, quiet
	front.StartTLS()
	t.Cleanup(func() {
		// A daemon that outlives the test would keep its watches open, and open them again.
		_ = front.Listener.Close()
		front.CloseClientConnections()
		front.Close()
	})
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return &rest.Config{Host: front.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
}

const catalogType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// fewKinds returns a page of the server's discovery with only some resources.
func fewKinds(t testing.TB, transport http.RoundTripper, server *url.URL, page string, offered []string) []byte {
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
