// Package speed holds the benchmarks that need a control plane, and the tests
// that inventoryd is a good guest on one.
package speed

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	watchtools "k8s.io/client-go/tools/watch"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestMain(m *testing.M) { world.Main(m) }

// rig is a daemon and its control plane, seen over a link with a round trip.
type rig struct {
	*world.World
	// far is the admin's configuration over the link, and kubeconfig its file.
	far        *rest.Config
	kubeconfig string
	metrics    string
}

// newRig has a bare control plane of its own.
func newRig(t testing.TB) *rig { return rigOn(t, world.Own(t, controlplane.Options{}), 0) }

func rigOn(t testing.TB, k *world.Kube, rtt time.Duration) *rig {
	r := &rig{far: k.Config, kubeconfig: k.Kubeconfig}
	if rtt > 0 {
		link, err := controlplane.Delay(k.Config, rtt)
		require.NoError(t, err)
		t.Cleanup(link.Close)
		r.far, r.kubeconfig = link.Config, world.WriteKubeconfig(t, link.Config)
	}
	var err error
	r.metrics, err = controlplane.FreeAddress()
	require.NoError(t, err)
	r.World = &world.World{T: t, Kube: k, Daemon: world.NewDaemon(t, r.kubeconfig)}
	r.start()
	return r
}

func (r *rig) start() { r.Daemon.Start("--metrics-listen", r.metrics) }

// collection is the path of an object's kind and namespace.
func collection(o *world.Object) string {
	path := "/apis/" + o.GetAPIVersion()
	if o.GetAPIVersion() == "v1" {
		path = "/api/v1"
	}
	if o.GetNamespace() != "" {
		path += "/namespaces/" + o.GetNamespace()
	}
	return path + "/" + strings.Replace(strings.ToLower(o.GetKind())+"s", "sss", "sses", 1)
}

const floodAtOnce = 128

// send makes one plain request for each object, many at a time, with nothing of client-go's around it.
func send(t testing.TB, config *rest.Config, objects []*world.Object, request func(*world.Object) (*http.Request, error), reply func(*world.Object, []byte) error) time.Duration {
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	warm, err := client.Get(config.Host + "/version")
	require.NoError(t, err)
	require.NoError(t, warm.Body.Close())

	var g errgroup.Group
	g.SetLimit(floodAtOnce)
	start := time.Now()
	for _, o := range objects {
		g.Go(func() error {
			req, err := request(o)
			if err != nil {
				return err
			}
			response, err := client.Do(req)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			if cascaded := req.Method == http.MethodDelete && response.StatusCode == http.StatusNotFound; response.StatusCode >= 300 && !cascaded {
				return fmt.Errorf("%s %s: %s: %q", req.Method, req.URL, response.Status, body)
			} else if err != nil || reply == nil {
				return err
			}
			return reply(o, body)
		})
	}
	require.NoError(t, g.Wait())
	return time.Since(start)
}

// createAll gives the objects their UIDs.
func (r *rig) createAll(manager string, objects []*world.Object) []*world.Object {
	r.timeCreates(manager, objects)
	return objects
}

func (r *rig) timeCreates(manager string, objects []*world.Object) time.Duration {
	return send(r.T, r.Config, objects, func(o *world.Object) (*http.Request, error) {
		body, err := o.MarshalJSON()
		if err != nil {
			return nil, err
		}
		req, err := http.NewRequest(http.MethodPost, r.Config.Host+collection(o)+"?fieldManager="+manager, bytes.NewReader(body))
		if err == nil {
			req.Header.Set("Content-Type", "application/json")
			req.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
		}
		return req, err
	}, func(o *world.Object, body []byte) error {
		var made struct{ Metadata struct{ UID types.UID } }
		err := json.Unmarshal(body, &made)
		o.SetUID(made.Metadata.UID)
		return err
	})
}

