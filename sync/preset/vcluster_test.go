package preset

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestVclusterRules(t *testing.T) {
	ruleCases{
		"a namespaced copy":               {object(model.Secret, "team-a", "s-x-shop-x-dev", vclusterMarker, "dev"), "vcluster", neverAdopted},
		"a namesake's copy":               {object(model.Secret, "team-b", "s-x-shop-x-dev", vclusterMarker, "dev"), "vcluster", unmatched},
		"a cluster-scoped copy":           {object(model.PriorityClass, "", "vcluster-high-x-team-a-x-dev", vclusterMarker, "team-a-x-dev"), "vcluster", neverAdopted},
		"a namesake's cluster-scoped one": {object(model.PriorityClass, "", "vcluster-high-x-team-b-x-dev", vclusterMarker, "team-b-x-dev"), "vcluster", unmatched},
		"a copy of a team-a-x-dev":        {object(model.Secret, "team-a", "s", vclusterMarker, "team-a-x-dev"), "vcluster", unmatched},
		"an imported namespace":           {object(model.Namespace, "", "vcluster-apps", vclusterMarker, "team-a-x-dev"), "vcluster", mayBeAdopted},
		"the host's own volume":           {object(model.PersistentVolume, "", "pvc-1", vclusterMarker, "team-a-x-dev"), "vcluster", mayBeAdopted},
	}.run(t, "vcluster")
}

func TestVclusterCoversItsChartAndNoMore(t *testing.T) {
	ofRelease := func(namespace string, o Object) Object {
		return o.annotated(helmRelease, "dev").annotated(helmReleaseNamespace, namespace)
	}
	role := func() Object {
		return object(model.ClusterRole, "", "vc-dev-v-team-a", "app", "vcluster", "release", "dev")
	}
	madeByTheCLI := func(name string) Object {
		return object(model.Namespace, "", name).annotated("vcluster.loft.sh/created", "true")
	}
	ruleCases{
		"its ClusterRole":             {ofRelease("team-a", role()), "helm", mayBeAdopted},
		"a namesake's":                {ofRelease("team-b", role()), "helm", unmatched},
		"another chart's in the same": {ofRelease("team-a", object(model.Secret, "team-a", "db", "app", "db", "release", "dev")), "helm", unmatched},
		"its record":                  {object(model.Secret, "team-a", "sh.helm.release.v1.dev.v3", "owner", "helm", "name", "dev"), "Helm", mayBeAdopted},
		"a namespace of the CLI's":    {madeByTheCLI("team-a"), "vcluster", mayBeAdopted},
		"another one":                 {madeByTheCLI("team-b"), "vcluster", unmatched},
		"a namespace of Helm's":       {object(model.Namespace, "", "team-a"), "helm", unmatched},
	}.run(t, "vcluster")

	left := ofRelease("team-a", role())
	assert.False(t, alive(t, vcluster, left))
	assert.True(t, alive(t, vcluster, left, object(model.Service, "team-a", "dev")))
	attribution, _ := vcluster.Attribution(left)
	assert.Equal(t, mayBeAdopted, judge(vcluster.SpecFor(attribution), left, "helm"))
}

func TestVclusterCutsLongMarkers(t *testing.T) {
	// vcluster cuts names the same way, and made this one for a PriorityClass.
	assert.Equal(t, "vcluster-system-cluster-critical-x-platform-engineer-cea3ed07a9",
		vclusterScopedMarker(Cluster{"vcluster-system-cluster-critical-x-platform-engineering", "integration"}))
}

// The file holds metadata from the host of a real vcluster 0.36.1, dev in team-a.
func TestVclusterOnARealHost(t *testing.T) {
	data, err := os.ReadFile("testdata/vcluster-host.json")
	require.NoError(t, err)
	var items []metav1.PartialObjectMetadata
	require.NoError(t, json.Unmarshal(data, &items))
	var host []Object
	for _, item := range items {
		host = append(host, ObjectOf(model.GroupKind(item.GroupVersionKind().GroupKind()), &item))
	}

	spec := resolved(t, "vcluster", v1alpha1.Spec{})
	var anchors, releases []Cluster
	copies := 0
	for i, o := range host {
		if c, ok := vcluster.Identify(o); ok {
			anchors = append(anchors, c)
		}
		if c, ok := helm.Identify(o); ok {
			releases = append(releases, c)
		}
		if o.Labels[vclusterMarker] == "" {
			want := unmatched
			if o.Annotations[helmRelease] == "dev" || isHelmRecord(o) {
				want = mayBeAdopted
			}
			assert.Equal(t, want, judge(spec, o, "helm"), o.Name)
			continue
		}
		assert.True(t, alive(t, vcluster, o, host...), o.Name)
		assert.False(t, alive(t, vcluster, o), o.Name)
		assert.False(t, attributions(helm, o), "the tenant's Helm markers on %s", o.Name)
		if slices.ContainsFunc(items[i].ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "vcluster" }) {
			copies++
			attribution, _ := vcluster.Attribution(o)
			assert.Equal(t, "team-a/dev", attribution.String())
			assert.Equal(t, neverAdopted, judge(spec, o, "vcluster"), o.Name)
			assert.Equal(t, neverAdopted, judge(vcluster.SpecFor(attribution), o, "vcluster"), o.Name)
		}
	}
	assert.Equal(t, 18, copies)
	assert.Equal(t, []Cluster{{"team-a", "dev"}}, anchors)
	assert.Equal(t, []Cluster{{"team-a", "dev"}}, releases)
}

