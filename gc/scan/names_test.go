package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

func TestAShortNameHasToFitOneCluster(t *testing.T) {
	a, b := model.SystemName{Preset: "vcluster", Namespace: "team-a", Name: "dev"}, model.SystemName{Preset: "vcluster", Namespace: "team-b", Name: "dev"}
	web := model.SystemName{Preset: "helm", Namespace: "shop", Name: "web"}
	among := []model.SystemName{a, b, web}
	chosen, unknown, err := new(scanner).choose([]string{"web", "inventoryd-system/dev.team-a.vcluster", "typo"}, among)
	require.NoError(t, err)
	assert.Equal(t, map[model.SystemName]bool{a: true, web: true}, chosen)
	assert.Equal(t, []string{"typo"}, unknown)

	_, _, err = new(scanner).choose([]string{"dev"}, among)
	require.ErrorContains(t, err, "vcluster/team-a/dev or vcluster/team-b/dev")

	chosen, _, err = (&scanner{Options: Options{Namespace: "team-b"}}).choose([]string{"dev"}, among)
	require.NoError(t, err)
	assert.Equal(t, map[model.SystemName]bool{b: true}, chosen)
}
