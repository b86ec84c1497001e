package api_test

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestEveryFilterOfObjects(t *testing.T) {
	w := parallel(t)
	c, ns, group := w.Cluster(""), w.NewNamespace(), world.Name()+".example.com"
	w.Create(world.CRD(group, "v1", "Widget", "Namespaced").With("spec: {names: {shortNames: [wdg%s]}}", c.Name))
	made := c.Install(world.ConfigMap(ns, "a"), world.ConfigMap(ns, "b"), world.PriorityClass(c.Name, 1), world.Make(group+"/v1", "Widget", ns, "w").With("spec: {a: 1}"))
	c.AwaitRecorded(c.Adopt(w.Create(world.ConfigMap(ns, "theirs"))))
	then := time.Now()
	w.Delete(made[1])
	world.Until(t, "the delete to be recorded", func() bool { return c.Row("objects", made[1]).State == "gone" })
	c.One(world.ConfigMap(ns, "later"))

	for query, want := range map[string][]string{
		"kind=ConfigMap&state=live":            {"a", "theirs", "later"},
		"kind=CM&origin=created":               {"a", "b", "later"},
		"kind=priorityclasses":                 {c.Name},
		"kind=priorityclass.scheduling.k8s.io": {c.Name},
		"kind=widgets":                         {"w"},
		"kind=WDG" + c.Name:                    {"w"},
		"kind=Nothing":                         nil,
		"group=" + group:                       {"w"},
		"namespace=":                           {c.Name},
		"namespace=" + ns + "&name=a":          {"a"},
		"origin=adopted":                       {"theirs"},
		"state=gone":                           {"b"},
		"incarnation=1&kind=pc":                {c.Name},
		"incarnation=2&state=gone":             nil,
		"at=2001-01-01T00:00:00Z":              nil,
		"limit=1&kind=cm&state=live&at=" + url.QueryEscape(then.Format(time.RFC3339Nano)): {"a", "b", "theirs"},
	} {
		assert.ElementsMatch(t, want, names(w, c.Path+"/objects?"+query), query)
	}
	assert.Equal(t, []string{"a"}, names(w, "/objects?kind=cm&name=a&namespace="+ns))
}

