package metrics

import (
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

type leakGroup struct {
	kind   string
	reason model.Reason
}

// leakSummary is a cluster's open leaks as of one LeakSeq. It never changes.
type leakSummary struct {
	seq    uint64
	counts map[leakGroup]int
	oldest model.Instant
}

// refreshed reads the cluster's records only if a leak has changed. s may be nil.
func (s *leakSummary) refreshed(tx *store.Tx, c *model.Cluster) *leakSummary {
	if s != nil && s.seq == c.LeakSeq {
		return s
	}
	s = &leakSummary{seq: c.LeakSeq, counts: map[leakGroup]int{}}
	for r := range tx.Records(c.Key, store.Filter{Leaked: true}) {
		s.counts[leakGroup{r.Kind, r.Stay.Reason}]++
		if s.oldest == 0 || r.Stay.Since < s.oldest {
			s.oldest = r.Stay.Since
		}
	}
	return s
}
