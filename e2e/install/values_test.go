package install

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func values(t *testing.T, yaml string) string {
	path := filepath.Join(t.TempDir(), "values.yaml")
	require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600))
	return "--values=" + path
}

func TestNamespacedModeNeedsAndMakesNothingClusterWide(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	succeed(t, tool(t, "kubectl", s.Kubeconfig, "apply", "--server-side", "--force-conflicts", "-f", chart+"/crds"))
	team, elsewhere := s.NewNamespace(), s.NewNamespace()
	owner := s.Create(world.Make("v1", "ServiceAccount", s.namespace, "owner"))
	for _, namespace := range []string{s.namespace, team} {
		s.Create(world.Binding(namespace, "owner", world.RBAC("ClusterRole", "", "cluster-admin"), owner))
	}
	kubeconfig := kubeconfigOf(t, s.ConfigFor(owner))
	succeed(t, s.helm(kubeconfig, "install", chart, "--skip-crds", "--set=namespaces={"+team+"}"))
	s.runPod()

	c := s.cluster("")
	outside := c.Spawn(world.ConfigMap(elsewhere, world.Name()))
	doesItsJob(c, team, world.Deployment(team, world.Name(), 1))
	doesItsJob(s.clusterIn(team, "serviceAccountName: %s, target: {namespaces: [%s]}", s.tenant(team), team), team)
	assert.Empty(t, s.clusterWide())
	assert.False(t, s.may(s.account(), "list", "secrets", elsewhere, ""))
	assert.False(t, s.may(s.account(), "list", "namespaces", "", ""))
	assert.NotContains(t, s.Daemon.Log(), "forbidden")

	living := s.cluster("")
	kept := living.One(world.ConfigMap(team, world.Name()))
	s.Patch(world.Stranger, living.Tracked, "spec: {removal: {protect: true}}")
	assert.Contains(t, living.AwaitCondition(v1alpha1.ConditionReady, false, "").Message, "webhook")
	succeed(t, s.helm(kubeconfig, "upgrade", chart, "--reuse-values"))
	s.uninstall(kubeconfig)
	s.AssertAlive(kept, outside, s.Await(s.claim()))
	assert.False(t, s.may(s.account(), "list", "secrets", team, ""))
}

// With no wildcard to hide behind, each of the daemon's own rights has to be in the chart.
func TestNarrowedRightsSuffice(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	s.install(values(t, `rbac: {tenants: false, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch, delete]}]}`))
	s.runPod()
	assert.False(t, s.may(s.account(), "get", "secrets", "default", ""))
	assert.False(t, s.may(s.account(), "impersonate", "serviceaccounts", "default", ""))

	c := s.cluster("removal: {protect: true}")
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionKindsUnreadable, true, "Denied").Message, "deployments.apps")
	made := c.One(world.ConfigMap("default", world.Name()))
	require.Error(t, s.TryDelete(c.Anchor))
	s.AwaitGone(made, c.Anchor)

	member := world.Shared(t, "member")
	secret := s.KubeconfigSecret(world.Name(), member.Config)
	secret.SetNamespace(s.namespace)
	s.Create(secret)
	source := member.Create(world.PriorityClass(world.Name(), 1))
	s.cluster("sync: {naming: Same, source: {kubeconfigSecretRef: {name: %s, key: value}}}", secret.GetName())
	synced := s.Await(source)

	assert.NotContains(t, s.Daemon.Log(), "forbidden")
	s.uninstall(s.Kubeconfig)
	assert.Empty(t, s.clusterWide())
	s.AssertAlive(synced)
}

func TestEveryOptionalValueReachesTheCluster(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	const monitoring = "monitoring.coreos.com"
	monitor, rules := world.Make(monitoring+"/v1", "ServiceMonitor", s.namespace, s.name()), world.Make(monitoring+"/v1", "PrometheusRule", s.namespace, s.name())
	for _, o := range []*world.Object{monitor, rules} {
		s.Create(world.CRD(monitoring, "v1", o.GetKind(), "Namespaced"))
		s.Resource(o)
	}
	notes := s.install(values(t, `
image: {repository: team/inventoryd, tag: "1.0", pullSecrets: [{name: pull}]}
discover: [vcluster]
extraArgs: ["--retain=1h"]
namespaces: [default]
api: {enabled: true, tlsSecretName: serving, users: [{kind: User, name: viewer, apiGroup: rbac.authorization.k8s.io}]}
webhook: {enabled: true}
persistence: {existingClaim: mine}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, runbookURL: "https://wiki.example.com/runbook"}
podAnnotations: {example.com/note: "a: b"}
nodeSelector: {example.com/pool: infra}
tolerations: [{key: example.com/pool, operator: Exists}]
`))
	assert.Contains(t, notes, "INVENTORYD_NAMESPACE="+s.namespace)
	_, pod := s.pod("daemon")
	container := pod.Spec.Containers[0]
	assert.Equal(t, "team/inventoryd:1.0", container.Image)
	assert.Subset(t, container.Args, []string{"--discover=vcluster", "--retain=1h", "--listen=:8443", "--webhook-listen=:9443", "--tls-key-file=/etc/inventoryd/tls/tls.key"})
	assert.Equal(t, "mine", pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
	assert.Equal(t, "serving", pod.Spec.Volumes[1].Secret.SecretName)
	assert.Equal(t, "infra", pod.Spec.NodeSelector["example.com/pool"])
	assert.Equal(t, "a: b", pod.Annotations["example.com/note"])
	assert.Nil(t, s.Get(s.claim()))

	service := s.Get(world.Make("v1", "Service", s.namespace, s.name()))
	ports := map[any]any{}
	for _, port := range service.Field("spec", "ports").([]any) {
		ports[port.(map[string]any)["name"]] = port.(map[string]any)["port"]
	}
	assert.Equal(t, map[any]any{"metrics": int64(9090), "api": int64(8443), "webhook": int64(443)}, ports)
	for key, value := range s.Get(monitor).Field("spec", "selector", "matchLabels").(map[string]any) {
		assert.Equal(t, value, service.GetLabels()[key])
	}
	assert.Contains(t, fmt.Sprint(s.Get(rules).Field("spec")), "runbook_url:https://wiki.example.com/runbook#inventoryddown")
	assert.Equal(t, "prometheus", s.Get(monitor).GetLabels()["release"])
	assert.NotEmpty(t, s.Get(rules).Field("spec", "groups"))

	world.Until(t, "the viewer's rights", func() bool {
		return s.may("viewer", "get", "services/proxy", s.namespace, "https:"+s.name()+":api") &&
			s.may("viewer", "create", "certificatesigningrequests.certificates.k8s.io", "", "")
	})
	assert.False(t, s.may("viewer", "get", "services/proxy", s.namespace, "https:"+s.name()+":webhook"))
	assert.True(t, s.may(s.account(), "create", "trackedclusters.inventoryd.dev", s.namespace, ""))
	assert.True(t, s.may(s.account(), "create", "tokenreviews.authentication.k8s.io", "", ""))
	assert.False(t, s.may(s.account(), "list", "secrets", "kube-system", ""))
}

func TestBadValuesAreNamed(t *testing.T) {
	t.Parallel()
	succeed(t, tool(t, "helm", os.DevNull, "lint", "--strict", chart))
	for name, value := range map[string]string{"namespace": "team-a", "shard": "East", "namespaces": "team-a"} {
		out, err := tool(t, "helm", os.DevNull, "template", chart, "--set="+name+"="+value).CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(out), name)
	}
}
