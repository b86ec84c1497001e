package discover

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/sync/preset"
)

// never shows that a watch, not a recheck, found a cluster.
const often, never = 50 * time.Millisecond, time.Hour

func TestTracksClustersAsTheyAppear(t *testing.T) {
	home, a, b := newNamespace(t), newNamespace(t), newNamespace(t)
	vcluster(t, a, "dev")
	service(t, a, "dev-headless", "app: vcluster, release: dev")
	service(t, a, "fake", "app: vcluster, release: fake, vcluster.loft.sh/managed-by: dev")
	service(t, a, "fake2", "app: vcluster, release: fake2, k3k.io/clusterName: dev")
	d := start(t, Options{Namespace: home, Presets: []string{"vcluster", "helm", "vcluster"}, Shard: "east"}, never)
	first := "dev." + a + ".vcluster"
	d.await(t, first)

	vcluster(t, b, "dev")
	for _, record := range [][2]string{{"web", "v1"}, {"web", "v2"}} {
		create(t, secrets, "{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: sh.helm.release.v1.%[2]s.%[3]s, labels: {owner: helm, name: %[2]s, status: deployed}}}",
			b, record[0], record[1])
	}
	d.await(t, first, "dev."+b+".vcluster", "web."+b+".helm")

	tc := d.get(t, first)
	assert.Equal(t, map[string]any{"preset": map[string]any{"name": "vcluster", "cluster": "dev", "namespace": a}}, tc.Object["spec"])
	assert.Equal(t, map[string]string{v1alpha1.ShardLabel: "east"}, tc.GetLabels())
	assert.Empty(t, tc.GetOwnerReferences())
	assert.EqualValues(t, 3, d.writes.Load())
}

