package mirror

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"inventoryd.dev/inventoryd/api/metrics"
	"inventoryd.dev/inventoryd/model"
)

// Metrics lists the syncer's, for the reference.
var Metrics []*metrics.Definition

func gauge(name, help string, labels ...string) *prometheus.Desc {
	d := &metrics.Definition{Name: "inventoryd_sync_" + name, Type: metrics.Gauge, Help: help, Labels: append([]string{"cluster_namespace", "cluster_name"}, labels...)}
	Metrics = append(Metrics, d)
	return prometheus.NewDesc(d.Name, d.Help, d.Labels, nil)
}

var (
	copiesGauge = gauge("copies", "Copies that the built-in syncer looks after, while it runs.", "kind")
	failedGauge = gauge("failed_objects", "Sources that have no right copy, and copies that cannot be deleted.", "kind", "reason")
	faultsGauge = gauge("failed_kinds", "Kinds in sync.resources that cannot be synced. A source that cannot be reached at all counts as one.")
)

// Describe is a prometheus.Collector's.
func (*Mirror) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{copiesGauge, failedGauge, faultsGauge} {
		out <- desc
	}
}

// Collect is a prometheus.Collector's.
func (m *Mirror) Collect(out chan<- prometheus.Metric) {
	for key, r := range m.runs.Range {
		cluster, s := key.(model.Key), r.(*run).summary.Load()
		add := func(desc *prometheus.Desc, n int, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), append([]string{cluster.Namespace, cluster.Name}, labels...)...)
		}
		add(faultsGauge, s.faults)
		for kind, n := range s.copies {
			add(copiesGauge, n, kind)
		}
		for f, n := range s.failures {
			add(failedGauge, n, f.kind, strings.ToLower(string(f.reason)))
		}
	}
}
