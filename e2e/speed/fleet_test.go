package speed

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// BenchmarkRecording times the way from a create's reply to its event on a stream, which sends only what is durable.
func BenchmarkRecording(b *testing.B) {
	r := newRig(b)
	c, namespace := r.Cluster(""), r.NewNamespace()
	response, err := r.Daemon.HTTP().Get("http://inventoryd/v1" + c.Path + "/events?watch=true")
	require.NoError(b, err)
	defer func() { _ = response.Body.Close() }()
	stream := bufio.NewScanner(response.Body)
	var times []time.Duration
	for i := range 1000 {
		o := c.Spawn(world.ConfigMap(namespace, fmt.Sprint("o", i)))
		replied := time.Now()
		for e := (world.Row{}); e.UID != o.UID(); {
			require.True(b, stream.Scan())
			if len(stream.Bytes()) > 0 {
				require.NoError(b, json.Unmarshal(stream.Bytes(), &e))
			}
		}
		times = append(times, time.Since(replied))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(median(times)), "p50-ms")
	b.ReportMetric(milliseconds(percentile(times, 99)), "p99-ms")
}

const mebibyte = 1 << 20

// liveHeap is what the daemon's next garbage collection leaves.
func (r *rig) liveHeap() float64 {
	read := func(name string) float64 { return sum(r.T, r.daemonMetrics(), name, nil) }
	last := read("go_memstats_last_gc_time_seconds")
	for deadline := time.Now().Add(3 * time.Minute); read("go_memstats_last_gc_time_seconds") == last; { // each scrape leaves garbage
		require.True(r.T, time.Now().Before(deadline), "the daemon collected no garbage")
	}
	return read("go_gc_heap_live_bytes")
}

// footprint is what the daemon holds on to. Its memory is the live heap and the goroutines' stacks.
type footprint struct{ memory, goroutines, series float64 }

func (r *rig) footprint() footprint {
	heap, text := r.liveHeap(), r.daemonMetrics()
	return footprint{heap + sum(r.T, text, "go_memstats_stack_inuse_bytes", nil), sum(r.T, text, "go_goroutines", nil), float64(bytes.Count(text, []byte("\ninventoryd_")))}
}

func BenchmarkMemory(b *testing.B) {
	r := newRig(b)
	c, total := r.Cluster(""), 0
	for _, n := range []int{10_000, 100_000} {
		for ; total < n; total += 10_000 {
			objects := tenantMix(fmt.Sprint(c.Name, "-", total), r.NewNamespace(), 10_000)
			for _, o := range objects {
				marked(c.Name, o).SetAnnotations(map[string]string{"example.com/applied": strings.Repeat("x", 1024)})
			}
			r.createAll(world.Manager, objects)
		}
		r.awaitRecorded(n)
		b.ReportMetric(r.liveHeap()/mebibyte, fmt.Sprintf("MiB-at-%d", n))

		start := time.Now()
		status, text := r.Daemon.Call("GET", c.Path+"/plan?limit=1", nil, nil)
		require.Equal(b, 200, status, text)
		b.ReportMetric(time.Since(start).Seconds(), fmt.Sprintf("plan-s-at-%d", n))
	}
	b.ReportMetric(0, "ns/op")
}

func watches(t testing.TB, k *world.Kube) float64 {
	return sum(t, serverMetrics(t, k), "apiserver_longrunning_requests", func(labels map[string]string) bool { return labels["verb"] == "WATCH" })
}

// restingCPU returns the daemon's CPU seconds once it has finished its earlier work.
func (r *rig) restingCPU() (cpu float64) {
	for before := -1.0; cpu-before > 0.1; {
		time.Sleep(2 * time.Second)
		before, cpu = cpu, sum(r.T, r.daemonMetrics(), "process_cpu_seconds_total", nil)
	}
	return cpu
}

func BenchmarkManyClusters(b *testing.B) {
	r := newRig(b)
	var clusters []*world.Cluster
	var costs, open []float64
	const events = 10_000
	for turn, n := range []int{10, 1000} {
		clusters = append(clusters, r.fleet(n-len(clusters), plain)...)
		objects := tenantMix(fmt.Sprint("of-", n), r.NewNamespace(), events)
		for i, o := range objects {
			marked(clusters[i%10].Name, o)
		}
		cpu := r.restingCPU()
		r.createAll(world.Manager, objects)
		time.Sleep(time.Second) // polling for the last events would count as their cost
		costs, open = append(costs, sum(b, r.daemonMetrics(), "process_cpu_seconds_total", nil)-cpu), append(open, watches(b, r.Kube))
		r.awaitRecorded((turn + 1) * events)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(costs[0]/events*1e6, "µs/event-at-10")
	b.ReportMetric(costs[1]/events*1e6, "µs/event-at-1000")
	b.ReportMetric(open[1]-open[0], "more-watches")
	b.ReportMetric(r.liveHeap()/mebibyte, "MiB")
}

// BenchmarkFleetRemoval removes 200 clusters at once, beside one that is blocked.
func BenchmarkFleetRemoval(b *testing.B) {
	for _, each := range []int{10, 100} {
		b.Run(fmt.Sprintf("objects=200x%d", each), func(b *testing.B) {
			r := newHost(b, 0)
			namespace, blocked := r.NewNamespace(), r.Cluster("removal: {stuckAfter: 1s}")
			blocked.Install(world.ConfigMap(namespace, "held").With("metadata: {finalizers: [example.com/never]}"))
			r.Delete(blocked.Anchor)
			blocked.AwaitPhase(model.Blocked)

			clusters := r.fleet(200, plain)
			create := func() (objects []*world.Object) {
				for _, c := range clusters {
					objects = append(objects, tenantMix(c.Name, namespace, each)...)
				}
				return r.createAll(world.Manager, objects)
			}
			r.awaitRecorded(len(create()))
			r.settle()
			took := r.timeRemoval(clusters...)
			r.Daemon.Stop()
			flood := r.flood(r.far, create())
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds(), "s")
			b.ReportMetric(flood.Seconds(), "flood-s")
			b.ReportMetric(float64(took)/float64(flood), "x-flood")
		})
	}
}