func TestOnlyEverCreates(t *testing.T) {
	home, a := newNamespace(t), newNamespace(t)
	vcluster(t, a, "edited")
	vcluster(t, a, "gone")
	edited, gone := "edited."+a+".vcluster", "gone."+a+".vcluster"
	o := Options{Namespace: home, Presets: []string{"vcluster"}}
	d := start(t, o, often)
	d.await(t, edited, gone)

	want, err := admin.Resource(trackedClusters).Namespace(home).Patch(t.Context(), edited, types.MergePatchType,
		[]byte(`{"spec":{"removal":{"gracePeriod":"1h"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.NoError(t, admin.Resource(services).Namespace(a).Delete(t.Context(), "gone", metav1.DeleteOptions{}))
	d.awaitPasses(t)
	assert.EqualValues(t, 2, d.writes.Load())

	d.stop()
	d = start(t, o, often)
	d.awaitPasses(t)
	assert.Zero(t, d.writes.Load(), "a restart writes nothing")
	assert.Equal(t, want, d.get(t, edited))

	require.NoError(t, admin.Resource(trackedClusters).Namespace(home).Delete(t.Context(), edited, metav1.DeleteOptions{}))
	d.await(t, edited, gone)
}

func TestOnlyARightfulTrackedClusterCovers(t *testing.T) {
	home, a, stranger := newNamespace(t), newNamespace(t), newNamespace(t)
	trackedCluster(t, home, "mine", "{preset: {name: vcluster, cluster: one, namespace: "+a+"}}")
	trackedCluster(t, a, "two", "{preset: {name: vcluster}, serviceAccountName: cleaner}")
	trackedCluster(t, stranger, "three", "{preset: {name: vcluster, namespace: "+a+"}, serviceAccountName: cleaner}")
	squatter := "four." + a + ".vcluster"
	trackedCluster(t, home, squatter, "{preset: {name: helm, cluster: four, namespace: "+a+"}}")
	for _, name := range []string{"one", "two", "three", "four"} {
		vcluster(t, a, name)
	}
	d := start(t, Options{Namespace: home, Presets: []string{"vcluster"}}, often)
	want := []string{"mine", squatter, "three." + a + ".vcluster", freeName(of("vcluster", a, "four"), map[string]bool{squatter: true})}
	d.await(t, want...)
	d.awaitPasses(t)
	assert.EqualValues(t, 2, d.writes.Load())
}

// install serves a preset's anchor kind in one version, for the length of the test.
func install(t *testing.T, name, version string) schema.GroupVersionResource {
	p, err := preset.Get(name)
	require.NoError(t, err)
	scope := map[bool]string{true: "Namespaced", false: "Cluster"}[p.Anchor.Namespaced]
	create(t, crds, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: clusters.%[1]s},
spec: {group: %[1]s, scope: %[2]s, names: {kind: Cluster, plural: clusters},
versions: [{name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		p.Anchor.Group, scope, version)
	return schema.GroupVersionResource{Group: p.Anchor.Group, Version: version, Resource: p.Anchor.Resource}
}

func cluster(t *testing.T, resource schema.GroupVersionResource, metadata, spec string) {
	t.Helper()
	create(t, resource, "{apiVersion: %s, kind: Cluster, metadata: {%s}, spec: {%s}}", resource.GroupVersion(), metadata, spec)
}

func TestWaitsForAKindAndFollowsItsVersions(t *testing.T) {
	home, a := newNamespace(t), newNamespace(t)
	vcluster(t, a, "dev")
	d := start(t, Options{Namespace: home, Presets: []string{"vcluster", "rancher", "cluster-api"}}, never)
	want := []string{"dev." + a + ".vcluster"}
	d.await(t, want...)

	rancher := install(t, "rancher", "v3")
	cluster(t, rancher, "name: local", "")
	cluster(t, rancher, "name: c-inner", "internal: true")
	cluster(t, rancher, "name: c-abc12", "")
	want = append(want, "c-abc12.rancher")
	d.await(t, want...)

	for _, version := range []string{"v1beta1", "v1beta2"} {
		t.Run(version, func(t *testing.T) {
			cluster(t, install(t, "cluster-api", version), "namespace: "+a+", name: "+version, "")
			want = append(want, version+"."+a+".cluster-api")
			d.await(t, want...)
		})
	}
}

func TestNeedsNoRightsOutsideItsNamespaces(t *testing.T) {
	home, a, b := newNamespace(t), newNamespace(t), newNamespace(t)
	grant := func(namespace, rules string) {
		rbac := schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
		create(t, rbac.WithResource("roles"), "{apiVersion: %s, kind: Role, metadata: {namespace: %s, name: r}, rules: [%s]}", rbac, namespace, rules)
		create(t, rbac.WithResource("rolebindings"),
			"{apiVersion: %s, kind: RoleBinding, metadata: {namespace: %s, name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: limited}]}", rbac, namespace)
	}
	cfg, err := plane.CertificateUser("limited")
	require.NoError(t, err)
	vcluster(t, a, "dev")
	vcluster(t, b, "dev")
	d := start(t, Options{Config: cfg, Namespace: home, Namespaces: []string{a, "deleted"}, Presets: []string{"vcluster"}}, time.Second)

	// The rights come late, as they may during an install.
	grant(a, "{apiGroups: ['', inventoryd.dev], resources: [services, trackedclusters], verbs: [list, watch]}")
	grant(home, "{apiGroups: [inventoryd.dev], resources: [trackedclusters], verbs: [list, create]}")
	d.await(t, "dev."+a+".vcluster")
}

func TestRefusesBadOptions(t *testing.T) {
	for want, o := range map[string]Options{
		"unknown preset":         {Namespace: "a", Presets: []string{"nope"}},
		"is cluster-scoped":      {Namespace: "a", Presets: []string{"karmada"}, Namespaces: []string{"b"}},
		"not a namespace's name": {Presets: []string{"helm"}},
		"shard":                  {Namespace: "a", Presets: []string{"helm"}, Shard: "a b"},
	} {
		o.Config = plane.Config
		assert.ErrorContains(t, Run(t.Context(), o), want)
	}
}

// An operator may paste what a preset expands to into a TrackedCluster.
func TestTheSchemaAcceptsEveryPresetsExpansion(t *testing.T) {
	home := newNamespace(t)
	var names []string
	for _, p := range preset.All() {
		spec, err := p.Spec(preset.Cluster{Namespace: "team-a", Name: strings.Repeat("c", 53)})
		require.NoError(t, err)
		body, err := json.Marshal(spec)
		require.NoError(t, err)
		trackedCluster(t, home, p.Name, string(body))
		names = append(names, p.Name)
	}
	(&daemon{home: home}).await(t, names...)
}
