package api_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certificates "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// podNetwork stands in for one. It returns the flag by which an API server sends
// it all traffic for pods, which it leads to one loopback address. No pod's
// address is ever dialled.
func podNetwork(t *testing.T, to string) string {
	dir, err := os.MkdirTemp("", "net-") // t.TempDir is too long for a socket
	require.NoError(t, err)
	socket, config := filepath.Join(dir, "s"), filepath.Join(dir, "egress.yaml")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), os.RemoveAll(dir) })
	tunnel := func(from net.Conn) {
		defer from.Close()
		reader := bufio.NewReader(from)
		if _, err := http.ReadRequest(reader); err != nil {
			return
		}
		pod, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer pod.Close()
			_, _ = io.Copy(pod, reader)
		}()
		_, _ = io.Copy(from, pod)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go tunnel(conn)
		}
	}()
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}}]`, socket), 0o600))
	return "--egress-selector-config-file=" + config
}

// expose makes what the chart and a kubelet would: a Service, with a pod behind it.
func expose(w *world.World, namespace string) {
	const podIP = "192.0.2.10"
	w.Create(world.Make("v1", "ServiceAccount", namespace, "default"))
	pod := w.Create(world.Make("v1", "Pod", namespace, "inventoryd-0").With("spec: {containers: [{name: c, image: none}]}"))
	_, err := w.Resource(pod).Patch(context.Background(), pod.GetName(), types.MergePatchType,
		[]byte(`{"status": {"podIP": "`+podIP+`", "podIPs": [{"ip": "`+podIP+`"}]}}`), metav1.PatchOptions{}, "status")
	require.NoError(w.T, err)
	w.Create(world.Make("v1", "Service", namespace, "inventoryd").With("metadata: {labels: {app.kubernetes.io/name: inventoryd}}, spec: {ports: [{name: api, port: 8443}]}"))
	w.Create(world.Make("v1", "Endpoints", namespace, "inventoryd").With(
		"subsets: [{addresses: [{ip: %s, targetRef: {kind: Pod, namespace: %s, name: inventoryd-0}}], ports: [{name: api, port: 8443}]}]", podIP, namespace))
}

func TestThroughTheAPIServer(t *testing.T) {
	t.Parallel()
	address, ctx := freeAddress(t), context.Background()
	kube := world.Own(t, controlplane.Options{NoControllers: true, APIServerFlags: []string{podNetwork(t, address)}})
	w := &world.World{T: t, Kube: kube, Daemon: world.NewDaemon(t, kube.Kubeconfig)}
	w.Daemon.Namespace = "tools"
	w.Daemon.Start("--listen", address)
	expose(w, "tools")
	c := w.Track(world.TrackedCluster("tools", "dev").With("spec: {anchors: null}"))
	c.AwaitReady()
	made := c.One(world.PriorityClass("dev", 1))
	w.Track(world.TrackedCluster(w.NewNamespace(), "other")).AwaitPhase(model.Pending)
	requests := func() []*world.Object {
		return w.List(world.Make("certificates.k8s.io/v1", "CertificateSigningRequest", "", ""), "")
	}

	t.Log("an admin with a token needs no flags")
	assert.Len(t, squeezed(runAs(t, "kubectl-inventoryd", []string{"KUBECONFIG=" + w.Kubeconfig}, "clusters", "-o", "name")), 2)
	assert.Empty(t, requests())

	t.Log("a user with a certificate has their own rights, and no more")
	config, err := w.CertificateUser("alice", "team")
	require.NoError(t, err)
	kubeconfig := world.WriteKubeconfig(t, config)
	alice := func(args ...string) world.Output {
		return world.Run(t, "", append(args, "--kubeconfig", kubeconfig, "--daemon-namespace", "tools")...)
	}
	grant := func(namespace, rule, then string, args ...string) {
		role := w.Create(world.RBAC("ClusterRole", "", world.Name()).With("rules: [{%s}]", rule))
		w.Create(world.Binding(namespace, world.Name(), role, role).With("subjects: [{kind: Group, name: team}]"))
		world.Until(t, then, func() bool { out := alice(args...); return strings.Contains(out.Stdout+out.Stderr, then) })
	}
	fails(t, 5, "services/proxy", alice("clusters"))
	grant("tools", `apiGroups: [""], resources: [services/proxy], resourceNames: ["https:inventoryd:api"], verbs: [get, create]`, "certificatesigningrequests", "clusters")
	grant("", "apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create]", "alice may not list", "clusters")
	grant("tools", onClusters("get, list"), "Active", "clusters")
	assert.Equal(t, "tools/dev\n", ok(t, alice("clusters", "-A", "-o", "name")))
	assert.Contains(t, ok(t, alice("events", "dev", "--watch", "--limit", "1", "--type", "Created")), "PriorityClass/dev")
	fails(t, 5, "alice may not update", alice("remove", "dev", "--yes"))
	fails(t, 5, "trackedclusters.inventoryd.dev/backup", alice("backup"))
	grant("tools", onClusters("update"), "no removal to cancel", "cancel", "dev")
	assert.Contains(t, ok(t, alice("remove", "dev", "--yes", "--wait")), "1 deleted")
	w.AwaitGone(made)
	assert.Contains(t, ok(t, alice("events", "dev", "--type", "PhaseChanged")), "alice asked for the removal")

	t.Log("the context's namespace narrows a list, and hides no cluster from its name")
	file, err := clientcmd.LoadFromFile(w.Kubeconfig)
	require.NoError(t, err)
	file.Contexts["team"] = file.Contexts[file.CurrentContext].DeepCopy()
	file.Contexts["team"].Namespace = "tools"
	require.NoError(t, clientcmd.WriteToFile(*file, kubeconfig))
	assert.Equal(t, "tools/dev\n", ok(t, alice("clusters", "--context", "team", "-o", "name")))
	assert.Equal(t, "other", parsed[wire.Cluster](t, alice("clusters", "other", "--context", "team", "-o", "json")).Name)

	t.Log("a login outlasts a restart, and serves only the daemon that it was made for")
	inventory, err := client.ThroughKubernetes(ctx, config, login.Daemon{Namespace: "tools"})
	require.NoError(t, err)
	assert.Equal(t, 200, status(inventory.Clusters(ctx, client.Filter{})))
	pinned, err := os.ReadFile(filepath.Join(w.Daemon.Dir, "api.crt"))
	require.NoError(t, err)
	w.Daemon.Stop()
	assert.Equal(t, 6, alice("clusters").Code)
	w.Daemon.Start("--listen", address)
	assert.Equal(t, 200, status(inventory.Clusters(ctx, client.Filter{})))
	for daemon, want := range map[login.Daemon]int{{Namespace: "tools"}: 200, {Namespace: "elsewhere"}: 401, {Namespace: "tools", Shard: "b"}: 401} {
		secret, request, err := daemon.NewRequest()
		require.NoError(t, err)
		_, err = certificates.NewForConfigOrDie(config).CertificateSigningRequests().Create(ctx, request, metav1.CreateOptions{})
		require.NoError(t, err)
		direct := &rest.Config{Host: "https://" + address, TLSClientConfig: rest.TLSClientConfig{CAData: pinned}}
		direct.Wrap(func(next http.RoundTripper) http.RoundTripper { return withLogin{next, secret} })
		assert.Equal(t, want, statusOf(t, direct, http.MethodGet, "/v1/clusters", ""), daemon)
	}
}

type withLogin struct {
	next   http.RoundTripper
	secret string
}

func (w withLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(login.Header, w.secret)
	return w.next.RoundTrip(r)
}
