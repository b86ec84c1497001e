package install

import (
	"crypto/tls"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var definition = world.Make("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", v1alpha1.CRDName)

func (s *site) claim() *world.Object { return world.Claim(s.namespace, "data-"+s.name()+"-0") }

// ask returns the status of a GET over TLS.
func (s *site) ask(token, path string) int {
	// The certificate is self-signed, and the server is the test's own.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "https://"+s.api+"/v1"+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestChartWithNoValuesFromInstallToReinstall(t *testing.T) {
	t.Parallel()
	s := newSite(t, world.Own(t, controlplane.Options{}), world.Home, "")
	s.Create(world.Namespace(world.Home).With(restricted))
	s.install()
	pod := s.runPod()
	claim := s.Await(s.claim())
	assert.True(t, *pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
	assert.NotContains(t, pod.Spec.Containers[0].Image, "/")
	for key, value := range s.Get(world.Make("v1", "Service", world.Home, "inventoryd")).Field("spec", "selector").(map[string]any) {
		assert.Equal(t, value, pod.Labels[key])
	}

	doesItsJob(s.cluster(""), "default", world.PriorityClass(world.Name(), 1), world.Namespace(world.Name()))
	team := s.NewNamespace()
	doesItsJob(s.clusterIn(team, "serviceAccountName: %s, target: {namespaces: [%s]}", s.tenant(team), team), team)
	assert.Equal(t, http.StatusOK, s.ask(s.Config.BearerToken, "/clusters"))
	assert.Equal(t, http.StatusUnauthorized, s.ask("wrong", "/clusters"))
	for _, right := range [][2]string{
		{"create", "pods"}, {"create", "secrets"}, {"create", "serviceaccounts/token"}, {"deletecollection", "configmaps"}, {"impersonate", "users"},
		{"impersonate", "groups"}, {"escalate", "clusterroles.rbac.authorization.k8s.io"}, {"bind", "clusterroles.rbac.authorization.k8s.io"},
	} {
		assert.False(t, s.may(s.account(), right[0], right[1], "", ""), right)
	}

	// One cluster is protected, and one is half-way out, with inventoryd's finalizer on its anchor.
	protected := s.cluster("removal: {protect: true, gracePeriod: 10h}")
	kept := protected.One(world.ConfigMap("default", world.Name()))
	leaving := s.cluster("removal: {protect: true}")
	held := leaving.One(world.ConfigMap("default", world.Name()).With("metadata: {finalizers: [example.com/hold]}"))
	require.Error(t, s.TryDelete(leaving.Anchor))
	world.Until(t, "the removal to start", func() bool { return !s.Alive(held) })
	require.Contains(t, s.Get(leaving.Anchor).GetFinalizers(), v1alpha1.AnchorFinalizer)
	assert.NotContains(t, s.Daemon.Log(), "forbidden")

	succeed(t, s.helm(s.Kubeconfig, "upgrade", chart, "--set=image.tag=next"))
	world.Until(t, "the pod to be replaced", func() bool { _, pod := s.pod("daemon"); return pod.Spec.Containers[0].Image == "inventoryd:next" })
	s.Daemon.Stop()
	s.runPod()
	assert.Equal(t, "created", protected.Row("objects", kept).Origin)

	old, _ := s.pod("daemon")
	s.uninstall(s.Kubeconfig)
	s.AwaitGone(old, leaving.Anchor)
	assert.Empty(t, s.clusterWide())
	s.AssertAlive(kept, claim, protected.Anchor, protected.Tracked)

	s.Delete(protected.Anchor)
	s.install()
	s.runPod()
	protected.AwaitPhase(model.Scheduled)
	assert.Equal(t, "created", protected.Row("objects", kept).Origin)
	s.AssertAlive(kept, claim)
}

func TestTheDaemonUpgradesItsCRDAndTheChartInstallsOverADaemons(t *testing.T) {
	t.Parallel()
	s := newSite(t, world.Own(t, controlplane.Options{}), world.Home, "").serve()
	c := s.cluster("")
	made := c.One(world.ConfigMap("default", world.Name()))
	s.Daemon.Stop()
	current := s.Get(definition)
	// age puts back what an older daemon would have applied.
	age := func() {
		older := definition.With("spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: v1alpha1, served: true, storage: true, "+
			"subresources: {status: {}}, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", v1alpha1.Group, v1alpha1.Kind, v1alpha1.Resource)
		_, err := s.Resource(older).Apply(t.Context(), older.GetName(), older.Unstructured, metav1.ApplyOptions{FieldManager: current.GetManagedFields()[0].Manager})
		require.NoError(t, err)
	}

	age()
	s.install()
	age()
	s.runPod()
	assert.Equal(t, current.Field("spec"), s.Get(definition).Field("spec"))
	c.Remove()
	s.AwaitGone(made)
}

func TestPlainManifest(t *testing.T) {
	t.Parallel()
	s := newSite(t, world.Own(t, controlplane.Options{}), world.Home, "")
	const manifest = checkout + "/deploy/install.yaml"
	succeed(t, tool(t, "kubectl", s.Kubeconfig, "apply", "-f", manifest))
	s.runPod()
	doesItsJob(s.cluster(""), "default")

	c, claim := s.cluster("removal: {protect: true}"), s.Await(s.claim())
	kept := c.One(world.ConfigMap("default", world.Name()))
	out := world.Run(t, "", "uninstall", "--kubeconfig", s.Kubeconfig)
	require.Zero(t, out.Code, "%+v", out)
	succeed(t, tool(t, "kubectl", s.Kubeconfig, "delete", "-f", manifest, "-l", "app.kubernetes.io/instance=inventoryd"))
	assert.Empty(t, s.clusterWide())
	s.AssertAlive(kept, claim, c.Tracked)
}
