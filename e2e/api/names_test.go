package api_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// vcluster returns a TrackedCluster as discovery makes it.
func vcluster(home, namespace, name string) *world.Object {
	return world.Make(v1alpha1.GroupVersion.String(), v1alpha1.Kind, home, name+"."+namespace+".vcluster").
		With("spec: {preset: {name: vcluster, namespace: %s, cluster: %s}}", namespace, name)
}

func TestEveryNameOfAClusterWorks(t *testing.T) {
	w := parallel(t)
	ns, other, name := w.NewNamespace(), w.NewNamespace(), world.Name()
	c := w.Track(vcluster(world.Home, ns, name))
	c.AwaitPhase(model.Pending)
	run := func(line string) world.Output { return w.Daemon.Run(strings.Fields(line)...) }
	found := func(typed string) model.Key { return parsed[wire.Cluster](t, run("clusters -o json "+typed)).Key }
	full := []string{c.Name, keyOf(c).String(), name + "." + ns, ns + "/" + name, "vcluster/" + ns + "/" + name, name + " -n " + ns}
	for _, typed := range append(full, name, "vcluster/"+name, world.Home+"/"+name, name+" -n "+world.Home) {
		assert.Equal(t, keyOf(c), found(typed), typed)
		fails(t, 4, "no removal to cancel", run("cancel "+typed))
	}
	fails(t, 3, "no cluster", run("plan "+other+"/"+name))
	fails(t, 3, "no cluster", run("plan helm/"+ns+"/"+name))
	fails(t, 2, "not in the namespace", run("plan "+ns+"/"+name+" -n "+other))

	w.Track(vcluster(world.Home, other, name)).AwaitPhase(model.Pending)
	fails(t, 2, "2 clusters are named", run("remove --yes "+name))
	w.Delete(c.Tracked)
	world.Until(t, "the TrackedCluster to be missed", func() bool { return !get[wire.Cluster](w, c.Path).Tracked })
	for _, typed := range full {
		assert.Equal(t, keyOf(c), found(typed), typed)
	}
}

func TestASystemsNameChangesNothingOfAnotherTenant(t *testing.T) {
	w := parallel(t)
	ns, name := w.NewNamespace(), world.Name()
	w.Create(world.Make("v1", "ServiceAccount", ns, "cleaner").With(`metadata: {annotations: {inventoryd.dev/credential: "true"}}`))
	theirs := w.Track(vcluster(ns, ns, name).With("spec: {serviceAccountName: cleaner}"))
	theirs.AwaitPhase(model.Pending)
	ok(t, w.Daemon.Run("objects", name))
	fails(t, 3, "if you mean "+keyOf(theirs).String(), w.Daemon.Run("cancel", name))
	fails(t, 3, "if you mean "+keyOf(theirs).String(), w.Daemon.Run("cancel", "vcluster/"+name))
	for _, typed := range []string{ns + "/" + name, "vcluster/" + ns + "/" + name} {
		fails(t, 4, "no removal to cancel", w.Daemon.Run("cancel", typed))
	}
}
