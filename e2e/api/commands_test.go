package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func TestQuestions(t *testing.T) {
	w := parallel(t)
	c, ns, run := w.Cluster(""), w.NewNamespace(), w.Daemon.Run
	made := c.Install(world.ConfigMap(ns, "a"), world.PriorityClass(c.Name, 1), world.ConfigMap(ns, "old"))
	c.AwaitRecorded(c.Adopt(w.Create(world.ConfigMap(ns, "coredns"))))
	w.Delete(made[2])
	world.Until(t, "the delete to be recorded", func() bool { return c.Row("objects", made[2]).State == "gone" })

	assert.Contains(t, squeezed(ok(t, run("clusters"))), world.Home+" "+c.Name+" Active true 1 3 0 - -")
	assert.Contains(t, ok(t, run("clusters", c.Name)), "CONDITION")
	assert.Equal(t, 2, parsed[wire.Cluster](t, run("clusters", world.Home+"/"+c.Name, "-o", "json")).Origins[model.Created])
	assert.Empty(t, ok(t, run("clusters", "-n", ns)))

	assert.Equal(t, "priorityclass.scheduling.k8s.io/"+c.Name+"\n", ok(t, run("objects", c.Name, "--kind", "PC", "-o", "name")))
	assert.Contains(t, ok(t, run("objects", "-A", "--object-namespace", ns, "-o", "wide")), made[0].UID())
	assert.Empty(t, parsed[wire.List[wire.Object]](t, run("objects", c.Name, "--at", "2d", "-o", "json")).Items)
	first := parsed[wire.List[wire.Object]](t, run("objects", c.Name, "--limit", "3", "-o", "json"))
	assert.Equal(t, "configmap/coredns\n", ok(t, run("objects", c.Name, "--continue", first.Continue, "-o", "name")))
	_, hint, _ := strings.Cut(run("objects", c.Name, "--all", "--at", "0s", "--limit", "3").Stderr, "add ")
	assert.Equal(t, "configmap/coredns\n", ok(t, run(append([]string{"objects", c.Name, "--at", "0s", "-o", "name"}, strings.Fields(hint)...)...)))
	for command, path := range map[string]string{"objects": "/objects", "events": "/events", "plan": "/plan"} {
		want := string(get[json.RawMessage](w, c.Path+path))
		assert.JSONEq(t, want, ok(t, run(command, c.Name, "-o", "json")))
		fromYAML, err := yaml.YAMLToJSON([]byte(ok(t, run(command, c.Name, "-n", world.Home, "-o", "yaml"))))
		require.NoError(t, err)
		assert.JSONEq(t, want, string(fromYAML))
	}

	assert.Equal(t, []string{
		fmt.Sprintf("%s/%s (incarnation 1) is Active.", world.Home, c.Name),
		"ACTION KIND NAMESPACE NAME REASON",
		"delete ConfigMap " + ns + " a",
		"delete PriorityClass - " + c.Name,
		"keep ConfigMap " + ns + " coredns adopted",
		"2 to delete, 1 to keep, 1 gone (plan --all lists them). Nothing was changed.",
	}, withoutDetails(squeezed(ok(t, run("plan", c.Name)))))
	assert.Contains(t, squeezed(ok(t, run("plan", c.Name, "--all"))), "none ConfigMap "+ns+" old already gone")
	assert.Contains(t, ok(t, run("plan", c.Name, "--action", "none")), " old ")
	assert.NotContains(t, ok(t, run("objects", c.Name)), " old ")
	assert.Contains(t, ok(t, run("objects", c.Name, "--all")), " old ")

	assert.Contains(t, ok(t, run("events", c.Name, "--type", "adopted")), "ConfigMap/"+ns+"/coredns")
	assert.Len(t, squeezed(ok(t, run("events", c.Name, "--watch", "--limit", "2", "-o", "json"))), 2)
	assert.Contains(t, ok(t, run("why", "CM/coredns", "-n", ns)), "it is adopted and live")
	assert.Equal(t, made[1].UID(), parsed[wire.History](t, run("why", "priorityclasses/"+c.Name, "-o", "json")).UID)
	successor := c.One(world.ConfigMap(ns, "old"))
	why := run("why", "configmap/"+ns+"/old")
	assert.Contains(t, ok(t, why), successor.UID())
	assert.Contains(t, why.Stderr, made[2].UID())
	assert.Contains(t, ok(t, run("why", made[2].UID())), "inventoryd sent no DELETE for it")

	assert.Contains(t, ok(t, run("completion", "bash")), "__start_inventoryd")
	assert.Contains(t, run("receipt", c.Name).Stderr, "no removal has begun")
	assert.Contains(t, ok(t, world.Run(t, "", "__complete", "plan", "--data-dir", w.Daemon.Dir, "")), c.Name+"\n")
}

