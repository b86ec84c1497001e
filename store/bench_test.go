package store

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

var benchEvents = flag.Int("events", 1_000_000, "how many events a benchmark's store gets")

func randomUID() string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", rand.Uint32(), rand.N(1<<16), rand.N(1<<16), rand.N(1<<16), rand.N(int64(1)<<48))
}

// lifeOf returns the events of a new object, with fields as long as the daemon's.
func lifeOf(cluster model.Key, types []model.EventType) (events []model.Event) {
	uid := randomUID()
	ref := model.Ref{UID: uid, Kind: "ConfigMap", Namespace: "team-" + cluster.Name, Name: "settings-x-default-x-" + uid[:8]}
	for _, t := range types {
		events = append(events, model.Event{Type: t, Cluster: cluster, Object: ref, ResourceVersion: "12345678", Written: epoch.Unix()})
	}
	events[0].Facts = &model.Facts{
		Origin: model.Created, Evidence: "seen as the system made it", Resource: "configmaps", Target: uid, Created: epoch.Unix(), Marked: true, Born: true,
	}
	return events
}

var (
	onlyCreated = []model.EventType{model.EventCreated}
	wholeLife   = []model.EventType{model.EventCreated, model.EventSynced, model.EventDeleteIntended, model.EventDeleted}
)

// flood has writers of 100 clusters append events, one to a job, and returns once all are durable.
// A writer that waits has one event under way at a time, like a client of the API. The others are like the watches.
func flood(b *testing.B, s *Store, writers int, wait bool, types []model.EventType) {
	var left atomic.Int64
	left.Store(int64(*benchEvents))
	var wg sync.WaitGroup
	done := func(err error) {
		if err != nil {
			b.Error(err)
		}
	}
	for range writers {
		wg.Go(func() {
			for left.Add(-int64(len(types))) >= 0 {
				for _, e := range lifeOf(model.Key{Namespace: "inventoryd-system", Name: fmt.Sprint("cluster-", rand.N(100))}, types) {
					record := func(tx *Tx) error {
						tx.Record(e.Cluster, e.Object.UID)
						tx.Append(e)
						return nil
					}
					if wait {
						done(s.Update(b.Context(), record))
					} else {
						s.Enqueue(record, done)
						s.Throttle(b.Context())
					}
				}
			}
		})
	}
	wg.Wait()
	require.NoError(b, s.Flush(b.Context()))
}

// cpuTime, unlike the clock, says little of what else the machine is doing.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkDurableEvents(b *testing.B) {
	for _, tc := range []struct {
		name    string
		writers int
		wait    bool
		types   []model.EventType
	}{
		{"watches/creates", 64, false, onlyCreated},
		{"watches/lives", 64, false, wholeLife},
		{"clients/creates", 2000, true, onlyCreated},
	} {
		b.Run(tc.name, func(b *testing.B) {
			var size int64
			start := cpuTime()
			for b.Loop() {
				dir := b.TempDir()
				s := must(Open(dir, Options{}))
				flood(b, s, tc.writers, tc.wait, tc.types)
				size = must(Get(s, (*Tx).Size))
				require.NoError(b, s.Close())
			}
			events := float64(b.N * *benchEvents)
			b.ReportMetric(events/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(cpuTime()-start)/events, "cpu-ns/event")
			b.ReportMetric(float64(size)/float64(*benchEvents), "bytes/event")
			b.ReportMetric(float64(size)/float64(*benchEvents/len(tc.types)), "bytes/object")
		})
	}
}

func BenchmarkOpen(b *testing.B) {
	for _, types := range [][]model.EventType{onlyCreated, wholeLife} {
		b.Run(fmt.Sprint(len(types), "-events-per-object"), func(b *testing.B) {
			dir := b.TempDir()
			s := must(Open(dir, Options{}))
			flood(b, s, 4, false, types)
			require.NoError(b, s.Close())
			start := cpuTime()
			for b.Loop() {
				s = must(Open(dir, Options{}))
				assert.NoError(b, s.Close())
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/open")
			b.ReportMetric((cpuTime()-start).Seconds()/float64(b.N), "cpu-s/open")
			b.ReportMetric(float64(must(os.Stat(Path(dir))).Size())/(1<<20), "file-MiB")

			with := heap()
			s.index = nil
			b.ReportMetric((with-heap())/float64(*benchEvents/len(types)), "heap-bytes/object")
			runtime.KeepAlive(s)
		})
	}
}

func heap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
