package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// inventory collects the gauges.
type inventory struct {
	Sources
	mu    sync.Mutex
	stays map[model.Key]*staySummary
}

// Describe says nothing, which makes this an unchecked collector: Catalog describes it.
func (*inventory) Describe(chan<- *prometheus.Desc) {}

// Collect fails the scrape if the store cannot be read: missing series would resolve their alerts in silence.
func (v *inventory) Collect(ch chan<- prometheus.Metric) {
	out := samples(ch)
	stored, err := v.read(out)
	if err != nil {
		out <- prometheus.NewInvalidMetric(leakedObjects.desc, err)
		return
	}
	s := scrape{samples: out, now: model.At(v.Now()), observeOnly: v.ObserveOnly, phases: map[model.Phase]int{}, unreadable: map[*observe.Session][2]int{}}
	for _, c := range stored {
		s.cluster(c, v.Controller.Snapshot(c.Key))
	}
	for _, phase := range model.Phases {
		out.add(clusters, float64(s.phases[phase]), string(phase))
	}

	out.add(massRemoval, float64(s.braked))

	for _, syncer := range v.Syncer.Stats() {
		out.addSyncer(syncer)
	}
	stats := v.Hub.Stats()
	out.add(watches, float64(stats.Watching), "healthy")
	out.add(watches, float64(stats.Failing), "failing")
	out.add(cachedObjects, float64(stats.Cached))
	out.add(undoSize, float64(v.UndoSize()))
	out.add(storeWritable, oneIf(v.Store.Err() == nil))
	out.add(leading, oneIf(v.Controller.Err() == nil))
	out.add(buildInfo, 1, v.Version, v.Shard)
}

type storedCluster struct {
	*model.Cluster
	stays *staySummary
}

// read takes all that comes from the store from one snapshot.
func (v *inventory) read(out samples) (stored []storedCluster, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	stays := map[model.Key]*staySummary{}
	err = v.Store.View(func(tx *store.Tx) error {
		for c := range tx.Clusters("", model.Key{}) {
			if c.Leaks > 0 || (c.Remaining() > 0 && (len(c.Removals) > 0 || c.StaySeq != 0)) {
				stays[c.Key] = v.stays[c.Key].refreshed(tx, c)
			}
			stored = append(stored, storedCluster{c, stays[c.Key]})
		}
		out.add(storeSize, float64(tx.Size()))
		out.add(storeEvents, float64(tx.Head()))
		return nil
	})
	v.stays = stays
	return stored, err
}

// scrape is what the clusters of one scrape share.
type scrape struct {
	samples
	now         model.Instant
	phases      map[model.Phase]int
	braked      int
	observeOnly bool
	// unreadable counts each target's denied and failing kinds once, however many clusters share it.
	unreadable map[*observe.Session][2]int
}

// cluster takes a nil snapshot while the controller has not reached the cluster.
func (s *scrape) cluster(c storedCluster, snapshot *lifecycle.Snapshot) {
	if c.Tracking == model.HandedOff {
		return // its new shard reports it
	}
	add := func(d *Definition, value float64, labels ...string) {
		s.add(d, value, append([]string{c.Namespace, c.Name}, labels...)...)
	}
	if c.stays != nil {
		for group, count := range c.stays.leaked {
			add(leakedObjects, float64(count), group.kind, string(group.reason))
		}
		for group, count := range c.stays.kept {
			add(keptObjects, float64(count), group.kind, string(group.reason))
		}
	}
	if c.Leaks > 0 {
		add(oldestLeakAge, seconds(c.stays.oldestLeak, s.now))
	}
	if c.Tracking == model.Untracked && c.Remaining() == 0 {
		return
	}
	for _, origin := range model.Origins {
		add(objects, float64(c.Objects[origin]), string(origin))
	}
	add(releasedObjects, float64(c.Released))
	if c.Tracking == model.Untracked {
		return
	}

	s.phases[c.Phase]++
	add(clusterPhase, 1, string(c.Phase))
	removeAt := c.RemoveAt
	// Each write by the system moves the deadline, and the store is not told of every move.
	if snapshot != nil && snapshot.Phase == model.Scheduled {
		removeAt = snapshot.RemoveAt
	}
	if c.HeldByBrake() && !s.observeOnly {
		s.braked++
	}
	manual := snapshot != nil && snapshot.Spec.Policy().Approval == v1alpha1.ApprovalManual
	byItself := c.Approval == model.Approved || (c.Approval == model.Unasked && !manual)
	if c.Phase == model.Scheduled && removeAt != 0 && byItself {
		add(timeUntilRemoval, seconds(s.now, removeAt))
	}
	// A tenant's cluster is left alone on purpose while the daemon only observes.
	if snapshot == nil || refusedAsTenant(snapshot) {
		return
	}
	add(clusterReady, oneIf(meta.IsStatusConditionTrue(snapshot.Conditions, v1alpha1.ConditionReady)))
	if t := snapshot.Tracker; t != nil {
		counts, known := s.unreadable[t.Session]
		if !known {
			denied, failing := t.Current().Unreadable()
			counts = [2]int{len(denied), len(failing)}
			s.unreadable[t.Session] = counts
		}
		add(unreadableKinds, float64(counts[0]), "denied")
		add(unreadableKinds, float64(counts[1]), "failing")
	}
}

// seconds is never negative, whatever was done to the clock.
func seconds(from, to model.Instant) float64 { return max(0, to.Time().Sub(from.Time()).Seconds()) }

func refusedAsTenant(snapshot *lifecycle.Snapshot) bool {
	ready := meta.FindStatusCondition(snapshot.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == access.ObserveOnly
}
