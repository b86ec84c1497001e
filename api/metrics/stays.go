package metrics

import (
	"cmp"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

type stayGroup struct {
	kind   string
	reason model.Reason
}

// staySummary is what a cluster's removals have left, as of one StaySeq. It never changes.
type staySummary struct {
	seq          uint64
	leaked, kept map[stayGroup]int
	oldestLeak   model.Instant
}

// refreshed reads the cluster's records only if a leak or a keep has changed. s may be nil.
func (s *staySummary) refreshed(tx *store.Tx, c *model.Cluster) *staySummary {
	if s != nil && s.seq == c.StaySeq {
		return s
	}
	s = &staySummary{seq: c.StaySeq, leaked: map[stayGroup]int{}, kept: map[stayGroup]int{}}
	for r := range tx.Records(c.Key, store.Filter{Remaining: true}) {
		switch {
		case r.Kept():
			s.kept[stayGroup{r.Kind, r.Stay.Reason}]++
		case r.Leaked():
			s.leaked[stayGroup{r.Kind, r.Stay.Reason}]++
			s.oldestLeak = min(r.Stay.Since, cmp.Or(s.oldestLeak, r.Stay.Since))
		}
	}
	return s
}
