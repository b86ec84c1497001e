package offboard

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var objects = flag.Int("objects", 5000, "the size of the removal that runs beside BenchmarkAdmission")

// BenchmarkAdmission times the webhook's answer over TLS, as the API server would
// ask: on an idle daemon, and while it removes another cluster. A server that
// does nothing is timed alongside, to show the share of waiting for a core.
func BenchmarkAdmission(b *testing.B) {
	s := alone(b)
	c := s.cluster(protect)
	registration, err := s.Conn.Typed().AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(context.Background(), s.registration().GetName(), metav1.GetOptions{})
	require.NoError(b, err)
	target := registration.Webhooks[0].ClientConfig
	client, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: target.CABundle}})
	require.NoError(b, err)
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "1", Operation: admissionv1.Delete, DryRun: new(true), OldObject: runtime.RawExtension{Object: c.Anchor.Unstructured},
		Kind: metav1.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Resource: metav1.GroupVersionResource{Version: "v1", Resource: "configmaps"},
	}})
	require.NoError(b, err)
	const refusal = "would be scheduled"
	control := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, refusal) }))
	control.EnableHTTP2 = true
	control.StartTLS()
	defer control.Close()
	ask := func(client *http.Client, url string) time.Duration {
		time.Sleep(time.Millisecond)
		began := time.Now()
		response, err := client.Post(url, "application/json", bytes.NewReader(body))
		require.NoError(b, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		took := time.Since(began)
		require.NoError(b, err)
		require.Contains(b, string(answer), refusal)
		return took
	}

	var idle, busy, nothing []time.Duration
	for b.Loop() {
		leaving, namespace := s.cluster(""), s.NewNamespace()
		configMaps := s.Resource(world.ConfigMap(namespace, ""))
		var g errgroup.Group
		g.SetLimit(16)
		for i := range *objects {
			g.Go(func() error {
				o := world.ConfigMap(namespace, fmt.Sprint("c", i)).With("%s", leaving.Marker())
				_, err := configMaps.Create(context.Background(), o.Unstructured, metav1.CreateOptions{FieldManager: world.Manager})
				return err
			})
		}
		require.NoError(b, g.Wait())
		leaving.One(world.ConfigMap(namespace, "last"))
		for range 1000 {
			idle = append(idle, ask(client, *target.URL))
		}
		for s.Delete(leaving.Anchor); leaving.Phase() != model.Removed; {
			for range 20 {
				busy, nothing = append(busy, ask(client, *target.URL)), append(nothing, ask(control.Client(), control.URL))
			}
		}
	}
	for name, times := range map[string][]time.Duration{"idle": idle, "removing": busy, "control": nothing} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-p50-ms")
		b.ReportMetric(times[len(times)*99/100].Seconds()*1000, name+"-p99-ms")
	}
	b.ReportMetric(0, "ns/op")
}