func TestBadRequestsGetAProblem(t *testing.T) {
	w := parallel(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	made := c.Install(world.ConfigMap(ns, "a"), world.ConfigMap(ns, "b"))
	token := get[wire.List[wire.Object]](w, c.Path+"/objects?limit=1").Continue
	other := recordOf(made[0])
	other.UID = "another"

	for _, tc := range []struct {
		request string
		body    any
		status  int
		cause   string
	}{
		{"GET /nothing", nil, 404, "no route"},
		{"DELETE " + c.Path, nil, 405, "takes GET"},
		{"GET /clusters/nowhere/dev/objects", nil, 404, "there is no cluster nowhere/dev"},
		{"GET /clusters/nowhere/dev/plan", nil, 404, "there is no cluster nowhere/dev"},
		{"POST /clusters/nowhere/dev/remove", nil, 404, "there is no cluster nowhere/dev"},
		{"GET /clusters/a%00b/dev", nil, 404, "no cluster"},
		{"GET /objects/unheard-of", nil, 404, "unheard-of"},
		{"GET /leaks?colour=red", nil, 400, `unknown parameter \"colour\"`},
		{"GET " + c.Path + "/objects?origin=stolen", nil, 400, "created, adopted"},
		{"GET " + c.Path + "/objects?kind=a&kind=b", nil, 400, "twice"},
		{"GET " + c.Path + "/objects?at=yesterday", nil, 400, "bad at"},
		{"GET " + c.Path + "/objects?limit=1001", nil, 400, "from 1 to 1000"},
		{"GET " + c.Path + "/objects?continue=garbage", nil, 400, "bad continue"},
		{"GET " + c.Path + "/objects?kind=cm&continue=" + token, nil, 400, "bad continue"},
		{"GET " + c.Path + "/events?watch=true&after=99999999999", nil, 410, "the log ends"},
		{"GET " + c.Path + "/receipt?incarnation=7", nil, 404, "no receipt"},
		{"POST " + c.Path + "/remove", nil, 409, "is alive"},
		{"POST " + c.Path + "/remove", map[string]any{"force": true}, 400, "unknown field"},
		{"POST " + c.Path + "/remove", map[string]any{"now": "soon"}, 400, "now cannot be a string"},
		{"POST " + c.Path + "/cancel", nil, 409, "no removal to cancel"},
		{"POST " + c.Path + "/abandon", nil, 409, "only a removal"},
		{"POST " + c.Path + "/objects", nil, 400, "needs uid"},
		{"POST " + c.Path + "/objects", other, 404, "with the UID another"},
		{"POST " + c.Path + "/objects", wire.Record{UID: "u", Kind: "Nothing", Name: "a"}, 404, "does not serve"},
		{"POST " + c.Path + "/objects", wire.Record{UID: "u", Kind: "cm", Namespace: ns, Name: "../b"}, 400, "no object can be named"},
		{"POST " + c.Path + "/objects/unheard-of/claim", nil, 404, "no record"},
		{"POST " + c.Path + "/release", nil, 400, "every object"},
		{"POST " + c.Path + "/release?kind=", nil, 400, "empty"},
		{"POST " + c.Path + "/release?kind=.", nil, 400, "nothing comes before the group"},
		{"POST " + c.Path + "/release", map[string]any{"kind": "cm", "name": ""}, 400, "it is empty"},
		{"POST " + c.Path + "/release", map[string]any{"kind": "cm", "Name": ""}, 400, "Name"},
		{"POST " + c.Path + "/release", map[string]any{"kind": "cm", "uids": nil}, 400, "uids is null"},
		{"POST " + c.Path + "/claim", map[string]any{"kind": "cm", "origin": ""}, 400, "bad origin"},
		{"POST " + c.Path + "/claim?namespace=", nil, 400, "give a kind or names"},
		{"GET " + c.Path + "/objects?kind=deploy.apps&group=batch", nil, 400, "not of the group"},
		{"POST " + c.Path + "/release", wire.Selection{UIDs: []string{made[0].UID(), "unheard-of"}}, 404, "no record"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		status, text := w.Daemon.Call(method, path, tc.body, nil)
		assert.Equal(t, tc.status, status, tc.request)
		assert.Contains(t, text, tc.cause, tc.request)
		assert.Contains(t, text, `"title":"`+http.StatusText(tc.status), tc.request)
	}
	assert.Equal(t, []string{"a", "b"}, names(w, c.Path+"/objects?state=live"))
	assert.Equal(t, model.Active, c.Phase())
}

func TestRecordIsSafeToRepeat(t *testing.T) {
	w := parallel(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	ours, released, bystander := w.Create(world.Deployment(ns, "a", 0)), w.Create(world.ConfigMap(ns, "b")), w.Create(world.ConfigMap(ns, "c"))
	for range 2 {
		w.Daemon.Post(c.Path+"/objects", recordOf(ours))
		w.Daemon.Post(c.Path+"/objects", wire.Record{UID: ours.UID(), Group: "apps", Kind: "Deployment", Namespace: ns, Name: "a"})
		w.Daemon.Post(c.Path+"/objects", recordOf(released))
		w.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	}
	w.Daemon.Post(c.Path+"/objects", recordOf(released))
	history := get[wire.History](w, "/objects/"+ours.UID())
	require.Len(t, history.Items, 1)
	assert.Equal(t, model.EventCreated, history.Items[0].Type)
	assert.True(t, strings.HasPrefix(history.Items[0].User, "local"))

	c.Remove()
	w.AwaitGone(ours)
	w.AssertAlive(released, bystander)
	w.Daemon.Post(c.Path+"/objects", recordOf(ours))
	assert.Equal(t, "deleted", c.Row("receipt", ours).Outcome)
}

func TestPlanPagesComeFromOneSnapshot(t *testing.T) {
	w := parallel(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	made := c.Install(world.ConfigMap(ns, "b"), world.ConfigMap(ns, "c"), world.ConfigMap(ns, "gone"), world.Claim(ns, "data"))
	w.Delete(made[2])
	world.Until(t, "the delete to be recorded", func() bool { return c.Row("objects", made[2]).State == "gone" })

	inventory, ctx := client.Local(w.Daemon.Dir), context.Background()
	first, err := inventory.Plan(ctx, keyOf(c), client.Filter{Limit: 1})
	require.NoError(t, err)
	c.One(world.ConfigMap(ns, "a"))
	rest, err := inventory.Plan(ctx, keyOf(c), client.Filter{Continue: first.Continue})
	require.NoError(t, err)

	var lines []string
	for _, v := range append(first.Items, rest.Items...) {
		lines = append(lines, strings.TrimSpace(string(v.Action)+" "+v.Name+" "+string(v.Reason)))
	}
	assert.Equal(t, []string{"delete b", "delete c", "keep data volume", "none gone"}, lines)
	assert.Equal(t, wire.PlanTotals{Delete: 2, Keep: 1, None: 1}, rest.Totals)
	assert.Equal(t, model.Active, rest.Phase)
	assert.Equal(t, []string{"a", "b", "c"}, names(w, c.Path+"/plan?action=delete&limit=2"))
}

func TestEachIncarnationKeepsItsReceipt(t *testing.T) {
	w := parallel(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	c.Install(world.ConfigMap(ns, "first"), world.ConfigMap(ns, "kept").With(world.KeepMarker))
	assert.Nil(t, get[wire.Receipt](w, c.Path+"/receipt").Removal)
	c.Remove()
	assert.Equal(t, wire.ReceiptTotals{Deleted: 1, Kept: 1}, get[wire.Receipt](w, c.Path+"/receipt?limit=1").Totals)

	c.Anchor = w.Create(world.ConfigMap(world.Home, c.Name))
	c.AwaitReady()
	c.Install(world.ConfigMap(ns, "second"), world.ConfigMap(ns, "third"))
	c.Remove()
	assert.Equal(t, []string{"first"}, names(w, c.Path+"/receipt?incarnation=1&outcome=deleted"))
	assert.Equal(t, []string{"second", "third"}, names(w, c.Path+"/receipt?outcome=deleted&limit=1"))
	assert.Equal(t, wire.ReceiptTotals{Deleted: 2, Kept: 1}, get[wire.Receipt](w, c.Path+"/receipt").Totals)
}

func TestWatchResumesAfterARestart(t *testing.T) {
	w := world.New(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	before := c.One(world.ConfigMap(ns, "before"))
	c.One(world.ConfigMap(ns, "a"))
	ctx, cancel := context.WithTimeout(context.Background(), world.Patience)
	defer cancel()

	var seen []string
	filter := client.Filter{Type: model.EventCreated, After: get[wire.History](w, "/objects/"+before.UID()).Items[0].Seq}
	for e, err := range client.Local(w.Daemon.Dir).Watch(ctx, keyOf(c), filter) {
		require.NoError(t, err)
		seen = append(seen, e.Name)
		switch e.Name {
		case "a":
			c.Spawn(world.ConfigMap(ns, "b"))
		case "b":
			w.Daemon.Kill()
			c.Spawn(world.ConfigMap(ns, "c"))
			w.Daemon.Start()
		}
		if len(seen) == 3 {
			break
		}
	}
	assert.Equal(t, []string{"a", "b", "c"}, seen)

	info, err := os.Stat(filepath.Join(w.Daemon.Dir, "inventoryd.sock"))
	require.NoError(t, err)
	assert.Equal(t, os.ModeSocket|0o600, info.Mode())
}
