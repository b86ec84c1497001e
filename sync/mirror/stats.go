package mirror

import (
	"inventoryd.dev/inventoryd/model"
)

// Stats is how one cluster's syncer stands.
type Stats struct {
	Cluster model.Key
	// Copies is by kind.
	Copies   map[string]int
	Failures map[Failure]int
	// FailedKinds counts what keeps whole kinds from being synced.
	FailedKinds int
}

// Failure is a kind, and a reason for which some of its objects are not synced.
type Failure struct{ Kind, Reason string }

// Stats returns those of each cluster that is being synced. The caller may not change them.
func (m *Mirror) Stats() (all []Stats) {
	for key, r := range m.runs.Range {
		s := r.(*run).summary.Load()
		all = append(all, Stats{Cluster: key.(model.Key), Copies: s.copies, Failures: s.failures, FailedKinds: s.faults})
	}
	return all
}
