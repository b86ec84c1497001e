package scan

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// untrackedKey names the inventory in which a cluster's leaks are kept: dev.team-a.vcluster.untracked.
func (m *Monitor) untrackedKey(c *Cluster) model.Key {
	name := c.Dotted() + model.UntrackedSuffix
	if len(validation.IsDNS1123Subdomain(name)) > 0 { // a marker can hold any text
		name = fmt.Sprintf("%.8x.%s%s", sha256.Sum256([]byte(name)), c.Preset, model.UntrackedSuffix)
	}
	return model.Key{Namespace: m.Namespace, Name: name}
}

// record makes the store show the leaks of these clusters, and of no others that were never tracked.
func (m *Monitor) record(ctx context.Context, clusters []*Cluster) error {
	events, err := store.Get(m.Store, func(tx *store.Tx) (events []model.Event) {
		leaks := map[model.Key]map[string]bool{}
		for _, c := range clusters {
			key := m.untrackedKey(c)
			leaks[key] = map[string]bool{}
			events = append(events, m.newLeaks(tx, key, c, leaks[key])...)
		}
		for stored := range tx.Clusters(m.Namespace, model.Key{}) {
			if neverTracked(stored) && stored.Remaining() > 0 {
				events = append(events, m.endedLeaks(tx, stored.Key, leaks[stored.Key])...)
			}
		}
		return events
	})
	if err != nil || len(events) == 0 {
		return err
	}
	return m.Store.Update(ctx, func(tx *store.Tx) error {
		for _, e := range events {
			if stored := tx.Cluster(e.Cluster); stored == nil || stored.Resource == "" {
				tx.Append(e)
			}
		}
		return nil
	})
}

func neverTracked(c *model.Cluster) bool { return c.Resource == "" && c.Tracking == model.Untracked }

// newLeaks adds the UID of each of a cluster's leaks to open, and returns the events for those that are news.
func (m *Monitor) newLeaks(tx *store.Tx, key model.Key, c *Cluster, open map[string]bool) (events []model.Event) {
	advice := fmt.Sprintf("%s was never tracked, and %s: `inventoryd scan --clean` deletes what it left", c, c.Evidence)
	for _, f := range c.Findings {
		if f.Leak == "" || accountedFor(tx, key, f.UID) {
			continue
		}
		open[f.UID] = true
		known := tx.Record(key, f.UID)
		if known != nil && (known.Leaked() || known.ReleasedBy != "") {
			continue
		}
		e := model.Event{Type: model.EventFor(f.Origin), Cluster: key, Object: f.Ref, Facts: new(f.Facts)}
		e.Facts.Target = m.Home.ID
		if known != nil && known.State == model.Gone {
			e.Type = model.EventReappeared
		}
		leak := model.Event{Type: model.EventLeaked, Cluster: key, Object: f.Ref, Reason: f.Leak, Detail: advice}
		if f.Leak != model.ReasonUntracked {
			leak.Detail = f.Keep.Detail
		}
		events = append(events, e, leak)
	}
	if len(events) > 0 && tx.Cluster(key) == nil {
		events = slices.Insert(events, 0, model.Event{Type: model.EventClusterChanged, Cluster: key, ClusterState: new(phase.NeverTracked(advice)), Detail: advice})
	}
	return events
}

// accountedFor tells whether another inventory already says why an object is still there.
func accountedFor(tx *store.Tx, self model.Key, uid string) bool {
	return slices.ContainsFunc(tx.Holders(uid), func(key model.Key) bool {
		r := tx.Record(key, uid)
		return key != self && !neverTracked(tx.Cluster(key)) && (r.Stay != nil || r.State == model.Released || r.Origin == model.Adopted)
	})
}

// endedLeaks returns the events for a cluster's objects that have gone, or are no longer among its open leaks.
func (m *Monitor) endedLeaks(tx *store.Tx, key model.Key, open map[string]bool) (events []model.Event) {
	var survey *observe.Survey
	if m.session != nil {
		survey = m.session.Current()
	}
	for r := range tx.Records(key, store.Filter{Remaining: true}) {
		e := model.Event{Cluster: key, Object: r.Ref}
		switch {
		case open[r.UID]:
		case survey != nil && survey.Fault(r.Ref) != nil:
		case survey != nil && m.session.Cached(r.UID) == nil:
			e.Type = model.EventDeleted
			events = append(events, e)
		case r.State == model.Live:
			released, inherited := e, e
			released.Type, released.Detail, inherited.Type = model.EventReleased, "it is no longer known to be left behind", model.EventInherited
			events = append(events, released, inherited)
		}
	}
	return events
}
