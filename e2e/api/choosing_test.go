package api_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// chosen returns the names in the list that a command line prints.
func chosen(w *world.World, line string) (names []string) {
	w.T.Helper()
	for _, row := range parsed[wire.List[world.Row]](w.T, w.Daemon.Run(append(strings.Fields(line), "-o", "json")...)).Items {
		names = append(names, row.Name)
	}
	return names
}

func TestFiltersOfTheOtherLists(t *testing.T) {
	w := parallel(t)
	c, ns, other := w.Cluster(""), w.NewNamespace(), w.NewNamespace()
	made := c.Install(world.ConfigMap(ns, "a"), world.ConfigMap(other, "b").With(world.KeepMarker), world.Claim(ns, "data"))
	copied(c, world.ConfigMap(other, "copy"))
	copied(c, world.PriorityClass(c.Name, 1))
	check := func(command string, cases map[string][]string) {
		t.Helper()
		for flags, want := range cases {
			assert.ElementsMatch(t, want, chosen(w, command+" "+flags), "%s %s", command, flags)
		}
	}
	verdicts := map[string][]string{
		"--kind cm":                {"a", "b", "copy"},
		"--object-namespace " + ns: {"a", "data"},
		"--name b":                 {"b"},
		"--reason unproven":        {"copy", c.Name},
		"--kind pvc --reason crd":  nil,
	}
	check("plan "+c.Name, verdicts)

	after := get[wire.History](w, "/objects/"+made[0].UID()).Items[0].Seq
	check("events "+c.Name, map[string][]string{
		"--kind pc":                                 {c.Name},
		"--object-namespace " + other:               {"b", "copy"},
		"--name a":                                  {"a"},
		"--uid " + made[1].UID():                    {"b"},
		"--name a --incarnation 1":                  {"a"},
		"--incarnation 2":                           nil,
		fmt.Sprint("--name a --after ", after-1):    {"a"},
		fmt.Sprint("--name a --after ", after):      nil,
		"--uid " + made[1].UID() + " --kind secret": nil,
	})

	c.Remove()
	check("receipt "+c.Name, verdicts)
	check("leaks "+c.Name, map[string][]string{"--kind cm": {"copy"}, "--kind priorityclasses": {c.Name}, "--kind secret": nil})
	assert.Contains(t, chosen(w, "clusters --phase Removed"), c.Name)
	assert.NotContains(t, chosen(w, "clusters --phase Active"), c.Name)
	for _, command := range []string{"leaks", "objects", "events", "plan", "receipt"} {
		fails(t, 2, `is called "cofnigmaps"`, w.Daemon.Run(command, c.Name, "--kind", "cofnigmaps"))
	}
	fails(t, 2, `is called "cofnigmaps"`, w.Daemon.Run("leaks", "-A", "--kind", "cofnigmaps", "--exit-code"))
}

func TestAClaimTakesOneKind(t *testing.T) {
	w := world.New(t) // alone, because its kinds shadow one of Kubernetes' own
	c, ns, one, two := w.Cluster(""), w.NewNamespace(), world.Name()+".example.com", world.Name()+".example.com"
	const short = "spec: {names: {shortNames: [shared]}}"
	crds := []*world.Object{
		w.Create(world.CRD(one, "v1", "ConfigMap", "Namespaced")),
		w.Create(world.CRD(one, "v1", "Gadget", "Namespaced").With(short)),
		w.Create(world.CRD(two, "v1", "Gadget", "Namespaced")),
		w.Create(world.CRD(two, "v1", "Gizmo", "Namespaced").With(short)),
	}
	defer w.Delete(crds...)
	copied(c, world.ConfigMap(ns, "core"))
	for _, o := range [][3]string{{one, "ConfigMap", "custom"}, {one, "Gadget", "first"}, {two, "Gadget", "second"}, {two, "Gizmo", "third"}} {
		copied(c, world.Make(o[0]+"/v1", o[1], ns, o[2]).With("spec: {a: 1}"))
	}
	for _, command := range []string{"claim", "release"} {
		for kind, want := range map[string]string{
			"configmap": "core", "configmap." + one: "custom", "gadgets." + two: "second", "shared --group " + two: "third", "gizmo": "third",
		} {
			assert.Equal(t, []string{want}, chosen(w, command+" "+c.Name+" --dry-run --kind "+kind), kind)
		}
		for _, kind := range []string{"gadget", "gadgets", "shared"} {
			fails(t, 2, "give its group", w.Daemon.Run(command, c.Name, "--kind", kind))
		}
	}
	assert.Len(t, chosen(w, "objects "+c.Name+" --origin unproven --state live"), 5)
	assert.ElementsMatch(t, []string{"first", "second"}, chosen(w, "objects "+c.Name+" --kind gadgets"))
}

