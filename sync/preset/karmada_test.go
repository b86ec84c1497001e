package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

func TestKarmada(t *testing.T) {
	const push = "karmada-controller-manager"
	propagated := func(cluster string, labels ...string) Object {
		return object(deploymentKind, "kube-system", "coredns", labels...).annotated(karmadaWorkNamespace, "karmada-es-"+cluster)
	}
	ruleCases{
		"the markers do not prove creation": {propagated("dev", karmadaManaged, "true"), push, mayBeAdopted},
		"a Pull member's object":            {propagated("dev", karmadaManaged, "true"), "karmada-agent", mayBeAdopted},
		"another member's object":           {propagated("dev2", karmadaManaged, "true"), push, unmatched},
		"an inherited annotation":           {propagated("dev"), push, unmatched},
		"its account":                       {object(model.ServiceAccount, "karmada-cluster", "karmada-dev"), "karmadactl", mayBeAdopted},
		"its binding":                       {object(model.ClusterRoleBinding, "", "karmada-controller-manager:karmada-dev"), "kubectl-karmada", mayBeAdopted},
		"another member's account":          {object(model.ServiceAccount, "karmada-cluster", "karmada-dev2", "karmada.io/system", "true"), "karmadactl", unmatched},
	}.run(t, "karmada")

	guard := resolved(t, "karmada", v1alpha1.Spec{}).Removal.Guard
	assert.True(t, match.Name(guard, "system:serviceaccount:karmada-cluster:karmada-dev"))
	assert.False(t, match.Name(guard, "system:serviceaccount:karmada-cluster:karmada-dev2"))

	assert.True(t, alive(t, karmada, propagated("dev", karmadaManaged, "true"), object(karmada.Anchor.GroupKind, "", "dev")))
	assert.False(t, alive(t, karmada, propagated("dev", karmadaManaged, "true"), object(karmada.Anchor.GroupKind, "", "dev2")))
	assert.False(t, attributions(karmada, propagated("dev")))
}
