package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestAVolumeIsReservedForItsClaimsCopy(t *testing.T) {
	const nobody = `namespace: team-a, name: "inventoryd.dev:unclaimed"`
	same := v1alpha1.Sync{Naming: v1alpha1.NamingSame, Resources: []string{"persistentvolumeclaims"}}
	for name, tc := range map[string]struct {
		sync       v1alpha1.Sync
		spec, want string
	}{
		"a translated claim":               {v1alpha1.Sync{}, "claimRef: {namespace: apps, name: data, uid: u}", "namespace: team-a, name: " + translated(dev, "apps", "data")},
		"no claim":                         {v1alpha1.Sync{}, "", nobody},
		"a claim under its own name":       {same, "claimRef: {namespace: apps, name: data, uid: u}", "namespace: apps, name: data"},
		"a claim that is passed over":      {same, "claimRef: {namespace: kube-system, name: data}", nobody},
		"a claim that is refused":          {same, "claimRef: {namespace: inventoryd-system, name: data}", nobody},
		"a claim whose kind is not synced": {v1alpha1.Sync{Naming: v1alpha1.NamingSame}, "claimRef: {namespace: apps, name: data}", nobody},
	} {
		l := resolvedLayout(dev, &tc.sync, "inventoryd-system")
		got := l.translate(model.PersistentVolume, parse(t, "spec: {%s}", tc.spec))
		assert.Equal(t, parse(t, "claimRef: {%s}", tc.want).Object, got.Object["spec"], name)
	}
}
