package metrics

import (
	"strings"

	"inventoryd.dev/inventoryd/sync/mirror"
)

func (out samples) addSyncer(s mirror.Stats) {
	namespace, name := s.Cluster.Namespace, s.Cluster.Name
	out.add(syncFailedKinds, float64(s.FailedKinds), namespace, name)
	for kind, n := range s.Copies {
		out.add(syncCopies, float64(n), namespace, name, kind)
	}
	for f, n := range s.Failures {
		out.add(syncFailedObjects, float64(n), namespace, name, f.Kind, strings.ToLower(f.Reason))
	}
}