func withoutDetails(lines []string) []string {
	for i, line := range lines {
		lines[i], _, _ = strings.Cut(line, ": ")
	}
	return lines
}

func TestMistakesGetOneLineAndAnExitCode(t *testing.T) {
	w := parallel(t)
	c, ns, run := w.Cluster(""), w.NewNamespace(), w.Daemon.Run
	other := w.NewNamespace()
	c.Install(world.ConfigMap(ns, c.Name), world.ConfigMap(other, c.Name))
	twin := w.Track(world.TrackedCluster(ns, c.Name))
	twin.AwaitPhase(model.Pending)
	own := world.Home + "/" + c.Name

	fails(t, 2, "unknown command", run("plans"))
	fails(t, 2, "needs a cluster", run("plan"))
	fails(t, 2, "table, wide", run("clusters", "-o", "xml"))
	fails(t, 2, "created, adopted", run("objects", own, "--origin", "stolen"))
	fails(t, 2, "choose one with -n", run("plan", c.Name))
	fails(t, 2, "name one of them", run("release", own, "cm/"+c.Name))
	fails(t, 2, "it is empty", run("claim", own, "--kind", ""))
	fails(t, 2, "given twice", run("release", own, "--object-namespace", ns, "--object-namespace", "b"))
	fails(t, 2, "given twice", run("claim", own, "--group", "", "--group", "apps"))
	fails(t, 2, "given twice", run("record", own, "cm/a", "--uid", "a", "--uid", "b"))
	fails(t, 2, "give a kind or names", run("claim", own, "--object-namespace", ""))
	fails(t, 2, "give a kind or names", run("claim", own, "--group", "", "--origin", "unproven"))
	fails(t, 2, "the filter leaves it out", run("release", own, "cm/"+c.Name, "cm/"+other+"/"+c.Name, "--object-namespace", ns))
	fails(t, 2, "name the file", run("backup", "-o", "json"))
	fails(t, 2, "table, wide", run("backup", "-o", filepath.Join(t.TempDir(), "backup.db")))
	fails(t, 2, "rebuild", run("compact", "--rebuild", "--retain", "1h"))
	fails(t, 2, "negative", run("serve", "--retain", "-1h"))
	fails(t, 2, "needs --data-dir", world.Run(t, "", "serve"))
	fails(t, 2, "a filter or --all", run("claim", own))
	fails(t, 2, "--uid", run("record", own, "cm/a"))
	fails(t, 3, `no cluster named "nothing"`, run("plan", "nothing"))
	fails(t, 3, "no cluster nowhere/dev", run("leaks", "dev", "-n", "nowhere"))
	fails(t, 3, "no cluster", run("plan", "nowhere/../../leaks"))
	fails(t, 3, "none was checked", run("leaks", "-n", "nowhere", "--exit-code"))
	fails(t, 3, "no cluster has a record", run("why", "cm/nothing"))
	fails(t, 4, "is alive", run("remove", own, "--yes"))
	fails(t, 4, "is alive", run("remove", own))
	fails(t, 4, "no removal to cancel", run("cancel", own))
	fails(t, 6, "cannot reach inventoryd on its socket", world.Run(t, "", "clusters", "--data-dir", t.TempDir()))
	fails(t, 6, "no kubeconfig", world.Run(t, "", "clusters"))
	fails(t, 6, "--daemon-namespace", world.Run(t, "", "clusters", "--kubeconfig", w.Kubeconfig))
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	fails(t, 6, "connection refused", world.Run(t, "", "clusters", "--server", address, "--token", "t"))
	fails(t, 2, "https://", world.Run(t, "", "clusters", "--server", "http://"+address, "--token", "t"))
	assert.Len(t, names(w, c.Path+"/objects?state=live"), 2)
}

