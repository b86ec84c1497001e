package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestClusterAPI(t *testing.T) {
	secret := func(namespace string) Object {
		return object(model.Secret, namespace, "dev-ca", clusterAPIMarker, "dev")
	}
	ruleCases{
		"its certificate":        {secret("team-a"), "manager", mayBeAdopted},
		"one that a person made": {secret("team-a"), "kubectl-create", otherMaker},
		"a namesake's":           {secret("team-b"), "manager", unmatched},
	}.run(t, "cluster-api")

	leave := resolved(t, "cluster-api", v1alpha1.Spec{}).Removal.Leave
	leaves := func(resource, group string) bool {
		return model.AnyFits(model.ParseKindNames(leave), &model.Kind{GroupKind: model.GroupKind{Group: group, Kind: "Any"}, Resource: resource})
	}
	assert.True(t, leaves("machines", "cluster.x-k8s.io"))
	assert.True(t, leaves("awsmachines", "infrastructure.cluster.x-k8s.io"))
	assert.True(t, leaves("virtualmachines", "kubevirt.io"))
	assert.False(t, leaves("secrets", ""))

	assert.True(t, alive(t, clusterAPI, secret("team-a"), object(clusterAPI.Anchor.GroupKind, "team-a", "dev")))
	assert.False(t, alive(t, clusterAPI, secret("team-a"), object(clusterAPI.Anchor.GroupKind, "team-b", "dev")))
	assert.False(t, attributions(clusterAPI, secret("")))
	attribution, _ := clusterAPI.Attribution(secret("team-a"))
	census := clusterAPI.Census()
	census.Add(object(clusterAPI.Anchor.GroupKind, "team-b", "prod"))
	assert.Empty(t, census.Doubt(attribution, 0))
	census.Add(object(clusterAPI.Anchor.GroupKind, "team-b", "dev"))
	assert.Contains(t, census.Doubt(attribution, 0), "another namespace")
	assert.Equal(t, leave, clusterAPI.SpecFor(attribution).Removal.Leave, "a scan leaves the machines too")
}
