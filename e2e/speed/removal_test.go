package speed

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var (
	turns      = flag.Int("turns", 5, "how many times each removal and each flood is timed; three at most above 2,000 objects")
	peersUpTo  = flag.Int("peers-up-to", 2000, "the largest removal that Helm and kubectl are timed on")
	roundTrips = []time.Duration{0, 30 * time.Millisecond}
)

// compare times removals and floods of the same shape in turn, and returns the
// removals' median. The daemon is down during a flood. Its first removal after
// that is timed apart, since it reads bodies that later ones find in memory.
func compare(b *testing.B, r *rig, create shape, n int) time.Duration {
	var firsts, removals, floods, others []time.Duration
	var cpu float64
	turns := *turns
	if n > 2000 {
		turns = min(turns, 3)
	}
	remove := func() (took time.Duration, cpu float64) {
		c := r.Cluster("")
		objects := create(r, c.Name, n)
		r.awaitRecorded(len(objects))
		r.settle()
		cpu -= sum(b, r.daemonMetrics(), "process_cpu_seconds_total", nil)
		stop := r.readMeanwhile(&others)
		took = r.timeRemoval(c)
		stop()
		cpu += sum(b, r.daemonMetrics(), "process_cpu_seconds_total", nil)
		require.Nil(b, r.Get(objects[len(objects)-1]))
		return took, cpu
	}
	for range turns {
		first, _ := remove()
		took, spent := remove()
		firsts, removals, cpu = append(firsts, first), append(removals, took), cpu+spent

		r.Daemon.Stop()
		floods = append(floods, r.flood(r.far, create(r, world.Name(), n)))
		r.start()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(removals).Seconds(), "s")
	b.ReportMetric(median(floods).Seconds(), "flood-s")
	b.ReportMetric(float64(median(removals))/float64(median(floods)), "x-flood")
	b.ReportMetric(float64(median(firsts))/float64(median(floods)), "first-x-flood")
	b.ReportMetric(cpu/float64(turns), "daemon-cpu-s")
	b.ReportMetric(milliseconds(percentile(others, 100)), "slowest-other-GET-ms")
	return median(removals)
}

// readMeanwhile times another client's requests until the returned function is called.
func (r *rig) readMeanwhile(times *[]time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	failed := make(chan error)
	go func() {
		for {
			start := time.Now()
			_, err := r.Conn.Metadata.Resource(kube.Namespaces).Get(context.Background(), "default", metav1.GetOptions{})
			*times = append(*times, time.Since(start))
			select {
			case <-time.After(200 * time.Millisecond):
				if err == nil {
					continue
				}
			case <-ctx.Done():
			}
			failed <- err
			return
		}
	}()
	return func() { cancel(); require.NoError(r.T, <-failed) }
}

func BenchmarkRemoval(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		for _, rtt := range roundTrips {
			b.Run(fmt.Sprintf("objects=%d/rtt=%s", n, rtt), func(b *testing.B) {
				r := newHost(b, rtt)
				took := compare(b, r, mixed, n)
				r.Daemon.Stop()
				if n <= *peersUpTo {
					b.ReportMetric(float64(r.timeHelm(n))/float64(took), "helm-x")
					b.ReportMetric(float64(r.timeKubectl(n))/float64(took), "kubectl-x")
				}
			})
		}
	}
}

func BenchmarkShapes(b *testing.B) {
	for _, tc := range []struct {
		name string
		shape
	}{{"namespaces", manyNamespaces}, {"custom", customResources}, {"owners", owners}} {
		b.Run(tc.name, func(b *testing.B) { compare(b, newHost(b, 0), tc.shape, 2000) })
	}
}

