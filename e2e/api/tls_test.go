package api_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/auth"
	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func freeAddress(t *testing.T) string {
	t.Helper()
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	return address
}

// tenant is a ServiceAccount that calls the TLS port.
type tenant struct {
	*client.Client
	w       *world.World
	account *world.Object
	config  *rest.Config
}

func newTenant(w *world.World, address, namespace string) *tenant {
	w.T.Helper()
	account := w.Create(world.Make("v1", "ServiceAccount", namespace, world.Name()))
	config := &rest.Config{Host: "https://" + address, BearerToken: w.ConfigFor(account).BearerToken}
	config.CAFile = filepath.Join(w.Daemon.Dir, auth.CertFile)
	c, err := client.Remote(config)
	require.NoError(w.T, err)
	return &tenant{c, w, account, config}
}

// grant gives a rule in a namespace or, given "", everywhere.
func (u *tenant) grant(namespace, rule string) *world.Object {
	role := u.w.Create(world.RBAC("ClusterRole", "", world.Name()).With("rules: [{%s}]", rule))
	return u.w.Create(world.Binding(namespace, world.Name(), role, u.account))
}

func onClusters(verbs string) string {
	return "apiGroups: [inventoryd.dev], resources: [trackedclusters], verbs: [" + verbs + "]"
}