func TestRemoveAsksAndWaits(t *testing.T) {
	w := parallel(t)
	c, ns, run := unanchored(w, "gracePeriod: 48h"), w.NewNamespace(), w.Daemon.Run
	made := c.Install(world.ConfigMap(ns, "a"), world.Claim(ns, "data"))
	answer := func(line string) world.Output {
		return world.Run(t, line, "--data-dir", w.Daemon.Dir, "remove", c.Name)
	}

	for _, line := range []string{"", "\n", "no\n"} {
		out := answer(line)
		assert.Equal(t, 4, out.Code)
		assert.Contains(t, out.Stdout, "1 to delete, 1 to keep")
		assert.Contains(t, out.Stderr, "in 48h0m0s? [y/N]")
	}
	ok(t, run("remove", c.Name, "--dry-run", "--yes"))
	assert.Equal(t, model.Active, get[wire.Cluster](w, c.Path).Phase)

	assert.Contains(t, ok(t, answer("y\n")), "is Scheduled: removal starts in 47h")
	assert.Contains(t, ok(t, run("plan", c.Name)), "To stop: inventoryd cancel "+c.Name)
	waited := run("remove", c.Name, "-y", "--wait", "--timeout", "300ms")
	assert.Equal(t, 7, waited.Code)
	assert.Contains(t, waited.Stderr, "the removal goes on")
	assert.Contains(t, ok(t, run("cancel", c.Name)), "is Active")
	w.AssertAlive(made...)

	out := run("remove", c.Name, "--now", "--yes", "--wait", "-o", "json")
	assert.Equal(t, wire.ReceiptTotals{Deleted: 1, Kept: 1}, parsed[wire.Receipt](t, out).Totals)
	assert.Contains(t, out.Stderr, "1 of 1 deleted. Removed\n")
	assert.NotContains(t, out.Stderr, "\r")
	w.AwaitGone(made[0])
	w.AssertAlive(made[1])
	assert.Equal(t, []string{
		"OUTCOME KIND NAMESPACE NAME REASON",
		"deleted ConfigMap " + ns + " a",
		"kept PersistentVolumeClaim " + ns + " data volume",
		"1 deleted, 0 gone by other hands, 1 kept, 0 leaked.",
		"To delete the kept volumes for good, on the cluster that holds them:",
		"kubectl delete -n " + ns + " persistentvolumeclaim/data",
		"To put it back within 6d23h",
	}, withoutDetails(squeezed(ok(t, run("receipt", c.Name))))[1:])
	assert.Contains(t, run("leaks", c.Name).Stderr, "1 kept on purpose, which is no leak: inventoryd receipt "+keyOf(c).String())
	assert.Contains(t, ok(t, run("why", made[0].UID())), "inventoryd deleted it at")
}

func TestAbandonLeavesLeaksAndPrintsOnlyText(t *testing.T) {
	w := parallel(t)
	c, run := w.Cluster(""), w.Daemon.Run
	made := c.One(world.RBAC("ClusterRole", "", c.Name+"\x1b[2J\u009b").With("rules: [{verbs: [get], nonResourceURLs: [/a]}]"))
	w.Patch(world.Stranger, c.Tracked, `metadata: {annotations: {hold.inventoryd.dev/test: "one\e[2J\ntwo"}}`)
	ok(t, run("leaks", c.Name, "--exit-code"))
	w.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	assert.NotContains(t, ok(t, run("plan", c.Name)), "\x1b")

	assert.Contains(t, ok(t, run("abandon", c.Name)), "is Abandoned")
	for _, format := range []string{"table", "wide", "json", "yaml", "name"} {
		out := run("leaks", c.Name, "--exit-code", "-o", format)
		assert.Equal(t, 7, out.Code)
		assert.Contains(t, out.Stdout, "[2J")
		assert.False(t, strings.ContainsAny(out.Stdout, "\x1b\u009b"), "%q", out.Stdout)
	}
	assert.Equal(t, made.GetName(), parsed[wire.List[wire.Leak]](t, run("leaks", c.Name, "-o", "json")).Items[0].Name)
	w.AssertAlive(made)
}

