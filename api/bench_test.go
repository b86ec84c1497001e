package api

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// BenchmarkPages times pages of the default size, to the last byte over loopback,
// with a million events and 100,000 live objects in one cluster. With -short the
// store is a twentieth of that. Making a plan reads the target, and is not timed.
func BenchmarkPages(b *testing.B) {
	const eventsEach, batch = 10, 1000
	objects := 100_000
	if testing.Short() {
		objects /= 20
	}
	f, kinds := newFixture(b), []string{"ConfigMap", "Secret", "Pod", "Service"}
	object := func(n int) model.Event { return created(dev, kinds[n%len(kinds)], n) }
	var events []model.Event
	for n := range 1000 {
		events = append(events, phase(model.Key{Namespace: "fleet", Name: fmt.Sprint("c", n)}, model.Active))
	}
	f.append(append(events, phase(dev, model.Blocked))...)
	var halfway time.Time
	for round := range eventsEach {
		for from := 0; from < objects; from += batch {
			events = events[:0]
			for n := from; n < from+batch; n++ {
				switch {
				case round == 0:
					events = append(events, object(n))
				case round == eventsEach-1 && n%10 == 0:
					events = append(events, then(object(n), model.EventLeaked, model.ReasonStuck))
				default:
					events = append(events, then(object(n), model.EventSynced, ""))
				}
			}
			f.append(events...)
		}
		if round == eventsEach/2 {
			halfway = time.Now()
		}
	}
	plan := &wire.Plan{Cluster: dev}
	for n := range objects {
		plan.Items = append(plan.Items, wire.Verdict{Ref: object(n).Object, Origin: model.Created, Action: model.Delete})
	}

	const cluster = "/clusters/home/dev"
	fixed := func(path string) func() string { return func() string { return path } }
	for _, list := range []struct {
		name string
		path func() string
	}{
		{"clusters", fixed("/clusters?")},
		{"objects", fixed(cluster + "/objects?")},
		{"objects-by-kind", fixed(cluster + "/objects?kind=cm&state=live")},
		{"objects-none-match", fixed(cluster + "/objects?origin=adopted")},
		{"objects-by-name", fixed("/objects?kind=cm&name=object-4")},
		{"objects-at", fixed(cluster + "/objects?at=" + url.QueryEscape(halfway.Format(time.RFC3339Nano)))},
		{"events", func() string { return fmt.Sprint(cluster, "/events?after=", rand.IntN(objects*eventsEach)) }},
		{"events-none-match", fixed(cluster + "/events?type=Adopted")},
		{"history", func() string { return "/objects/" + object(rand.IntN(objects)).Object.UID + "?" }},
		{"leaks", fixed("/leaks?")},
		{"receipt", fixed(cluster + "/receipt?")},
		{"plan", fixed(cluster + "/plan?")},
	} {
		b.Run(list.name, func(b *testing.B) {
			var took []time.Duration
			path, token := "", ""
			for b.Loop() {
				if token == "" {
					path = list.path()
					if list.name == "plan" {
						token = tokenFor(b, "/v1"+cluster+"/plan", cursor{position: 1, of: f.plans.put(plan)})
					}
				}
				start := time.Now()
				response := f.open(path + "&continue=" + token)
				body, err := io.ReadAll(response.Body)
				took = append(took, time.Since(start))
				require.NoError(b, err)
				require.NoError(b, response.Body.Close())
				require.Equal(b, http.StatusOK, response.StatusCode, "%.200s", body)
				var page struct{ Continue string }
				require.NoError(b, json.Unmarshal(body, &page))
				token = page.Continue
			}
			slices.Sort(took)
			for unit, i := range map[string]int{"p50-ms": len(took) / 2, "p99-ms": len(took) * 99 / 100, "max-ms": len(took) - 1} {
				b.ReportMetric(took[i].Seconds()*1000, unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