func statusOf(t *testing.T, config *rest.Config, method, path, body string) int {
	t.Helper()
	c, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(context.Background(), method, config.Host+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := c.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func status[T any](_ T, err error) int {
	if err == nil {
		return http.StatusOK
	}
	return client.Status(err)
}

// tenantCluster is one in its own namespace, under a ServiceAccount that may do anything there.
func tenantCluster(w *world.World) (*world.Cluster, string) {
	ns, name := w.NewNamespace(), world.Name()
	cleaner := w.Create(world.Make("v1", "ServiceAccount", ns, "cleaner").With(`metadata: {annotations: {inventoryd.dev/credential: "true"}}`))
	w.Create(world.Binding(ns, "cleaner", world.RBAC("ClusterRole", "", "cluster-admin"), cleaner))
	anchor := w.Create(world.ConfigMap(ns, name))
	c := w.Track(world.TrackedCluster(ns, name).With("spec: {serviceAccountName: cleaner, target: {namespaces: [%s]}}", ns))
	c.Anchor = anchor
	c.AwaitReady()
	return c, ns
}

func TestRightsOverTLS(t *testing.T) {
	address, w := freeAddress(t), world.New(t)
	w.Daemon.Restart("--listen", address)
	ctx, cancel := context.WithTimeout(context.Background(), 3*world.Patience)
	defer cancel()
	own, ns := tenantCluster(w)
	theirs := w.Cluster("")
	ownLeak, theirLeak := copied(own, world.ConfigMap(ns, "own")), copied(theirs, world.ConfigMap(ns, "theirs"))
	u := newTenant(w, address, ns)
	eventually := func(what string, want int, call func() int) {
		t.Helper()
		world.Until(t, what, func() bool { return call() == want })
	}
	everyRoute := func(c *world.Cluster, o *world.Object, check func(route api.Route, path string)) {
		for _, route := range api.Routes() {
			check(route, strings.NewReplacer("{ns}", keyOf(c).Namespace, "{name}", c.Name, "{uid}", o.UID()).Replace(route.Path))
		}
	}

	t.Log("no token and a wrong one get 401, and no right gets 403")
	nobody, impostor := rest.AnonymousClientConfig(u.config), rest.CopyConfig(u.config)
	impostor.BearerToken = "wrong"
	everyRoute(own, ownLeak, func(route api.Route, path string) {
		assert.Equal(t, 401, statusOf(t, nobody, route.Method, path, ""), path)
		assert.Equal(t, 401, statusOf(t, impostor, route.Method, path, ""), path)
		if route.Name != "getOpenAPI" {
			assert.Equal(t, 403, statusOf(t, u.config, route.Method, path, ""), path)
		}
	})
	assert.Equal(t, 403, status(u.Cluster(ctx, model.Key{Namespace: ns, Name: "missing"})), "a stranger learns which clusters exist")

	t.Log("a reader changes nothing")
	reading := u.grant(ns, onClusters("get, list"))
	eventually("the right to get", 200, func() int { return status(u.Plan(ctx, keyOf(own), client.Filter{})) })
	eventually("the right to list", 200, func() int { return status(u.Clusters(ctx, client.Filter{})) })
	unmarked := w.Create(world.ConfigMap(ns, "unmarked"))
	assert.Equal(t, 403, status(u.Record(ctx, keyOf(own), recordOf(unmarked))))
	assert.Equal(t, 403, status(u.Claim(ctx, keyOf(own), ownLeak.UID())))
	assert.Equal(t, 403, status(u.Release(ctx, keyOf(own), ownLeak.UID())))
	assert.Equal(t, 403, status(u.Remove(ctx, keyOf(own), wire.Remove{})))
	assert.Equal(t, 403, status(u.Cancel(ctx, keyOf(own))))
	assert.Equal(t, 403, status(u.Abandon(ctx, keyOf(own))))

	t.Log("update does not stand in for the right to delete")
	u.grant(ns, onClusters("update"))
	eventually("the right to update", 409, func() int { return status(u.Cancel(ctx, keyOf(own))) })
	assert.Equal(t, 403, status(u.Record(ctx, keyOf(own), recordOf(unmarked))))
	assert.Equal(t, 403, status(u.ClaimMany(ctx, keyOf(own), wire.Selection{All: true})))
	assert.Equal(t, 403, status(u.Remove(ctx, keyOf(own), wire.Remove{})))
	u.grant(ns, `apiGroups: [""], resources: [configmaps], verbs: [delete], resourceNames: [unmarked, `+own.Name+`]`)
	eventually("the right to delete", 200, func() int { return status(u.Record(ctx, keyOf(own), recordOf(unmarked))) })
	assert.Equal(t, 403, status(u.ClaimMany(ctx, keyOf(own), wire.Selection{All: true})), "one of the two may not be deleted")
	assert.Equal(t, 409, status(u.Remove(ctx, keyOf(own), wire.Remove{})), "the right is there, and the anchor alive")
	assert.Equal(t, "system:serviceaccount:"+ns+":"+u.account.GetName(), get[wire.History](w, "/objects/"+unmarked.UID()).Items[0].User)

	t.Log("the right to delete the anchor does not skip the grace period")
	deleter := newTenant(w, address, ns)
	deleter.grant(ns, onClusters("get"))
	deleter.grant(ns, `apiGroups: [""], resources: [configmaps], verbs: [delete]`)
	eventually("the right to delete the anchor", 409, func() int { return status(deleter.Remove(ctx, keyOf(own), wire.Remove{})) })
	assert.Equal(t, 403, status(deleter.Remove(ctx, keyOf(own), wire.Remove{Now: true})))

	t.Log("on a remote target it is the other way round")
	secret := w.Create(w.KubeconfigSecret(world.Name(), w.Config))
	remote, operator := w.Cluster("target: {kubeconfigSecretRef: {name: %s, key: value}}", secret.GetName()), newTenant(w, address, ns)
	far := w.Create(world.ConfigMap(ns, "far"))
	operator.grant("", `apiGroups: [""], resources: [configmaps], verbs: [delete]`)
	operator.grant(world.Home, onClusters("get"))
	eventually("the right to get", 200, func() int { return status(operator.Cluster(ctx, keyOf(remote))) })
	assert.Equal(t, 403, status(operator.Record(ctx, keyOf(remote), recordOf(far))))
	operator.grant(world.Home, onClusters("update"))
	eventually("the right to update", 200, func() int { return status(operator.Record(ctx, keyOf(remote), recordOf(far))) })

	t.Log("a tenant sees only its own namespace's clusters")
	w.Daemon.Post(theirs.Path+"/objects", recordOf(unmarked))
	own.Remove()
	theirs.Remove()
	everyRoute(theirs, theirLeak, func(route api.Route, path string) {
		if strings.Contains(path, theirs.Path) || route.Name == "backup" {
			assert.Equal(t, 403, statusOf(t, u.config, route.Method, path, ""), path)
		}
	})
	clusters, err := u.Clusters(ctx, client.Filter{})
	require.NoError(t, err)
	require.Len(t, clusters.Items, 1)
	leaks, err := u.Leaks(ctx, client.Filter{})
	require.NoError(t, err)
	require.Len(t, leaks.Items, 1)
	assert.Equal(t, ownLeak.UID(), leaks.Items[0].UID)
	found, err := u.Find(ctx, client.Filter{})
	require.NoError(t, err)
	assert.Len(t, found.Items, 2)
	assert.Equal(t, 404, status(u.History(ctx, theirLeak.UID())))
	assert.Equal(t, 403, status(u.Leaks(ctx, client.Filter{Cluster: keyOf(theirs)})))
	history, err := u.History(ctx, unmarked.UID())
	require.NoError(t, err)
	assert.Len(t, get[wire.History](w, "/objects/"+unmarked.UID()).Records, 2)
	assert.Len(t, history.Records, 1)
	for _, e := range history.Items {
		assert.Equal(t, keyOf(own), e.Cluster)
	}

	t.Log("a token for inventoryd alone serves, and one for anything else does not")
	for audience, want := range map[string]int{auth.Audience: 0, "elsewhere": 5} {
		request := world.Make("authentication.k8s.io/v1", "TokenRequest", ns, u.account.GetName()).With("spec: {audiences: [%s]}", audience)
		reply, err := w.Resource(u.account).Create(ctx, request.Unstructured, metav1.CreateOptions{}, "token")
		require.NoError(t, err)
		token := (&world.Object{Unstructured: reply}).Field("status", "token").(string)
		out := world.Run(t, "", "receipt", own.Name, "--server", address, "--certificate-authority", u.config.CAFile, "--token", token)
		assert.Equal(t, want, out.Code, out.Stderr)
	}
	fails(t, 6, "certificate", world.Run(t, "", "clusters", "--server", address, "--token", u.config.BearerToken))

	t.Log("a stream ends with the right")
	revoked := false
	for _, err = range u.Watch(ctx, keyOf(own), client.Filter{}) {
		if !revoked {
			revoked = true
			w.Delete(reading)
		}
	}
	assert.Equal(t, 403, client.Status(err), err)
	assert.NotContains(t, w.Daemon.Log(), u.config.BearerToken)
}

func TestCommandsOverTLS(t *testing.T) {
	address, w, dir := freeAddress(t), world.New(t), t.TempDir()
	w.Daemon.Restart("--listen", address)
	c, ns := tenantCluster(w)
	copied(c, world.ConfigMap(ns, "a"))
	u, token, backup := newTenant(w, address, ns), filepath.Join(dir, "token"), filepath.Join(dir, "backup.db")
	require.NoError(t, os.WriteFile(token, []byte(u.config.BearerToken+"\n"), 0o600))
	u.grant(ns, onClusters("get, update"))
	u.grant(ns, `apiGroups: [""], resources: [configmaps], verbs: [delete]`)
	u.grant("", "apiGroups: [inventoryd.dev], resources: [trackedclusters/backup], verbs: [get]")
	run := func(args ...string) world.Output {
		return world.Run(t, "", append(args, "--server", address, "--certificate-authority", u.config.CAFile, "--token-file", token)...)
	}
	world.Until(t, "the right to back up", func() bool { return run("backup", backup).Code == 0 })
	ok(t, world.Run(t, "", "verify", backup))
	assert.Equal(t, model.Created, parsed[wire.List[wire.Object]](t, run("claim", c.Name, "-n", ns, "cm/a", "-o", "json")).Items[0].Origin)
	assert.Contains(t, parsed[wire.List[wire.Object]](t, run("release", c.Name, "-n", ns, "cm/a", "-o", "json")).Items[0].ReleasedBy, u.account.GetName())
}

func TestAServerGetsOnlyTheTokenThatWasGivenForIt(t *testing.T) {
	w, seen := parallel(t), make(chan http.Header, 8)
	server := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		seen <- r.Header
		_, _ = reply.Write([]byte(`{"items": []}`))
	}))
	defer server.Close()
	args := []string{"clusters", "--kubeconfig", w.Kubeconfig, "--server", server.URL, "--insecure-skip-tls-verify"}
	fails(t, 2, "--server needs --token", world.Run(t, "", args...))
	assert.Empty(t, seen)
	ok(t, world.Run(t, "", append(args, "--token", "given")...))
	header := <-seen
	assert.Equal(t, []string{"Bearer given"}, header.Values("Authorization"))
	assert.Empty(t, header.Get(login.Header))
}

func TestCertificateReloads(t *testing.T) {
	address, w, dir := freeAddress(t), world.New(t), t.TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	issue := func() (trusted func() bool) {
		certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
		require.NoError(t, os.WriteFile(keyFile, keyPEM, 0o600))
		return func() bool {
			// A dialer of its own keeps client-go from reusing an earlier connection.
			c, err := client.Remote(&rest.Config{Host: address, BearerToken: w.Config.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: certPEM}, Dial: new(net.Dialer).DialContext})
			require.NoError(t, err)
			return status(c.Clusters(context.Background(), client.Filter{})) == http.StatusOK
		}
	}
	serve := []string{"serve", "--kubeconfig", w.Kubeconfig, "--data-dir", t.TempDir(), "--listen", address, "--tls-cert-file", certFile}
	fails(t, 1, "need each other", world.Run(t, "", serve...))
	fails(t, 1, "tls.crt", world.Run(t, "", append(serve, "--tls-key-file", keyFile)...))

	first := issue()
	w.Daemon.Restart("--listen", address, "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	assert.True(t, first())
	second := issue()
	assert.True(t, second())
	assert.False(t, first())
	require.NoError(t, os.WriteFile(keyFile, []byte("half written"), 0o600))
	assert.True(t, second())
}
