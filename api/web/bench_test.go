package web

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// BenchmarkViews times each view to its last byte, through the API's socket, with 1,000 clusters. Of these, 200
// have 50 leaks each, one has 20,000 live objects and one a receipt of as many. Making a plan reads the target,
// and is not timed. Sending it is.
func BenchmarkViews(b *testing.B) {
	const objects = 20_000
	f := newFixture(b)
	object := func(cluster string, n int) model.Event {
		kind := []string{"Deployment", "ReplicaSet", "Pod", "ConfigMap", "Secret"}[n%5]
		e := creates(cluster, model.Ref{UID: fmt.Sprintf("%s-0000-0000-%012d", cluster, n), Kind: kind, Namespace: fmt.Sprint("team-", n/500), Name: fmt.Sprint("object-", n)})
		if kind == "ReplicaSet" || kind == "Pod" {
			e.Facts.Origin, e.Facts.Parent = model.Derived, fmt.Sprintf("%s-0000-0000-%012d", cluster, n-1)
		}
		return e
	}
	var events []model.Event
	for n := range 998 {
		name, phase := fmt.Sprint("cluster-", n), []model.Phase{model.Active, model.Active, model.Active, model.Scheduled, model.Blocked}[n%5]
		events = append(events, enters(name, model.ClusterState{Phase: phase, RemoveAt: model.At(time.Now().Add(time.Duration(n) * time.Hour))}))
		for i := 0; phase == model.Blocked && i < 50; i++ {
			events = append(events, object(name, i), then(object(name, i), model.EventLeaked, model.ReasonStuck, "a finalizer holds it"))
		}
	}
	events = append(events, enters("large", model.ClusterState{Phase: model.Active}), enters("ended", model.ClusterState{Phase: model.Removed}))
	var plan []wire.Verdict
	for n := range objects {
		live, ended := object("large", n), object("ended", n)
		events = append(events, live, ended, then(ended, model.EventDeleteIntended, "", ""), then(ended, model.EventDeleted, "", ""))
		verdict := deletion(live.Object)
		verdict.Parent, verdict.TakenBy = live.Facts.Parent, new(ref("Namespace", "", live.Object.Namespace))
		plan = append(plan, verdict)
	}
	for batch := range slices.Chunk(events, 5000) {
		f.append(batch...)
	}
	f.plan = func() ([]wire.Verdict, error) { return plan, nil }

	fixed := func(path string) func() string { return func() string { return path } }
	withinPlan := func(query string) func() string {
		return func() string { return f.view("/clusters/home/large").links("20,000 To delete")[0] + query }
	}
	for _, view := range []struct {
		name string
		path func() string
	}{
		{"fleet", fixed("/")},
		{"fleet-search", fixed("/?q=cluster-9&show=leaking")},
		{"plan", fixed("/clusters/home/large")},
		{"plan-search", withinPlan("&q=object-19")},
		{"plan-branch", withinPlan("&under=namespace:team-7&kind=Deployment")},
		{"receipt", fixed("/clusters/home/ended")},
		{"inventory", fixed("/clusters/home/large?view=inventory")},
		{"object", fixed("/objects/" + object("ended", 2).Object.UID)},
		{"find", fixed("/objects?name=object-7")},
	} {
		b.Run(view.name, func(b *testing.B) {
			path := view.path()
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				shown := f.view(path)
				took = append(took, time.Since(start))
				require.NotContains(b, shown, "empty red", "a failure was timed")
				require.NotContains(b, shown, "empty grey", "an empty view was timed")
			}
			slices.Sort(took)
			b.ReportMetric(took[0].Seconds()*1000, "min-ms")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
