package systems

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

func TestDiscoverTracksEachSystemWithNoYAML(t *testing.T) {
	w := world.New(t)
	var all []string
	for _, p := range preset.All() {
		all = append(all, p.Name)
	}
	flags := []string{"--discover", strings.Join(all, ",")}
	ns := w.NewNamespace()
	// These two were never tracked. One comes back.
	left, returns := w.CreateAs("vcluster", vclusterClass(ns, "gone", "high")), w.CreateAs("vcluster", vclusterClass(ns, "later", "high"))
	leakOf := func(o *object) string {
		rows := w.Daemon.Rows("/leaks?limit=500&name=" + o.GetName())
		if len(rows) != 1 {
			return fmt.Sprint(len(rows), " rows")
		}
		return rows[0].Reason
	}
	w.Daemon.Restart(flags...)
	named := func(name string) *object {
		return world.Make(v1alpha1.GroupVersion.String(), v1alpha1.Kind, world.Home, name)
	}
	discovered := func(name string) *world.Cluster {
		c := &world.Cluster{World: w, Name: name, Path: "/clusters/" + world.Home + "/" + name, Tracked: w.Await(named(name)), Target: w.Kube}
		c.AwaitPhase(model.Active)
		return c
	}

	// None of these is a cluster, and each is there before the one that is.
	w.CreateAs("vcluster", service(ns, "tenants").With("metadata: {labels: {app: vcluster, release: tenants, %s: dev}}", vclusterMarker))
	w.CreateAs("helm", service(ns, "dev-headless").With("metadata: {labels: {app: vcluster, release: dev}}"))
	w.Create(rancherAnchor(w.Kube, "local"))
	w.Create(rancherAnchor(w.Kube, "c-internal").With("spec: {internal: true}"))

	anchor := vclusterAnchor(w.Kube, ns, "dev")
	k3kAnchor(w.Kube, ns, "dev")
	w.Create(clusterAPIAnchor(w.Kube, ns, "dev"))
	w.Create(greenhouseAnchor(w.Kube, ns, "dev"))
	w.Create(rancherAnchor(w.Kube, "c-"+ns))
	w.Create(karmadaAnchor(w.Kube, ns))
	(&release{w.Kube, t, ns, "web", "chart", []string{"HOME=" + t.TempDir()}}).helm("install")
	for _, name := range []string{"dev." + ns + ".k3k", "dev." + ns + ".cluster-api", "dev." + ns + ".turtles", "web." + ns + ".helm"} {
		discovered(name).AwaitReady()
	}
	for _, name := range []string{"dev." + ns + ".greenhouse", "c-" + ns + ".rancher", ns + ".karmada"} {
		discovered(name).AwaitCondition(v1alpha1.ConditionReady, false, "CredentialUnusable")
	}
	c := discovered("dev." + ns + ".vcluster")
	for _, name := range []string{"tenants." + ns + ".vcluster", "dev-headless." + ns + ".vcluster", "local.rancher", "c-internal.rancher"} {
		assert.Nil(t, w.Get(named(name)), name)
	}

	world.Until(t, "the leaks", func() bool { return leakOf(left) == "untracked" && leakOf(returns) == "untracked" })
	w.AssertAlive(left, returns)
	w.Delete(left)

	// An operator's edit outlasts a restart, and the TrackedCluster its cluster.
	class := w.CreateAs("vcluster", vclusterClass(ns, "dev", "high"))
	w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}")
	w.Daemon.Restart(flags...)
	vclusterAnchor(w.Kube, ns, "later")
	discovered("later." + ns + ".vcluster")
	c.Anchor = anchor
	c.Remove()
	w.AwaitGone(class)
	w.AssertAlive(c.Tracked)
	world.Until(t, "the leaks to end", func() bool { return leakOf(left) == "0 rows" && leakOf(returns) == "0 rows" })
}
