// Package metrics serves /metrics, /healthz and /readyz. It only reads: each
// gauge is taken from the store and the controller at the time of the scrape.
package metrics

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/mirror"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Metrics counts what happens in one run of the daemon.
type Metrics struct {
	registry          *prometheus.Registry
	deletes           *prometheus.CounterVec
	removals, commits prometheus.Histogram
}

// New returns metrics that also cover the process and the Go runtime.
func New() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		deletes:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: deletes.Name, Help: deletes.Help}, deletes.Labels),
		removals: removalDuration.histogram([]float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 24 * 3600}),
		commits:  commitDuration.histogram(prometheus.ExponentialBuckets(0.0005, 2, 15)),
	}
	// A counter that first appears at 1 has no increase.
	for _, answer := range collect.Answers {
		m.deletes.WithLabelValues(string(answer))
	}
	runtime := collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile("^/gc/heap/live:")}))
	m.registry.MustRegister(m.deletes, m.removals, m.commits, runtime, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Deleted counts a DELETE.
func (m *Metrics) Deleted(answer collect.Answer) { m.deletes.WithLabelValues(string(answer)).Inc() }

// Removed counts a finished removal.
func (m *Metrics) Removed(took time.Duration) { m.removals.Observe(took.Seconds()) }

// Committed counts a transaction of the store.
func (m *Metrics) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// Controller is what a scrape asks of a lifecycle.Controller.
type Controller interface {
	Err() error
	Snapshot(model.Key) *lifecycle.Snapshot
}

// Sources are what the gauges are read from.
type Sources struct {
	Store          *store.Store
	Hub            *observe.Hub
	Controller     Controller
	Syncer         *mirror.Mirror
	Version, Shard string
	ObserveOnly    bool
	// UndoSize returns that of the saved manifests.
	UndoSize func() int64
	// Now defaults to time.Now.
	Now func() time.Time
}

// concurrentScrapes bounds the work that a port with no authentication can be asked for.
const concurrentScrapes = 8

// Handler serves the three routes.
func (m *Metrics) Handler(s Sources) http.Handler {
	if s.Now == nil {
		s.Now = time.Now
	}
	gauges := prometheus.NewRegistry()
	gauges.MustRegister(&inventory{Sources: s})

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{m.registry, gauges}, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes}))
	// A restart cures neither a full disk nor an absent API server, and would lose the credentials in memory.
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(func() error { return cmp.Or(s.Store.Err(), s.Controller.Err()) }))
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
