package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

func TestTheTakerIsTheNearest(t *testing.T) {
	parent, deployer := created(deployment, "ns", "parent"), pruning(created(kustomization, "ns", "deployer"))
	child, pruned := created(replicaSet, "ns", "child").derivedFrom(parent), configMap("pruned")
	second := configMap("a-second-owner").owns(child)
	mention(pruned.Live, deployer.Live)
	verdicts := judge(Input{}, created(model.Namespace, "", "ns"), created(model.CRD, "", widgets), parent, child, second, deployer, pruned,
		created(widget, "ns", "held"), created(widget, "other", "instance"))
	for name, want := range map[string]string{"child": "parent", "pruned": "deployer", "parent": "ns", "held": "ns", "instance": widgets} {
		v := verdicts[name]
		assert.Equal(t, want, v.Taker().Name, name)
	}
	root := verdicts["ns"]
	assert.Nil(t, root.Taker())
}

func TestAKeepForAnotherObjectNamesOneThatStays(t *testing.T) {
	named := 0
	for seed := range uint64(500) {
		verdicts := randomUniverse(rand.New(rand.NewPCG(seed, 2))).plan()
		for _, v := range verdicts {
			if v.KeptFor == nil {
				require.NotContains(t, []model.Reason{model.ReasonInUse, model.ReasonSharedNamespace, model.ReasonTakesAlong}, v.Reason, "seed %d", seed)
				continue
			}
			named++
			require.Equal(t, model.Keep, v.Action, "seed %d", seed)
			require.Contains(t, v.Detail, v.KeptFor.String(), "seed %d", seed)
			require.False(t, slices.ContainsFunc(Deletes(verdicts), func(d Verdict) bool { return d.UID == v.KeptFor.UID }), "seed %d", seed)
		}
	}
	assert.Greater(t, named, 300)
}
