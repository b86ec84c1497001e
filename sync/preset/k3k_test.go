package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestK3k(t *testing.T) {
	class := func(owner metav1.OwnerReference) Object {
		return object(model.PriorityClass, "", "high-dev-686967682b646576", k3kMarker, "dev").ownedBy(owner)
	}
	mine := metav1.OwnerReference{APIVersion: "k3k.io/v1beta1", Kind: "Cluster", Name: "dev", UID: anchorUID}
	namesake := mine
	namesake.UID = "other"
	secret := object(model.Secret, "team-a", "s", k3kMarker, "dev")

	ruleCases{
		"a namespaced copy":               {secret, "k3k-kubelet", neverAdopted},
		"a namesake's copy":               {object(model.Secret, "team-b", "s", k3kMarker, "dev"), "k3k-kubelet", unmatched},
		"a cluster-scoped copy":           {class(mine), "k3k-kubelet", neverAdopted},
		"a namesake's cluster-scoped one": {class(namesake), "k3k-kubelet", unmatched},
	}.run(t, "k3k")

	elsewhere := object(k3k.Anchor.GroupKind, "team-b", "dev")
	assert.False(t, alive(t, k3k, secret, elsewhere))
	assert.True(t, alive(t, k3k, class(mine), elsewhere), "namesakes use the same class")
	assert.False(t, alive(t, k3k, class(mine)))

	attribution, _ := k3k.Attribution(class(mine))
	assert.Equal(t, anchorUID, attribution.OwnerUID)
	spec := k3k.SpecFor(attribution)
	assert.Equal(t, neverAdopted, judge(spec, class(mine), "k3k-kubelet"))
	assert.Equal(t, unmatched, judge(spec, class(namesake), "k3k-kubelet"))

	source := resolved(t, "k3k", v1alpha1.Spec{Sync: &v1alpha1.Sync{}}).Sync.Source
	assert.Equal(t, &v1alpha1.SecretRef{Namespace: "team-a", Name: "k3k-dev-kubeconfig", Key: "kubeconfig.yaml"}, source.KubeconfigSecretRef)
}
