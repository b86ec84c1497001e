package systems

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/sync/preset"
)

func TestPresetsListsThemAll(t *testing.T) {
	t.Parallel()
	var list struct{ Items []struct{ Name string } }
	require.NoError(t, json.Unmarshal([]byte(world.Run(t, "", "presets", "-o", "json").Stdout), &list))
	require.Len(t, list.Items, 8)
	table := world.Run(t, "", "presets").Stdout
	for _, item := range list.Items {
		assert.Contains(t, table, "\n"+item.Name+" ")
	}
}

func TestWhatAPresetExpandsToCanBeApplied(t *testing.T) {
	w := parallel(t)
	for _, p := range preset.All() {
		name := world.Name()
		out := world.Run(t, "", "presets", p.Name, "team-a/"+name)
		require.Zero(t, out.Code, out.Stderr)
		tc := world.Make("", "", "", "")
		require.NoError(t, yaml.Unmarshal([]byte(out.Stdout), &tc.Object))
		assert.NotEmpty(t, tc.Field("spec", "match"), p.Name)
		made := w.Create(tc)
		assert.Equal(t, tc.Field("spec", "match"), made.Field("spec", "match"), p.Name)
		w.Delete(made)
	}
	assert.Contains(t, world.Run(t, "", "presets", "show", "vcluster", "--cluster", "dev", "-n", "team-b").Stdout, "team-b-x-dev")
}
