package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatKeepsNoNamespace(t *testing.T) {
	for _, tc := range []struct {
		kind          model.GroupKind
		name, manager string
		want          bool
	}{
		{model.ServiceAccount, "default", "", true},
		{model.ConfigMap, "kube-root-ca.crt", "k3s", true},
		{model.ConfigMap, "istio-ca-root-cert", "pilot-discovery", true},
		{model.ConfigMap, "istio-ca-root-cert", "kubectl-create", false},
		{model.Secret, "istio-ca-root-cert", "pilot-discovery", false},
		{model.ConfigMap, "openshift-service-ca.crt", "service-ca-operator", true},
		{model.Secret, "builder-dockercfg-x7k2p", "openshift-controller-manager", true},
		{model.Secret, "builder-dockercfg-x7k2p", "kubectl-create", false},
		{model.RoleBinding, "system:image-pullers", "openshift-controller-manager", true},
		{model.ConfigMap, "settings", "pilot-discovery", false},
	} {
		m := &model.Meta{Kind: &model.Kind{GroupKind: tc.kind}, Namespace: "ns", Name: tc.name}
		if tc.manager != "" {
			m.Writers = []model.Writer{{Manager: tc.manager, Owns: model.OwnsBody}}
		}
		assert.Equal(t, tc.want, IsFixture(m), "%+v", tc)
	}
}

func TestWhatADeployersFinalizerWouldDo(t *testing.T) {
	const idle, prunes, remote = "idle", "prunes", "remote"
	for _, tc := range []struct{ deployer, spec, want string }{
		{"Flux Kustomization", "{prune: true}", prunes},
		{"Flux Kustomization", "{prune: false}", idle},
		{"Flux Kustomization", "{prune: false, deletionPolicy: Delete}", prunes},
		{"Flux Kustomization", "{prune: true, deletionPolicy: Orphan}", idle},
		{"Flux Kustomization", "{prune: true, suspend: true}", idle},
		{"Flux Kustomization", "{prune: true, kubeConfig: {secretRef: {name: member}}}", remote},
		{"Flux HelmRelease", "{}", prunes},
		{"Argo CD Application", "{destination: {server: 'https://kubernetes.default.svc/'}}", prunes},
		{"Argo CD Application", "{destination: {name: in-cluster}}", prunes},
		{"Argo CD Application", "{destination: {name: member}}", remote},
		{"kapp app", "{noopDelete: true}", idle},
		{"kapp app", "{cluster: {kubeconfigSecretRef: {name: member}}}", remote},
	} {
		var spec Fields
		require.NoError(t, yaml.Unmarshal([]byte(tc.spec), &spec))
		object, got := DeployerNamed(tc.deployer).Object, prunes
		if object.Idle != nil && object.Idle(spec) {
			got = idle
		} else if object.Remote(spec) {
			got = remote
		}
		assert.Equal(t, tc.want, got, "%+v", tc)
	}
}

func TestEveryDeployerIsComplete(t *testing.T) {
	for _, d := range Deployers {
		assert.NotEmpty(t, d.Marks, d.Name)
		if d.Object.Kind.Kind != "" {
			assert.Equal(t, d.Name, DeployerOf(d.Object.Kind).Name)
			assert.True(t, d.Object.Finalizer != "" && d.Object.Remote != nil && len(d.Managers) > 0, d.Name)
		}
	}
}
