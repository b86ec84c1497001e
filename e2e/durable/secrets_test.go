package durable

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// planted is in every secret but the real token, followed by the place where it was put.
const planted = "hunter2x"

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func laden(o *world.Object) *world.Object {
	return o.With(`metadata: {labels: {token: %[1]s-label}, annotations: {token: %[1]s-annotation, kubectl.kubernetes.io/last-applied-configuration: '{"data":{"key":"%[1]s-applied"}}'}}`, planted)
}

func secret(namespace string) *world.Object {
	return laden(world.Make("v1", "Secret", namespace, world.Name())).With("stringData: {password: %s-data}", planted)
}

// brokenKubeconfigs lead to a server that turns everyone away, or to one that does not speak TLS.
func brokenKubeconfigs(t *testing.T) []string {
	refusing := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(refusing.Close)
	plain := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(plain.Close)
	kubeconfig := func(cluster, user string) string {
		return strings.NewReplacer("SECRET", planted, "REFUSING", refusing.Listener.Addr().String(), "PLAIN", plain.Listener.Addr().String()).Replace(fmt.Sprintf(
			"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], "+
				"clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, %s}}], users: [{name: u, user: {%s}}]}", cluster, user))
	}
	const server = "server: 'https://REFUSING'"
	return []string{
		planted + "-bare",
		kubeconfig(server, "token: [SECRET-mistyped]"),
		kubeconfig(server, "token: 'SECRET-unclosed"),
		kubeconfig(server, "token: SECRET-refused"),
		kubeconfig(server, `token: "SECRET-control\x01x"`),
		kubeconfig(server, "username: u, password: SECRET-basic"),
		kubeconfig(server, "exec: {apiVersion: client.authentication.k8s.io/v1, command: none, args: [SECRET-exec]}"),
		kubeconfig(server, "client-certificate-data: "+encoded(planted+"-certificate")+", client-key-data: "+encoded(planted+"-key")),
		kubeconfig("server: 'https://u:SECRET-address@PLAIN'", "token: t"),
		kubeconfig("server: 'https://SECRET-user@PLAIN'", "token: t"),
		kubeconfig("server: 'https://u:SECRET-unparsable%zz@PLAIN'", "token: t"),
		kubeconfig(server+", proxy-url: 'https://u:SECRET-proxy@PLAIN'", "token: t"),
		kubeconfig(server+", proxy-url: 'ftp://u:SECRET-scheme@PLAIN'", "token: t"),
	}
}

func TestNoSecretIsKeptOrShown(t *testing.T) {
	w := world.New(t)
	w.Daemon.Restart("--verbose")
	remote := world.Own(t, controlplane.Options{NoControllers: true})
	account := remote.Create(world.Make("v1", "ServiceAccount", "default", "cleaner"))
	remote.Create(world.Binding("", "cleaner", world.RBAC("ClusterRole", "", "cluster-admin"), account))
	config := remote.ConfigFor(account)
	credential := w.Create(w.KubeconfigSecret(world.Name(), config))

	places := map[string]string{}
	var clusters []*world.Cluster
	look := func(when string) {
		for _, path := range []string{"/clusters", "/leaks"} {
			places[when+path] = get(w, path)
		}
		for _, c := range clusters {
			status, err := json.Marshal(c.Status())
			require.NoError(t, err)
			places[when+"the status of "+c.Name] = string(status)
			paths := []string{c.Path, c.Path + "/objects", c.Path + "/events", c.Path + "/plan", c.Path + "/receipt"}
			for uid := range c.ByUID("objects") {
				paths = append(paths, "/objects/"+uid)
			}
			for _, path := range paths {
				_, places[when+path] = w.Daemon.Call(http.MethodGet, path, nil, nil)
			}
		}
	}

	local, far := w.Cluster(""), w.Cluster("target: {kubeconfigSecretRef: {name: %s}}", credential.GetName())
	far.Target = remote
	for _, c := range []*world.Cluster{local, far} {
		w.Patch(world.Stranger, c.Anchor, "metadata: {annotations: {token: %s-anchor}}", planted)
		written := c.One(secret("default"))
		c.Target.Patch(world.Manager, written, "stringData: {password: %s-rotated}", planted)
		c.AwaitRecorded(c.Adopt(c.Target.Create(secret("default"))))
		c.One(configMap().With("metadata: {annotations: {argocd.argoproj.io/sync-options: 'Delete=false,%s-keep'}}", planted))
	}
	remote.Create(secret("default"))
	syncing := w.Cluster("sync: {source: {kubeconfigSecretRef: {name: %s}}, resources: [secrets]}", credential.GetName())
	world.Until(t, "a Secret's copy", func() bool { return len(syncing.ByUID("objects")) > 0 })
	clusters = []*world.Cluster{local, far, syncing}

	var broken []*world.Cluster
	for _, kubeconfig := range brokenKubeconfigs(t) {
		name := world.Name()
		w.Create(world.Make("v1", "Secret", world.Home, name).With("data: {value: %s}", encoded(kubeconfig)))
		anchor := w.Create(world.ConfigMap(world.Home, name))
		c := w.Track(world.TrackedCluster(world.Home, name).With("spec: {target: {kubeconfigSecretRef: {name: %s}}}", name))
		c.Anchor, broken = anchor, append(broken, c)
	}
	for _, c := range broken {
		c.AwaitPhase(model.Active)
		c.AwaitCondition(v1alpha1.ConditionReady, false, "")
	}
	clusters = append(clusters, broken...)
	w.Patch(world.Stranger, credential, "stringData: {value: '{%s-spoilt'}", planted)
	far.AwaitCondition(v1alpha1.ConditionCredentialStale, true, "")
	look("while active: ")

	for _, c := range clusters {
		w.Delete(c.Anchor)
	}
	for _, c := range clusters {
		world.Until(t, c.Name+" to be Blocked or Removed", func() bool { return c.Phase() == model.Blocked || c.Phase() == model.Removed })
	}
	look("after the removal: ")
	places["a backup"] = string(read(t, backUp(w)))
	for _, c := range clusters {
		w.Delete(c.Tracked)
	}
	w.Daemon.Stop()
	places["the log"] = w.Daemon.Log()
	places["the Events"] = fmt.Sprint(fieldsOf(w.List(world.Make("v1", "Event", world.Home, ""), "")))
	files, err := os.ReadDir(w.Daemon.Dir)
	require.NoError(t, err)
	for _, file := range files {
		if path := filepath.Join(w.Daemon.Dir, file.Name()); file.Type().IsRegular() {
			places[path] = string(read(t, path))
		}
	}

	require.Contains(t, places[store.Path(w.Daemon.Dir)], local.Name, "the search can find what is there")
	for place, text := range places {
		// Six bytes are eight characters of base64, whatever follows them.
		for _, sign := range []string{planted, encoded(planted[:6]), config.BearerToken[len(config.BearerToken)-20:], encoded(config.BearerToken)[:40]} {
			if at := strings.Index(text, sign); at >= 0 {
				assert.Fail(t, "a secret has leaked", "%s: %q", place, text[max(0, at-150):min(len(text), at+40)])
			}
		}
	}
}

func fieldsOf(objects []*world.Object) (fields []map[string]any) {
	for _, o := range objects {
		fields = append(fields, o.Object)
	}
	return fields
}
