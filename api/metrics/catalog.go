package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Type is a metric's, as Prometheus spells it.
type Type string

// The types in use.
const (
	Gauge     Type = "gauge"
	Counter   Type = "counter"
	Histogram Type = "histogram"
)

// Definition describes one metric.
type Definition struct {
	Name   string
	Type   Type
	Help   string
	Labels []string

	desc *prometheus.Desc
}

// Catalog lists the metrics of this package, in the order of their declaration.
var Catalog []*Definition

func define(kind Type, name, help string, labels ...string) *Definition {
	d := &Definition{Name: "inventoryd_" + name, Type: kind, Help: help, Labels: labels}
	d.desc = prometheus.NewDesc(d.Name, help, labels, nil)
	Catalog = append(Catalog, d)
	return d
}

// perCluster avoids the label `namespace`, which Prometheus gives to the scraped pod's.
func perCluster(name, help string, labels ...string) *Definition {
	return define(Gauge, name, help, slices.Concat([]string{"cluster_namespace", "cluster_name"}, labels)...)
}

var (
	leakedObjects    = perCluster("leaked_objects", "Objects that outlived their cluster and were not kept on purpose. A series goes with its last leak.", "kind", "reason")
	keptObjects      = perCluster("kept_objects", "Objects that a removal left on purpose, and that are still there.", "kind", "reason")
	oldestLeakAge    = perCluster("oldest_leak_age_seconds", "Time since the cluster's oldest open leak was recorded.")
	objects          = perCluster("objects", "Live objects in the cluster's inventory, by origin.", "origin")
	releasedObjects  = perCluster("released_objects", "Objects that still exist and have been released from the cluster.")
	clusters         = define(Gauge, "clusters", "Clusters that have a TrackedCluster of this shard, by phase.", "phase")
	clusterPhase     = perCluster("cluster_phase", "1 for the phase that the cluster is in.", "phase")
	clusterReady     = perCluster("cluster_ready", "1 if the cluster's Ready condition is true, else 0.")
	timeUntilRemoval = perCluster("time_until_removal_seconds", "What is left of a Scheduled cluster's grace period, if its removal then starts by itself.")
	massRemoval      = define(Gauge, "mass_removal_clusters", "Clusters whose removal is held because many lost their anchors at once.")
	deletes          = define(Counter, "deletes_total", "DELETE requests for tracked objects, by outcome: accepted, missing, conflict, refused or failed.", "outcome")
	removalDuration  = define(Histogram, "removal_duration_seconds", "Time from a removal becoming due to the phase Removed.")
	watches          = define(Gauge, "watches", "Watches on all targets, by state: healthy or failing.", "state")
	unreadableKinds  = perCluster("unreadable_kinds", "Kinds that cannot be read on the cluster's target, by cause: denied or failing.", "cause")
	cachedObjects    = define(Gauge, "cached_objects", "Objects whose metadata the watches hold in memory, tracked or not.")
	storeSize        = define(Gauge, "store_size_bytes", "Size of the store's file, without the room that it has reserved for growth.")
	undoSize         = define(Gauge, "undo_size_bytes", "Size of the manifests that are saved for undo, beside the store.")
	storeEvents      = define(Counter, "store_events_total", "Events recorded since the store was created, pruned ones too.")
	commitDuration   = define(Histogram, "store_commit_duration_seconds", "Time that a transaction took, up to its last fsync.")
	storeWritable    = define(Gauge, "store_writable", "1 while the store can record, 0 while it cannot, as on a full disk.")
	leading          = define(Gauge, "leading", "1 while this daemon holds its shard's Lease and runs the clusters, else 0.")
	buildInfo        = define(Gauge, "build_info", "Always 1.", "version", "shard")

	syncCopies        = perCluster("sync_copies", "Copies that the built-in syncer looks after, while it runs.", "kind")
	syncFailedObjects = perCluster("sync_failed_objects", "Sources that have no right copy, and copies that cannot be deleted.", "kind", "reason")
	syncFailedKinds   = perCluster("sync_failed_kinds", "Kinds in sync.resources that cannot be synced. A source that cannot be reached at all counts as one.")
)

func (d *Definition) histogram(buckets []float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: d.Name, Help: d.Help, Buckets: buckets})
}

// samples takes the values of one scrape.
type samples chan<- prometheus.Metric

func (out samples) add(d *Definition, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if d.Type == Counter {
		kind = prometheus.CounterValue
	}
	m, err := prometheus.NewConstMetric(d.desc, kind, value, labels...)
	if err != nil {
		m = prometheus.NewInvalidMetric(d.desc, err)
	}
	out <- m
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
