package metrics

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

var liveObjects = flag.Int("objects", 100_000, "live objects in BenchmarkScrape's store, each with ten events")

// BenchmarkScrape has one object in a hundred leaked. In "changing", a leak of
// every cluster changes between any two scrapes, so that nothing cached serves.
func BenchmarkScrape(b *testing.B) {
	for _, clusters := range []int{1, 100} {
		b.Run(fmt.Sprint("clusters=", clusters), func(b *testing.B) {
			f, each := newFixture(b), *liveObjects/clusters
			var touches, batch []model.Event
			for c := range clusters {
				key := model.Key{Namespace: "ops", Name: fmt.Sprint("c", c)}
				touches = append(touches, event(model.EventLeaked, key, c*each))
				for n := c * each; n < (c+1)*each; n++ {
					batch = append(append(batch, event(model.EventCreated, key, n)), slices.Repeat([]model.Event{event(model.EventSynced, key, n)}, 9)...)
					if n%100 == 0 {
						batch = append(batch, event(model.EventLeaked, key, n))
					}
					if len(batch) >= 4000 {
						f.append(batch...)
						batch = nil
					}
				}
			}
			f.append(batch...)
			b.Run("steady", func(b *testing.B) { f.measure(b, nil) })
			b.Run("changing", func(b *testing.B) { f.measure(b, touches) })
		})
	}
}

func (f *fixture) measure(b *testing.B, between []model.Event) {
	f.get("/metrics")
	var took []time.Duration
	for b.Loop() {
		b.StopTimer()
		f.append(between...)
		b.StartTimer()
		start := time.Now()
		require.Equal(b, http.StatusOK, f.get("/metrics").Code)
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}
