//go:build browser

package browser_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const enter = "\r"

func TestThePage(t *testing.T) {
	w, browser := world.New(t), startBrowser(t)
	fleet := world.Page(t, nil, "--no-open", "--data-dir", w.Daemon.Dir)
	cluster := func(name string) string { return fleet + "clusters/" + world.Home + "/" + name }
	run := func(name string, test func(*testing.T, *tab)) {
		t.Run(name, func(t *testing.T) { test(t, newTab(t, browser)) })
	}

	run("an empty fleet says what to do", func(_ *testing.T, b *tab) {
		b.open(fleet)
		b.await("main", "No clusters yet")
		b.inspect("empty")
	})
	populate(w)

	run("every view fits every look", func(t *testing.T, b *tab) {
		for _, view := range []struct{ name, url, words string }{
			{"fleet", fleet, "Blocked removals"},
			{"plan", cluster("dev"), "Goes with the anchor"},
			{"scheduled", cluster("staging"), "Its removal starts in 46h"},
			{"approval", cluster("legacy"), "inventoryd remove inventoryd-system/legacy"},
			{"policy", cluster("prod"), "baseline"},
			{"blocked", cluster("load-test"), "--strip-finalizers"},
			{"pending", cluster("edge"), "No anchor is in sight"},
			{"receipt", cluster("demo"), "inventoryd undo inventoryd-system/demo"},
			{"inventory", cluster("dev") + "?view=inventory&q=agent", "ReplicaSet"},
			{"object", fleet + "objects?name=demo-batch", "Nothing proves"},
			{"find", fleet + "objects?name=agent", "demo-system/agent"},
			{"missing", cluster("typo"), "Not found"},
		} {
			b.open(view.url)
			b.await("main", view.words)
			assert.False(t, evaluate[bool](b, `document.querySelector(".loading")?.checkVisibility() ?? false`), view.name)
			b.inspect(view.name)
		}
	})

	run("the keyboard leads from the fleet to the cause of a keep", func(t *testing.T, b *tab) {
		b.open(fleet)
		b.press("/")
		b.press("dev" + enter)
		b.await(".filters", "All 1")
		b.tabTo("td a", "dev")
		b.press(enter)
		b.await("h1", "dev")
		b.tabTo("summary", "× 24")
		b.press(enter)
		b.await(".tree a", "dashboard-1")
		b.tabTo("a", "Show all 24")
		b.press(enter)
		b.await(".tree a", "dashboard-9")

		b.open(cluster("dev") + "?show=keep")
		b.tabTo(".why a", "Deployment/dev-apps/billing")
		b.press(enter)
		b.await("main", "No record of Deployment/dev-apps/billing")
	})

	run("a name with markup stays text", func(t *testing.T, b *tab) {
		b.open(cluster("prod"))
		b.tabTo("a", hostile)
		b.press(enter)
		b.await("h1", hostile)
		assert.Zero(t, evaluate[int](b, "document.images.length"))
	})

	run("a copied command works, and the page follows the removal", func(t *testing.T, b *tab) {
		c := track(w, "live", "gracePeriod: 1h")
		held := c.Install(world.ConfigMap("default", "held-1").With(finalizer), world.ConfigMap("default", "held-2").With(finalizer))
		w.Delete(c.Anchor)
		c.AwaitPhase(model.Scheduled)
		_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission, cdpbrowser.SetPermissionParams{
			Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted,
		})
		require.NoError(t, err)
		b.open(cluster("live"))
		b.tabTo("button", "remove")
		b.press(enter)
		b.await("#announce", "Copied")
		copied := strings.Fields(evaluate[string](b, "navigator.clipboard.readText()"))
		out := world.Run(t, "y\n", copied[1:]...)
		require.Zero(t, out.Code, out.Stderr)

		b.await(".progress", "0 deleted · 2 to go")
		b.tabTo("summary", "default")
		b.press(enter)
		w.Patch(world.Stranger, held[0], "metadata: {finalizers: null}")
		b.await(".progress", "1 deleted · 1 to go")
		assert.True(t, evaluate[bool](b, `document.activeElement.matches("details:not([open]) > summary")`), "a refresh keeps the focus and the fold")
		b.press(enter)
		b.inspect("running")
		w.Patch(world.Stranger, held[1], "metadata: {finalizers: null}")
		b.await("h2", "It has been removed")
	})

	run("a scan's file needs no server", func(t *testing.T, b *tab) {
		const marker = "metadata: {labels: {vcluster.loft.sh/managed-by: %s}}"
		ns := w.Create(world.Namespace("team-a")).GetName()
		w.CreateAs("vcluster", world.PriorityClass("vcluster-high-x-team-a-x-qa", 1000).With(marker, "team-a-x-qa"))
		for _, o := range []*world.Object{world.ConfigMap(ns, "settings-x-default-x-qa"), world.Claim(ns, "data-x-default-x-qa")} {
			w.CreateAs("vcluster", o.With(marker, "qa"))
		}
		out := world.Run(t, "", "scan", "-o", "html", "--kubeconfig", w.Kubeconfig)
		require.Zero(t, out.Code, out.Stderr)
		file := filepath.Join(t.TempDir(), "scan.html")
		require.NoError(t, os.WriteFile(file, []byte(out.Stdout), 0o600))
		b.open("file://" + file)
		b.await(".tree", "settings-x-default-x-qa")
		b.tabTo("button", "--clean")
		b.press(enter)
		b.await("#announce", "Copied")
		assert.Zero(t, evaluate[int](b, `performance.getEntriesByType("resource").length`))
		b.inspect("scan")
	})

	run("a view says when it is out of date", func(_ *testing.T, b *tab) {
		b.open(cluster("dev"))
		w.Daemon.Kill()
		b.await("[role=alert]", "out of date")
		b.open(fleet)
		b.await("main", "The daemon does not answer")
		b.inspect("failed")
	})
}
