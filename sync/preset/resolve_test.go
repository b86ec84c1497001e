package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestResolveWithoutPresetCopies(t *testing.T) {
	tc := &v1alpha1.TrackedCluster{Spec: v1alpha1.Spec{Match: []v1alpha1.Rule{{Names: []string{"a"}}}}}
	spec, err := Resolve(tc)
	require.NoError(t, err)
	assert.Equal(t, tc.Spec, spec)
	spec.Match[0].Names[0] = "b"
	assert.Equal(t, "a", tc.Spec.Match[0].Names[0])
}

func TestResolveListsThePresetsForAnUnknownOne(t *testing.T) {
	_, err := Resolve(tracked("vclusters", v1alpha1.Spec{}))
	assert.ErrorContains(t, err, "vcluster, k3k, rancher, karmada, greenhouse, cluster-api, turtles, helm")
}

func TestResolveDefaultsToTheTrackedClustersName(t *testing.T) {
	spec, err := Resolve(&v1alpha1.TrackedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-b", Name: "prod"},
		Spec:       v1alpha1.Spec{Preset: &v1alpha1.Preset{Name: "vcluster"}},
	})
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.Anchor{APIVersion: "v1", Kind: model.Service.Kind, Namespace: "team-b", Name: "prod"}, spec.Anchors[0])
}

func TestResolveRefusesWhatIsNoName(t *testing.T) {
	for _, given := range []v1alpha1.Preset{
		{Name: "karmada", Cluster: "*"},
		{Name: "karmada", Cluster: "member*"},
		{Name: "helm", Cluster: "{{.Namespace}}"},
		{Name: "greenhouse", Cluster: "dev", Namespace: "kube-*"},
	} {
		tc := tracked(given.Name, v1alpha1.Spec{})
		tc.Spec.Preset = &given
		_, err := Resolve(tc)
		assert.ErrorContains(t, err, "is not a", "%+v", given)
	}
}

func TestEveryPreset(t *testing.T) {
	for _, p := range All() {
		t.Run(p.Name, func(t *testing.T) {
			assert.NotEmpty(t, p.Summary)
			for _, target := range []*v1alpha1.Target{nil, {}, {Server: "https://member.example"}, {Namespaces: []string{"a"}}} {
				tc := tracked(p.Name, v1alpha1.Spec{Target: target})
				before := tc.DeepCopy()
				spec, err := Resolve(tc)
				require.NoError(t, err)
				assert.Equal(t, p.Member, spec.Remote(), "only a member has a credential, and it always does")
				assert.Equal(t, before, tc)
			}

			spec := resolved(t, p.Name, v1alpha1.Spec{})
			assert.Nil(t, spec.Sync, "a preset never turns the syncer on")
			assert.Equal(t, p.Anchor.Kind, spec.Anchors[0].Kind)
			assert.Equal(t, len(spec.Policy().Guard) > 0, spec.Policy().GuardHint != "")

			want := spec.DeepCopy()
			for _, rule := range spec.Match {
				rule.Managers[0] = "changed"
			}
			assert.Equal(t, *want, resolved(t, p.Name, v1alpha1.Spec{}), "results share nothing")
		})
	}
}

func TestAnchorsAndMatchReplaceThePresets(t *testing.T) {
	own := v1alpha1.Spec{
		Anchors: []v1alpha1.Anchor{{APIVersion: "v1", Kind: "ConfigMap", Name: "a"}},
		Match:   []v1alpha1.Rule{{Names: []string{"a"}, Managers: []string{"m"}}},
	}
	spec := resolved(t, "vcluster", own)
	assert.Equal(t, own.Anchors, spec.Anchors)
	assert.Equal(t, own.Match, spec.Match)
}

func TestTargetIsMergedByField(t *testing.T) {
	mine := &v1alpha1.SecretRef{Name: "mine"}
	theirs := &v1alpha1.SecretRef{Namespace: "karmada-cluster", Name: "dev", Key: "token"}
	for name, tc := range map[string]struct{ own, want v1alpha1.Target }{
		"a kubeconfig replaces the token and its address": {
			v1alpha1.Target{KubeconfigSecretRef: mine}, v1alpha1.Target{KubeconfigSecretRef: mine},
		},
		"another token keeps the address": {
			v1alpha1.Target{TokenSecretRef: mine}, v1alpha1.Target{TokenSecretRef: mine, ServerFromAnchor: "spec.apiEndpoint"},
		},
		"another address keeps the token": {
			v1alpha1.Target{Server: "https://member.example"}, v1alpha1.Target{TokenSecretRef: theirs, Server: "https://member.example"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, &tc.want, resolved(t, "karmada", v1alpha1.Spec{Target: &tc.own}).Target)
		})
	}
}

func TestRemovalIsMergedByField(t *testing.T) {
	with := func(preset string, own v1alpha1.Removal) *v1alpha1.Removal {
		return resolved(t, preset, v1alpha1.Spec{Removal: &own}).Removal
	}
	got := with("rancher", v1alpha1.Removal{GracePeriod: "1h", Protect: ptr.To(true)})
	assert.EqualValues(t, "1h", got.GracePeriod)
	assert.True(t, *got.Protect)
	assert.NotEmpty(t, got.Guard)
	assert.NotEmpty(t, got.Unless)

	assert.Empty(t, with("rancher", v1alpha1.Removal{Guard: []string{}}).Guard, "an empty list turns the guard off")
	assert.Subset(t, with("cluster-api", v1alpha1.Removal{Leave: []string{"secrets"}}).Leave, []string{"secrets", "*.cluster.x-k8s.io"})
}

func TestSyncSourceIsMergedByField(t *testing.T) {
	source := func(own v1alpha1.Source) v1alpha1.Source {
		return resolved(t, "vcluster", v1alpha1.Spec{Sync: &v1alpha1.Sync{Source: own}}).Sync.Source
	}
	assert.Equal(t,
		v1alpha1.Source{Server: "https://dev.team-a", KubeconfigSecretRef: &v1alpha1.SecretRef{Namespace: "team-a", Name: "vc-dev", Key: "config"}},
		source(v1alpha1.Source{Server: "https://dev.team-a"}))
	own := v1alpha1.Source{KubeconfigSecretRef: &v1alpha1.SecretRef{Name: "mine"}}
	assert.Equal(t, own, source(own))
}

func TestCensusTakesAnUnknownAttributionForAlive(t *testing.T) {
	assert.True(t, vcluster.Census().Alive(Attribution{}))
}
