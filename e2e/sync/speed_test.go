package sync

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

var objects = flag.Int("objects", 1000, "how many objects BenchmarkFirstSync copies")

// BenchmarkFirstSync reports the median time of a first sync over that of
// creating as many objects directly, 64 at a time, and the writes of a restart.
func BenchmarkFirstSync(b *testing.B) {
	w, from := world.New(b), source(b)
	example := world.PriorityClass("", 0)
	createAll := func(k *world.Kube, batch string) {
		var g errgroup.Group
		g.SetLimit(kube.InFlight)
		client := k.Resource(example)
		for i := range *objects {
			g.Go(func() error {
				o := world.PriorityClass(fmt.Sprintf("%s-%d", batch, i), i)
				o.SetLabels(map[string]string{"batch": batch})
				_, err := client.Create(b.Context(), o.Unstructured, metav1.CreateOptions{})
				return err
			})
		}
		require.NoError(b, g.Wait())
	}
	// Both sides are timed up to the last event of a watch, so both pay for one.
	timed := func(selector string, n int, start func()) time.Duration {
		client := w.Conn.Metadata.Resource(schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"))
		now, err := client.List(b.Context(), metav1.ListOptions{Limit: 1})
		require.NoError(b, err)
		ctx, cancel := context.WithTimeout(b.Context(), 5*world.Patience)
		defer cancel()
		changes, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
				o.LabelSelector = selector
				return client.Watch(ctx, o)
			},
		})
		require.NoError(b, err)
		defer changes.Stop()
		began := time.Now()
		// The server drops a watch that is not read.
		var watching errgroup.Group
		watching.Go(func() error {
			for range n {
				if e := <-changes.ResultChan(); e.Type != watch.Added {
					return fmt.Errorf("the watch gave %q: %v", e.Type, e.Object)
				}
			}
			return nil
		})
		start()
		require.NoError(b, watching.Wait())
		return time.Since(began)
	}
	createAll(from, world.Name())
	total := len(from.List(example, ""))
	secret := w.Create(w.KubeconfigSecret(world.Name(), from.Config))

	var ratios []float64
	var restartWrites float64
	for b.Loop() {
		batch := world.Name()
		direct := timed("batch="+batch, *objects, func() { createAll(w.Kube, batch) })
		// Each side starts with none.
		w.Delete(w.List(example, "batch="+batch)...)
		c := &tenant{Cluster: w.Cluster(""), source: from}
		c.key = model.Key{Namespace: world.Home, Name: c.Name}
		synced := timed(v1alpha1.CopyLabel+"="+match.CopyID(c.key), total, func() {
			w.Patch(world.Stranger, c.Tracked, "spec: {sync: {source: {kubeconfigSecretRef: {name: %s}}}}", secret.GetName())
		})
		b.Logf("direct %s, synced %s", direct, synced)
		ratios = append(ratios, synced.Seconds()/direct.Seconds())
		c.awaitSynced("Synced")

		before := writes(b, w.Kube, "priorityclasses")
		withMetrics(w)(c, "copies", `,kind="PriorityClass"`, total)
		restartWrites += writes(b, w.Kube, "priorityclasses") - before
		c.Remove()
		w.Delete(c.Tracked)
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "x-direct")
	b.ReportMetric(restartWrites, "restart-writes")
}