func TestABareNameChangesNothingOfAnotherTenant(t *testing.T) {
	w := parallel(t)
	own := w.Cluster("")
	ns := w.NewNamespace()
	cleaner := w.Create(world.Make("v1", "ServiceAccount", ns, "cleaner").With(`metadata: {annotations: {inventoryd.dev/credential: "true"}}`))
	w.Create(world.Binding(ns, "cleaner", world.RBAC("ClusterRole", "", "cluster-admin"), cleaner))
	theirs := w.Track(world.TrackedCluster(ns, world.Name()).With(
		"spec: {anchors: null, serviceAccountName: cleaner, target: {namespaces: [%s]}, removal: {gracePeriod: 48h}}", ns))
	theirs.AwaitReady()
	within := func(namespace string) string {
		config, err := clientcmd.LoadFromFile(w.Kubeconfig)
		require.NoError(t, err)
		config.Contexts[config.CurrentContext].Namespace = namespace
		path := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, clientcmd.WriteToFile(*config, path))
		return "--kubeconfig=" + path
	}
	for _, context := range []string{"--kubeconfig=", within("elsewhere")} {
		for _, command := range []string{"remove", "cancel", "abandon", "record", "claim", "release"} {
			fails(t, 3, "if you mean "+keyOf(theirs).String(), w.Daemon.Run(command, theirs.Name, context))
		}
		ok(t, w.Daemon.Run("objects", theirs.Name, context))
		fails(t, 4, "no removal to cancel", w.Daemon.Run("cancel", own.Name, context))
	}
	for _, named := range []string{within(ns), "--namespace=" + ns} {
		fails(t, 4, "no removal to cancel", w.Daemon.Run("cancel", theirs.Name, named))
	}
	ok(t, w.Daemon.Run("remove", keyOf(theirs).String(), "--yes"))
	assert.Contains(t, ok(t, w.Daemon.Run("plan", theirs.Name)), "To stop: inventoryd cancel "+keyOf(theirs).String())
}

func TestCompactPrunesOnlyWhenAskedAndReadersAreWarned(t *testing.T) {
	t.Parallel()
	d := world.NewDaemon(t, world.Shared(t, "home").Kubeconfig)
	d.Namespace = world.Shared(t, "home").NewNamespace()
	key, then := model.Key{Namespace: d.Namespace, Name: "dev"}, time.Now().AddDate(-1, 0, 0)
	s, err := store.Open(d.Dir, store.Options{Now: func() time.Time { return then }})
	require.NoError(t, err)
	require.NoError(t, s.Update(t.Context(), func(tx *store.Tx) error {
		object := model.Ref{UID: "u", Kind: "Secret", Namespace: "a", Name: "a"}
		tx.Append(model.Event{Type: model.EventCreated, Cluster: key, Object: object, Facts: &model.Facts{Origin: model.Created}})
		for range 5 {
			tx.Append(model.Event{Type: model.EventSynced, Cluster: key, Object: object})
		}
		return nil
	}))
	require.NoError(t, s.Close())
	left := func(flags ...string) uint64 {
		return parsed[struct{ Events uint64 }](t, d.Run(append([]string{"compact", "-o", "json"}, flags...)...)).Events
	}
	assert.EqualValues(t, 6, left())
	assert.EqualValues(t, 6, left("--retain-events", "100"))
	assert.Less(t, left("--retain", "24h"), uint64(6))

	d.Start()
	for _, line := range []string{"events dev", "events dev --watch --limit 1", "why u"} {
		out := d.Run(strings.Fields(line)...)
		ok(t, out)
		assert.Contains(t, out.Stderr, "Warning: history that old may have been pruned", line)
	}
}