func TestRecordClaimAndRelease(t *testing.T) {
	w := parallel(t)
	c, ns, shared, run := w.Cluster(""), w.NewNamespace(), w.NewNamespace(), w.Daemon.Run
	byName, byFilter, untouched := copied(c, world.ConfigMap(ns, "a")), copied(c, world.PriorityClass(c.Name, 1)), copied(c, world.ConfigMap(ns, "b"))
	released := c.Install(world.ConfigMap(ns, "c"), world.ConfigMap(shared, "d"), world.ConfigMap(shared, "e"))
	unmarked, piped := w.Create(world.Deployment(ns, "f", 0)), w.Create(world.ConfigMap(ns, "g"))

	ok(t, run("record", c.Name, "deploy/"+ns+"/f", "--uid", unmarked.UID()))
	text, err := piped.MarshalJSON()
	require.NoError(t, err)
	ok(t, world.Run(t, string(text), "--data-dir", w.Daemon.Dir, "record", c.Name, "-f", "-"))
	assert.Contains(t, ok(t, run("claim", c.Name, "--origin", "unproven", "--dry-run")), "3 would be claimed")
	assert.Contains(t, ok(t, run("claim", c.Name, "cm/a")), "1 claimed")
	assert.Contains(t, ok(t, run("claim", c.Name, "--kind", "pc", "--object-namespace", "", "--origin", "unproven")), "1 claimed")
	assert.Contains(t, ok(t, run("release", c.Name, released[0].UID())), "1 released")
	assert.Contains(t, ok(t, run("release", c.Name, "--object-namespace", shared)), "2 released")
	fails(t, 3, "no such object", run("release", c.Name, "--kind", "secrets"))

	c.Remove()
	w.AwaitGone(byName, byFilter, unmarked, piped)
	w.AssertAlive(append(released, untouched)...)
	assert.Equal(t, []string{"b"}, names(w, "/leaks?reason=unproven&cluster="+world.Home+"/"+c.Name))
	assert.Contains(t, ok(t, run("why", released[0].UID())), "released it")

	late := run("claim", c.Name, "cm/b")
	assert.Contains(t, ok(t, late), "1 claimed")
	assert.Contains(t, late.Stderr, "stays until: inventoryd remove "+keyOf(c).String())
	world.Until(t, "the claim to count as late", func() bool { return c.Row("objects", untouched).Reason == "late" })
	w.AssertAlive(untouched)
	ok(t, run("remove", keyOf(c).String(), "--yes"))
	w.AwaitGone(untouched)
}

func TestBackupRestores(t *testing.T) {
	w := parallel(t)
	c := w.Cluster("")
	made, file := c.One(world.ConfigMap(w.NewNamespace(), "a")), filepath.Join(t.TempDir(), "backup.db")
	assert.Contains(t, ok(t, w.Daemon.Run("backup", file)), "Wrote and verified "+file)
	assert.Equal(t, file, parsed[struct{ Path string }](t, w.Daemon.Run("backup", file, "-o", "json")).Path)
	saved, err := os.ReadFile(file)
	require.NoError(t, err)
	for _, backup := range []string{string(saved), ok(t, w.Daemon.Run("backup"))} {
		dir := t.TempDir()
		_, _, err := store.Restore(dir, strings.NewReader(backup))
		require.NoError(t, err)
		restored, err := store.Open(dir, store.Options{})
		require.NoError(t, err)
		record, err := store.Get(restored, func(tx *store.Tx) *model.Record { return tx.Record(keyOf(c), made.UID()) })
		require.NoError(t, err)
		assert.NotNil(t, record)
		require.NoError(t, restored.Close())
	}
	fails(t, 2, "the store itself", w.Daemon.Run("backup", store.Path(w.Daemon.Dir)))
	fails(t, 1, "no such file", w.Daemon.Run("backup", filepath.Join(file+"-folder", "backup.db")))
}

// runAs runs the binary under another name, as kubectl does with a plugin.
func runAs(t *testing.T, name string, env []string, args ...string) string {
	t.Helper()
	link := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.Symlink(world.Binary(t), link))
	cmd := exec.Command(link, args...)
	cmd.Env = append(env, "HOME="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestAsAKubectlPlugin(t *testing.T) {
	w := parallel(t)
	c, env := w.Cluster(""), []string{"INVENTORYD_DATA_DIR=" + w.Daemon.Dir}
	assert.Contains(t, runAs(t, "kubectl-inventoryd", env, "plan", c.Name), "is Active")
	help := runAs(t, "kubectl-inventoryd", nil, "plan", "--help")
	assert.Contains(t, help, "kubectl inventoryd plan CLUSTER")
	assert.Contains(t, help, "kubectl inventoryd plan dev")
	assert.Contains(t, runAs(t, "kubectl_complete-inventoryd", env, "remove", ""), c.Name+"\n")
	assert.Contains(t, runAs(t, "kubectl_complete-inventoryd", nil, "objects", "--origin", ""), "adopted\n")
}

func TestTheClientsExample(t *testing.T) {
	w := parallel(t)
	c := w.Cluster("")
	cmd := exec.Command("go", "run", "-ldflags=-s -w", "inventoryd.dev/inventoryd/api/client/example", w.Daemon.Dir, world.Home, c.Name)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+w.Kubeconfig)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, "ConfigMap/"+world.Home+"/example-.* goes with "+world.Home+"/"+c.Name, string(out))
}
