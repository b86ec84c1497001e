package preset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
)

func TestTurtles(t *testing.T) {
	registered := func(labels ...string) Object { return object(rancher.Anchor.GroupKind, "", "c-abc12", labels...) }
	mine := registered(turtlesOwner, "dev", turtlesOwnerNamespace, "team-a")
	ruleCases{
		"its Rancher cluster": {mine, "manager", mayBeAdopted},
		"a namesake's":        {registered(turtlesOwner, "dev", turtlesOwnerNamespace, "team-b"), "manager", unmatched},
		"one label alone":     {registered(turtlesOwner, "dev"), "manager", unmatched},
	}.run(t, "turtles")

	assert.Contains(t, resolved(t, "turtles", v1alpha1.Spec{}).Removal.Leave, "*.cluster.x-k8s.io")
	assert.True(t, alive(t, turtles, mine, object(turtles.Anchor.GroupKind, "team-a", "dev")))
	assert.False(t, alive(t, turtles, mine, object(turtles.Anchor.GroupKind, "team-b", "dev")))
	assert.False(t, attributions(turtles, registered(turtlesOwner, "dev")))
}
