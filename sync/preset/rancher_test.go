package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

func TestRancher(t *testing.T) {
	const apply = "kubectl-client-side-apply"
	ruleCases{
		"its namespace":               {object(model.Namespace, "", "cattle-system"), apply, mayBeAdopted},
		"its agent":                   {object(deploymentKind, "cattle-system", "cattle-cluster-agent"), apply, mayBeAdopted},
		"a rotated token":             {object(model.Secret, "cattle-system", "cattle-credentials-0123456789"), "rancher", mayBeAdopted},
		"its webhook":                 {object(model.ValidatingWebhooks, "", "rancher.cattle.io"), "webhook", mayBeAdopted},
		"a namespace that Helm made":  {object(model.Namespace, "", "cattle-system"), "helm", otherMaker},
		"other software beside it":    {object(deploymentKind, "cattle-system", "billing"), apply, unmatched},
		"a Rancher server":            {object(deploymentKind, "cattle-system", "rancher"), "helm", unmatched},
		"the same name elsewhere":     {object(model.ServiceAccount, "farm", "cattle"), apply, unmatched},
		"the same name, another kind": {object(model.ConfigMap, "cattle-system", "cattle"), apply, unmatched},
		"the creator label alone":     {object(model.ClusterRole, "", "view-all", "cattle.io/creator", "norman"), "rancher", unmatched},
	}.run(t, "rancher")

	spec := resolved(t, "rancher", v1alpha1.Spec{})
	assert.Empty(t, spec.Anchors[0].Namespace)
	assert.Equal(t, "dev-direct-kubeconfig", spec.Target.KubeconfigSecretRef.Name)
	assert.Equal(t, []v1alpha1.ObjectName{{Kind: "Service", Namespace: "cattle-system", Name: "rancher"}}, spec.Removal.Unless)
	assert.True(t, match.Name(spec.Removal.Guard, "system:serviceaccount:default:cattle-cleanup-x7k2p"))
	assert.False(t, rancher.Scannable())

	cluster := object(rancher.Anchor.GroupKind, "", "c-abc12")
	assert.True(t, identifies(rancher, cluster))
	cluster.Spec = map[string]any{"internal": true}
	assert.False(t, identifies(rancher, cluster))
	assert.False(t, identifies(rancher, object(rancher.Anchor.GroupKind, "", "local")))
}
