package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestASavedSecretIsOnlyForThoseWhoCouldHaveReadIt(t *testing.T) {
	w, address := world.New(t), freeAddress(t)
	w.Daemon.Restart("--listen", address)
	c, namespace := w.Cluster(""), w.NewNamespace()
	c.Install(world.ConfigMap(namespace, "a"), world.ConfigMap(namespace, "b"), world.Make("v1", "Secret", namespace, "c").With("stringData: {a: b}"))
	c.Remove()

	const saved = "apiGroups: [inventoryd.dev], resources: [trackedclusters/saved], verbs: [get]"
	reader, restorer, keeper := newTenant(w, address, namespace), newTenant(w, address, namespace), newTenant(w, address, namespace)
	keeper.grant(namespace, "apiGroups: [''], resources: [secrets], verbs: [get]")
	restorer.grant(world.Home, saved)
	keeper.grant(world.Home, saved)
	for _, u := range []*tenant{reader, restorer, keeper} {
		u.grant(world.Home, onClusters("'*'"))
		world.Until(t, "the right to read", func() bool { _, err := u.Cluster(t.Context(), keyOf(c)); return err == nil })
	}
	_, err := reader.Saved(t.Context(), keyOf(c), client.Filter{})
	assert.Equal(t, http.StatusForbidden, client.Status(err))
	for u, given := range map[*tenant]bool{restorer: false, keeper: true} {
		list, err := u.Saved(t.Context(), keyOf(c), client.Filter{Kind: "secrets"})
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
		assert.Equal(t, [2]bool{given, !given}, [2]bool{list.Items[0].Manifest != nil, list.Items[0].Withheld != ""})
	}
	assert.ElementsMatch(t, []string{"a", "b", "c"}, names(w, c.Path+"/saved?limit=1"))
}