// flood deletes by name with no check at all. Its time is the API server's own limit.
func (r *rig) flood(config *rest.Config, objects []*world.Object) time.Duration {
	return send(r.T, config, objects, func(o *world.Object) (*http.Request, error) {
		req, err := http.NewRequest(http.MethodDelete, config.Host+collection(o)+"/"+o.GetName(), nil)
		if err == nil {
			req.Header.Set("Accept", "application/vnd.kubernetes.protobuf, application/json")
		}
		return req, err
	}, nil)
}

// timeRemoval returns the time from the anchors' DELETEs until a watch has shown every cluster as Removed.
func (r *rig) timeRemoval(clusters ...*world.Cluster) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	tracked := r.Resource(clusters[0].Tracked)
	// From the server's cache: a consistent list would delay the daemon's own by up to 100 ms.
	now, err := tracked.List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: kube.NameSelector(clusters[0].Name)})
	require.NoError(r.T, err)
	// A busy server ends a watch that falls behind.
	w, err := watchtools.NewRetryWatcherWithContext(ctx, now.GetResourceVersion(), kube.ListWatch(tracked, metav1.ListOptions{}))
	require.NoError(r.T, err)
	defer w.Stop()
	waiting := map[string]bool{}
	var anchors []*world.Object
	for _, c := range clusters {
		waiting[c.Name], anchors = true, append(anchors, c.Anchor)
	}

	start := time.Now()
	r.flood(r.Config, anchors)
	for len(waiting) > 0 {
		e, open := <-w.ResultChan()
		require.True(r.T, open, "%d clusters were not removed", len(waiting))
		if tc := (&world.Object{Unstructured: e.Object.(*unstructured.Unstructured)}); tc.Field("status", "phase") == string(model.Removed) {
			delete(waiting, tc.GetName())
		}
	}
	return time.Since(start)
}

// fleet makes many clusters at once, and waits until all are Ready.
func (r *rig) fleet(n int, spec func(name string) string) (clusters []*world.Cluster) {
	var anchors, tracked []*world.Object
	for range n {
		name := world.Name()
		c := &world.Cluster{World: r.World, Name: name, Path: "/clusters/" + world.Home + "/" + name, Target: r.Kube}
		c.Anchor, c.Tracked = world.ConfigMap(world.Home, name), world.TrackedCluster(world.Home, name).With("spec: {%s}", spec(name))
		clusters, anchors, tracked = append(clusters, c), append(anchors, c.Anchor), append(tracked, c.Tracked)
	}
	r.createAll(world.Stranger, anchors)
	r.createAll(world.Stranger, tracked)
	for _, c := range clusters {
		c.AwaitReady()
	}
	return clusters
}

func plain(string) string { return "" }

// awaitRecorded waits until the daemon holds that many live objects in all.
func (r *rig) awaitRecorded(n int) {
	world.Until(r.T, "the objects to be recorded", func() bool {
		time.Sleep(100 * time.Millisecond)
		return int(sum(r.T, r.daemonMetrics(), "inventoryd_objects", nil)) >= n
	})
}

func (r *rig) daemonMetrics() []byte {
	response, err := http.Get("http://" + r.metrics + "/metrics")
	require.NoError(r.T, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.T, err)
	return text
}

func serverMetrics(t testing.TB, k *world.Kube) []byte {
	text, err := k.Conn.REST.Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(context.Background())
	require.NoError(t, err)
	return text
}

// sum adds up the series of a counter, gauge or histogram whose labels pass a test, which may be nil.
func sum(t testing.TB, text []byte, name string, test func(labels map[string]string) bool) (total float64) {
	parser := expfmt.NewTextParser(prometheus.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	require.NoError(t, err)
	for _, m := range families[name].GetMetric() {
		labels := map[string]string{}
		for _, pair := range m.GetLabel() {
			labels[pair.GetName()] = pair.GetValue()
		}
		if test == nil || test(labels) {
			total += m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return total
}

func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*p/100]
}

func median(samples []time.Duration) time.Duration { return percentile(samples, 50) }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
