package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestGreenhouse(t *testing.T) {
	ruleCases{
		"the organization's namespace": {object(model.Namespace, "", "team-a"), "greenhouse", mayBeAdopted},
		"one that was there before":    {object(model.Namespace, "", "team-a"), "kubectl-create", otherMaker},
		"its binding":                  {object(model.ClusterRoleBinding, "", "greenhouse"), "greenhousectl", mayBeAdopted},
		"its account":                  {object(model.ServiceAccount, "team-a", "greenhouse"), "greenhouse", mayBeAdopted},
		"another organization's":       {object(model.ServiceAccount, "team-b", "greenhouse"), "greenhouse", unmatched},
		"a team's binding":             {object(model.RoleBinding, "shop", "greenhouse:admins"), "greenhouse", mayBeAdopted},
		"a similar name":               {object(model.ClusterRole, "", "greenhouse-gases"), "greenhouse", unmatched},
	}.run(t, "greenhouse")

	spec := resolved(t, "greenhouse", v1alpha1.Spec{})
	assert.Equal(t, &v1alpha1.SecretRef{Namespace: "team-a", Name: "dev", Key: "kubeconfig", FallbackKey: "greenhousekubeconfig"},
		spec.Target.KubeconfigSecretRef)
	assert.Equal(t, []string{"system:serviceaccount:team-a:greenhouse"}, spec.Removal.Guard)
}
