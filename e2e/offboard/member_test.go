package offboard

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// helmInstall installs a chart of those objects with the real Helm.
func helmInstall(t *testing.T, target *world.Kube, namespace, release string, objects ...*world.Object) {
	helm, err := programs.Find(context.Background(), "helm")
	require.NoError(t, err)
	chart := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: plugin, version: 1.0.0}"), 0o600))
	for _, o := range objects {
		text, err := yaml.Marshal(o.Object)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(chart, "templates", o.GetKind()+".yaml"), text, 0o600))
	}
	cmd := exec.CommandContext(t.Context(), helm, "install", release, chart, "--namespace", namespace, "--kubeconfig", target.Kubeconfig)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// census names every object of a control plane, but those that Kubernetes makes as it goes.
func census(t *testing.T, k *world.Kube) map[string]bool {
	catalog, err := k.Conn.Discover(context.Background(), nil)
	require.NoError(t, err)
	names := map[string]bool{}
	for gk, served := range catalog.Kinds {
		if gk.Kind == "Event" || gk == model.APIService || gk == model.Lease {
			continue
		}
		list, err := k.Conn.Metadata.Resource(kube.GVR(served.Kind)).List(context.Background(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, o := range list.Items {
			if o.Namespace != metav1.NamespaceSystem && o.Namespace != metav1.NamespacePublic && o.Namespace != "kube-node-lease" && o.Name != "kube-root-ca.crt" {
				names[gk.Named(o.Namespace, o.Name).String()] = true
			}
		}
	}
	return names
}

func TestOffboardingAMemberLeavesOnlyTheCRD(t *testing.T) {
	s := start(t)
	member := world.Own(t, controlplane.Options{})
	const namespace = "fleet"
	c := s.remote(member, member.Config, `match: [{labels: {propagated: "true"}, managers: [%s]}, `+
		`{annotations: {meta.helm.sh/release-name: plugin, meta.helm.sh/release-namespace: %s}, managers: [helm]}, `+
		`{labels: {owner: helm, name: plugin}, namespaces: [%[2]s], resources: [secrets], managers: [helm, Helm]}], `+
		`removal: {protect: true, gracePeriod: 1s, guard: [syncer]}`, world.Manager, namespace)
	before := census(t, member)
	propagate := func(o *world.Object) *world.Object {
		return member.CreateAs(world.Manager, o.With(`metadata: {labels: {propagated: "true"}}`))
	}

	propagate(world.Namespace(namespace))
	account := propagate(world.Make("v1", "ServiceAccount", namespace, "agent"))
	role := propagate(world.RBAC("ClusterRole", "", "team").With(configMapRules, "get"))
	propagate(world.Binding("", "team", role, account))
	propagate(world.Binding(metav1.NamespaceDefault, "team", role, account))
	propagate(world.ConfigMap(metav1.NamespaceDefault, "settings"))
	propagate(world.Deployment(namespace, "web", 2))
	crd := propagate(world.CRD("fleet.example.com", "v1", "Widget", "Namespaced"))
	propagate(world.Make("fleet.example.com/v1", "Widget", namespace, "w"))
	helmInstall(t, member, namespace, "plugin", world.Deployment(namespace, "plugin", 1), world.PriorityClass("plugin", 10),
		world.Make("v1", "Service", namespace, "plugin").With("spec: {selector: {app: plugin}, ports: [{port: 80}]}"))
	world.Until(t, "the pods", func() bool { return len(member.List(world.Make("v1", "Pod", namespace, ""), "")) == 3 })

	assert.ErrorContains(t, s.TryDelete(c.Anchor), "is now scheduled")
	c.AwaitPhase(model.Removed)
	s.AwaitGone(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionGuarded, false, "RemovalEnded")
	var left []string
	for name := range census(t, member) {
		if !before[name] {
			left = append(left, name)
		}
	}
	assert.Equal(t, []string{model.CRD.Named("", crd.GetName()).String()}, left)
	assert.Equal(t, string(model.ReasonCRD), c.Row("receipt", crd).Reason)
	assert.Empty(t, policies(c))
	awaitEvents(c, model.Active, model.Scheduled, model.Collecting, model.Removed)
}
