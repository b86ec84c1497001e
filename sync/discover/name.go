package discover

import "inventoryd.dev/inventoryd/model"

const maxName = model.MaxTrackedName

// freeName names a cluster's TrackedCluster: dev.team-a.vcluster, or
// member1.karmada. That does not depend on which cluster came first, which
// matters because a TrackedCluster resumes the inventory of its name.
func freeName(f found, taken map[string]bool) string {
	cluster := model.SystemName{Preset: f.preset, Namespace: f.cluster.Namespace, Name: f.cluster.Name}
	name := cluster.Dotted()
	for attempt := 0; len(name) > maxName || taken[name]; attempt++ {
		name = cluster.Hashed(maxName, attempt)
	}
	return name
}