func TestVclusterIsNotFooledByACopy(t *testing.T) {
	for _, marker := range []string{vclusterMarker, k3kMarker, v1alpha1.CopyLabel} {
		assert.False(t, identifies(vcluster, object(model.Service, "team-a", "x", "app", "vcluster", "release", "x", marker, "dev")), marker)
	}
}

func TestVclusterCensus(t *testing.T) {
	class := func(marker string) Object {
		return object(model.PriorityClass, "", "vcluster-high", vclusterMarker, marker)
	}
	service := func(namespace, name string) Object { return object(model.Service, namespace, name, "app", "vcluster") }
	stray := object(model.Pod, "workloads", "web", vclusterMarker, "dev")
	owned := stray.ownedBy(metav1.OwnerReference{Kind: "Service", Name: "dev"})
	long := Cluster{strings.Repeat("n", 50), strings.Repeat("c", 30)}

	for name, tc := range map[string]struct {
		copy Object
		seen []Object
		want bool
	}{
		"a namesake does not hide a leak":          {class("team-a-x-dev"), []Object{service("team-b", "dev")}, false},
		"a syncer without its Service still lives": {class("team-a-x-dev"), []Object{object(model.StatefulSet, "team-a", "dev")}, true},
		"a syncer that is shutting down":           {class("team-a-x-dev"), []Object{object(model.Pod, "team-a", "dev-0", "app", "vcluster", "release", "dev")}, true},
		"a redeploy that has only begun":           {class("team-a-x-dev"), []Object{record(model.Secret, "team-a", "pending-install")}, true},
		"a release's record alone":                 {class("team-a-x-dev"), []Object{record(model.Secret, "team-a", "deployed")}, false},
		"one reading of an ambiguous marker":       {class("a-x-b-x-c"), []Object{service("a", "b-x-c")}, true},
		"the other reading":                        {class("a-x-b-x-c"), []Object{service("a-x-b", "c")}, true},
		"a cut marker that is in use":              {class(vclusterScopedMarker(long)), []Object{service(long.Namespace, long.Name)}, true},
		"a cut marker that is not":                 {class(vclusterScopedMarker(long)), []Object{service(long.Namespace, long.Name+"2")}, false},
		"an ownerless copy may be a namesake's":    {stray, []Object{service("team-b", "dev")}, true},
		"an owned copy is not":                     {owned, []Object{service("team-b", "dev")}, false},
		"a target namespace in use":                {class("workloads-x-dev"), []Object{stray, service("team-b", "dev")}, true},
		"a target namespace of a paused vcluster":  {class("workloads-x-dev"), []Object{object(model.Service, "workloads", "dns", vclusterMarker, "dev"), service("team-b", "dev")}, true},
		"a target namespace that is not":           {class("workloads-x-dev"), []Object{stray}, false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tc.want, alive(t, vcluster, tc.copy, tc.seen...)) })
	}

	t.Run("a marker that cannot be read back still gets rules", func(t *testing.T) {
		for _, marker := range []string{"a-x-b-x-c", vclusterScopedMarker(long)} {
			attribution, _ := vcluster.Attribution(class(marker))
			assert.Equal(t, marker, attribution.String())
			spec := vcluster.SpecFor(attribution)
			assert.Empty(t, spec.Anchors)
			assert.Equal(t, neverAdopted, judge(spec, class(marker), "vcluster"))
			assert.Equal(t, unmatched, judge(spec, class("team-a-x-dev"), "vcluster"))
		}
	})
	assert.False(t, attributions(vcluster, object(model.Node, "", "worker", vclusterMarker, "dev")))
	assert.ElementsMatch(t, []model.GroupKind{model.Service, model.StatefulSet, deploymentKind, model.Pod}, vcluster.Census().Kinds())
}

func TestVclusterKnowsATenantFromInside(t *testing.T) {
	service := func(manager string) Object {
		o := object(model.Service, "default", "kubernetes")
		o.Writers = []metav1.ManagedFieldsEntry{{Manager: manager}}
		return o
	}
	for name, tc := range map[string]struct {
		seen   Object
		inside bool
	}{
		"a fake node":                    {object(model.Node, "", "n", "vcluster.loft.sh/fake-node", "true"), true},
		"a synced node":                  {object(model.Node, "", "n", vclusterMarker, "dev"), true},
		"a host's node":                  {object(model.Node, "", "n"), false},
		"the Service of the syncer":      {service("vcluster"), true},
		"the Service of a host's server": {service("kube-apiserver"), false},
	} {
		census := vcluster.Census()
		census.Add(tc.seen)
		assert.Equal(t, tc.inside, census.Elsewhere() != "", name)
	}
}
