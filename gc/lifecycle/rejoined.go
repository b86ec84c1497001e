package lifecycle

import (
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// clockSkew allows for a target's clock that is ahead.
const clockSkew = 2 * time.Second

// rejoined names an object which suggests that the member now serves another
// cluster, or returns "". Rules that go by name alone match every import of a
// member alike, so only the time of a creation can tell them apart.
func (p *pass) rejoined(cluster *model.Cluster) (string, error) {
	state, tracker := p.journal.state, p.tracker()
	if state.Vacated == 0 || cluster.LastWrite < state.Vacated || !p.orders.spec.Remote() || tracker == nil {
		return "", nil
	}
	since := state.Vacated.Add(clockSkew).Time().Unix()
	return store.Get(p.ctl.Store, func(tx *store.Tx) string {
		for r := range tx.Records(p.key, store.Filter{Origin: model.Created, State: model.Live}) {
			if r.Created > since && !preset.MadeForRemoval(r.Name) && matchedByNameAlone(tracker.Cached(r.UID), tracker.Rules()) && !cameBack(tx, cluster, r) {
				return r.String() + " was created after the cluster had gone, so the member may have joined again " +
					"under another name. If it has, delete this TrackedCluster; if not, run `inventoryd remove`"
			}
		}
		return ""
	})
}

func matchedByNameAlone(m *model.Meta, rules *match.Rules) bool {
	return m != nil && rules.Matches(m) && !slices.ContainsFunc(rules.All, func(rule *match.Rule) bool {
		return !rule.ByNameAlone() && rule.Matches(m, &m.Sight)
	})
}

// cameBack tells whether this removal has deleted an object of the same name, which the system then repaired.
func cameBack(tx *store.Tx, cluster *model.Cluster, r *model.Record) bool {
	namesakes := store.Filter{Kind: r.Kind, Namespace: &r.Namespace, Name: r.Name, State: model.Gone, Incarnation: cluster.Incarnation}
	for earlier := range tx.Records(cluster.Key, namesakes) {
		if earlier.Intent != nil {
			return true
		}
	}
	return false
}