// BenchmarkRemoteTargets gives each cluster an address of its own for one member, so that none shares a connection.
func BenchmarkRemoteTargets(b *testing.B) {
	r, member := newRig(b), world.Own(b, controlplane.Options{NoControllers: true})
	(&rig{World: &world.World{T: b, Kube: member}}).installCRDs(memberCRDs)
	var links []*controlplane.Link
	var clusters []*world.Cluster
	before := r.footprint()
	for _, n := range []int{20, 50} {
		for len(clusters) < n {
			clusters = append(clusters, r.fleet(10, func(name string) string {
				link, err := controlplane.Delay(member.Config, 0)
				require.NoError(b, err)
				b.Cleanup(link.Close)
				links = append(links, link)
				return "target: {kubeconfigSecretRef: {name: " + r.Create(r.KubeconfigSecret(name, link.Config)).GetName() + "}}"
			})...)
		}
		var connections int
		for _, link := range links {
			connections += link.Connections()
		}
		now := r.footprint()
		b.ReportMetric((now.memory-before.memory)/mebibyte/float64(n), fmt.Sprintf("MiB/target-at-%d", n))
		b.ReportMetric((now.goroutines-before.goroutines)/float64(n), fmt.Sprintf("goroutines/target-at-%d", n))
		b.ReportMetric(sum(b, r.daemonMetrics(), "process_resident_memory_bytes", nil)/mebibyte, fmt.Sprintf("RSS-MiB-at-%d", n))
		b.ReportMetric(float64(connections)/float64(n), fmt.Sprintf("conns/target-at-%d", n))
	}
	links[0].Cut()
	r.Delete(clusters[0].Anchor)
	clusters[0].AwaitCondition(v1alpha1.ConditionBlocked, true, "")
	c := clusters[1]
	c.Target = member
	c.Install(world.PriorityClass(c.Name, 1))
	b.ReportMetric(milliseconds(r.timeRemoval(c)), "ms-beside-a-dead-one")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkPeakMemory removes 300 clusters at once, each with a PriorityClass that any Pod of the host might name.
func BenchmarkPeakMemory(b *testing.B) {
	r := newHost(b, 0)
	clusters, namespace := r.fleet(300, plain), r.NewNamespace()
	var objects []*world.Object
	for _, c := range clusters {
		objects = append(append(objects, tenantMix(c.Name, namespace, 9)...), marked(c.Name, world.PriorityClass(c.Name, 1)))
	}
	r.awaitRecorded(len(r.createAll(world.Manager, objects)))
	resident := func() float64 { return sum(b, r.daemonMetrics(), "process_resident_memory_bytes", nil) / mebibyte }
	before := resident()
	peak := before
	ctx, stop := context.WithCancel(b.Context())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for pace.Sleep(ctx, 250*time.Millisecond) {
			peak = max(peak, resident())
		}
	})
	took := r.timeRemoval(clusters...)
	stop()
	sampling.Wait()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(before, "MiB-before")
	b.ReportMetric(peak, "peak-MiB")
}

// BenchmarkComeAndGo holds the daemon after 1,000 clusters against what it was before them.
func BenchmarkComeAndGo(b *testing.B) {
	r := newHost(b, 0)
	r.Cluster("") // one stays, and so do the watches
	namespace := r.NewNamespace()
	r.settle()
	before := r.footprint()
	for range 5 {
		clusters := r.fleet(200, plain)
		var objects, tracked []*world.Object
		for _, c := range clusters {
			objects, tracked = append(objects, tenantMix(c.Name, namespace, 2)...), append(tracked, c.Tracked)
		}
		r.awaitRecorded(len(r.createAll(world.Manager, objects)))
		r.timeRemoval(clusters...)
		r.flood(r.Config, tracked)
	}
	time.Sleep(10 * time.Second)
	after := r.footprint()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(before.memory/mebibyte, "MiB-before")
	b.ReportMetric(after.memory/mebibyte, "MiB-after")
	b.ReportMetric(after.goroutines-before.goroutines, "more-goroutines")
	b.ReportMetric(after.series-before.series, "more-series")
}
