package preset

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func installed(namespace string, labels ...string) Object {
	return object(model.ConfigMap, "shop", "settings", labels...).annotated(helmRelease, "dev").annotated(helmReleaseNamespace, namespace)
}

func record(kind model.GroupKind, namespace, status string) Object {
	return object(kind, namespace, "sh.helm.release.v1.dev.v3", "owner", "helm", "name", "dev", "status", status)
}

func TestHelmRules(t *testing.T) {
	ruleCases{
		"in any namespace":     {installed("team-a"), "helm", mayBeAdopted},
		"a namesake's":         {installed("team-b"), "helm", unmatched},
		"a copy of a tenant's": {installed("team-a"), "vcluster", otherMaker},
	}.run(t, "helm")
}

func TestHelmReleaseLivesUntilItIsUninstalled(t *testing.T) {
	anchors := resolved(t, "helm", v1alpha1.Spec{}).Anchors
	for status, want := range map[string]bool{
		"deployed": true, "failed": true, "uninstalling": true,
		"pending-install": true, "pending-upgrade": true, "pending-rollback": true,
		"superseded": false, "uninstalled": false,
	} {
		t.Run(status, func(t *testing.T) {
			secret := record(model.Secret, "team-a", status)
			assert.Equal(t, want, slices.ContainsFunc(anchors, func(a v1alpha1.Anchor) bool {
				return a.Kind == secret.Kind && labels.SelectorFromSet(a.Labels).Matches(labels.Set(secret.Labels))
			}))
			assert.Equal(t, want, identifies(helm, secret))
			assert.Equal(t, want, alive(t, helm, installed("team-a"), secret))
		})
	}
}

func TestHelmCensus(t *testing.T) {
	elsewhere := record(model.Secret, "flux-system", "deployed")
	assert.False(t, alive(t, helm, installed("team-a"), elsewhere))
	assert.True(t, alive(t, helm, installed("team-a", "helm.toolkit.fluxcd.io/name", "dev"), elsewhere))
	assert.True(t, alive(t, helm, installed("team-a"), record(model.ConfigMap, "team-a", "deployed")))
	assert.False(t, attributions(helm, installed("team-a", karmadaManaged, "true")))
}

func TestHelmIsNotFooledByLabelsAlone(t *testing.T) {
	secret := record(model.Secret, "team-a", "deployed")
	secret.Name = "notes"
	assert.False(t, identifies(helm, secret))
}

func TestHelmReleaseIsInDoubtUnlessItsEndIsOnRecord(t *testing.T) {
	attribution, _ := helm.Attribution(installed("team-a"))
	census := helm.Census()
	copied := record(model.Secret, "team-a", "uninstalled")
	copied.Labels[vclusterMarker] = "tenant"
	for _, o := range []Object{copied, record(model.Secret, "team-b", "uninstalled"), record(model.Secret, "team-a", "superseded")} {
		census.Add(o)
		assert.NotEmpty(t, census.Doubt(attribution, 0))
	}
	end := record(model.Secret, "team-a", "uninstalled")
	end.Writers = []metav1.ManagedFieldsEntry{{Time: new(metav1.Unix(100, 0))}}
	census.Add(end)
	assert.Empty(t, census.Doubt(attribution, 100))
	assert.NotEmpty(t, census.Doubt(attribution, 101), "it was installed again, with another driver")
}