// BenchmarkSmallRemoval leaves out the first, which also reads bodies that the later ones find in memory.
func BenchmarkSmallRemoval(b *testing.B) {
	r := newHost(b, 0)
	var times []time.Duration
	var loads []load
	for range 1 + *turns {
		c := r.Cluster("")
		c.AwaitRecorded(mixed(r, c.Name, 10)...)
		r.settle()
		loads = append(loads, r.loadOf(func() { times = append(times, r.timeRemoval(c)) }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(median(times[1:])), "ms")
	b.ReportMetric(sum(b, r.daemonMetrics(), "inventoryd_watches", nil), "kinds")
	b.ReportMetric(loads[len(loads)-1].lists, "LISTs")
	b.ReportMetric(loads[len(loads)-1].bytes/1e6, "MB")
	b.ReportMetric(loads[0].bytes/1e6, "first-MB")
}

// BenchmarkUndo times removals with and without saving, and undo against creating the same objects directly.
func BenchmarkUndo(b *testing.B) {
	r := newHost(b, 0)
	var saving, notSaving, undoing, creating []time.Duration
	remove := func(spec string) (*world.Cluster, time.Duration) {
		c := r.Cluster("%s", spec)
		objects := tenantMix(c.Name, r.NewNamespace(), 2000)
		creating = append(creating, r.timeCreates(world.Manager, objects))
		r.awaitRecorded(len(objects))
		r.settle()
		return c, r.timeRemoval(c)
	}
	for range *turns {
		_, took := remove("removal: {undoFor: 0s}")
		notSaving = append(notSaving, took)
		c, took := remove("")
		saving = append(saving, took)

		start := time.Now()
		out := r.Daemon.Run("undo", world.Home+"/"+c.Name, "--yes", "--kubeconfig", r.Kubeconfig)
		undoing = append(undoing, time.Since(start))
		require.Contains(b, out.Stdout, "2000 restored", out.Stderr)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(median(saving))/float64(median(notSaving)), "x-not-saving")
	b.ReportMetric(median(undoing).Seconds(), "undo-s")
	b.ReportMetric(float64(median(undoing))/float64(median(creating)), "x-creating")
}

// BenchmarkBlocked counts the lists while removals wait for a finalizer, on objects that are written five times a second.
func BenchmarkBlocked(b *testing.B) {
	const watched = 30 * time.Second
	r := newHost(b, 0)
	namespace := r.NewNamespace()
	var held []*world.Object
	for _, n := range []int{1, 10} {
		for _, c := range r.fleet(n-len(held), func(string) string { return "removal: {stuckAfter: 1s}" }) {
			held = append(held, c.One(world.ConfigMap(namespace, c.Name).With("metadata: {finalizers: [example.com/never]}")))
			r.Delete(c.Anchor)
			c.AwaitPhase(model.Blocked)
		}
		load := r.loadOf(func() {
			for start := time.Now(); time.Since(start) < watched; time.Sleep(200 * time.Millisecond) {
				for _, o := range held {
					r.Patch(world.Stranger, o, "metadata: {annotations: {at: '%s'}}", time.Since(start))
				}
			}
		})
		b.ReportMetric(load.lists*float64(time.Hour/watched), fmt.Sprintf("LISTs/h-of-%d", n))
	}
	b.ReportMetric(0, "ns/op")
}

func (r *rig) run(program, kubeconfig string, args ...string) time.Duration {
	path, err := programs.Find(context.Background(), program)
	require.NoError(r.T, err)
	cmd := exec.Command(path, append(args, "--kubeconfig", kubeconfig)...)
	cmd.Env = []string{"HOME=" + r.T.TempDir()}
	start := time.Now()
	out, err := cmd.CombinedOutput()
	require.NoError(r.T, err, "%.2000s", out)
	return time.Since(start)
}

func (r *rig) timeHelm(n int) time.Duration {
	name, namespace, chart := world.Name(), r.NewNamespace(), r.T.TempDir()
	objects := tenantMix(name, namespace, n)
	require.NoError(r.T, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	require.NoError(r.T, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: tenant, version: 1.0.0}"), 0o600))
	// Helm refuses a large file.
	files := map[int][]byte{}
	for i, o := range objects {
		text, err := o.MarshalJSON()
		require.NoError(r.T, err)
		files[i/1000] = append(append(files[i/1000], "---\n"...), text...)
	}
	for i, text := range files {
		require.NoError(r.T, os.WriteFile(filepath.Join(chart, "templates", fmt.Sprint(i, ".yaml")), text, 0o600))
	}
	r.run("helm", r.Kubeconfig, "install", name, chart, "--namespace", namespace, "--disable-openapi-validation", "--qps", "10000", "--burst-limit", "10000")
	took := r.run("helm", r.kubeconfig, "uninstall", name, "--namespace", namespace)
	require.Nil(r.T, r.Get(objects[0]))
	return took
}

func (r *rig) timeKubectl(n int) time.Duration {
	name := world.Name()
	objects := mixed(r, name, n)
	took := r.run("kubectl", r.kubeconfig, "delete", "configmaps,secrets,serviceaccounts,roles,clusterroles,priorityclasses",
		"--namespace", objects[0].GetNamespace(), "--selector", world.Marker+"="+name, "--wait=false")
	require.Nil(r.T, r.Get(objects[0]))
	return took
}
