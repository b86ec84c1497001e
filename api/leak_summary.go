package api

import (
	"cmp"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

const leakSummariesKept = 10_000

// leakSummary is a cluster's open leaks as of one StaySeq. It never changes.
type leakSummary struct {
	staySeq uint64
	reasons map[model.Reason]int
	oldest  model.Instant
}

// summarizeLeaks reads a cluster's leaks only if one has changed. It is empty if the store cannot be read.
func (s *Server) summarizeLeaks(c *model.Cluster) leakSummary {
	cached, found := s.leakSummaries.Get(c.Key)
	if found && cached.(leakSummary).staySeq == c.StaySeq {
		return cached.(leakSummary)
	}
	summary := leakSummary{staySeq: c.StaySeq, reasons: map[model.Reason]int{}}
	err := s.store.View(func(tx *store.Tx) error {
		for r := range tx.Records(c.Key, store.Filter{Leaked: true}) {
			summary.reasons[r.Stay.Reason]++
			summary.oldest = min(r.Stay.Since, cmp.Or(summary.oldest, r.Stay.Since))
		}
		return nil
	})
	if err != nil {
		s.log.Error("cannot read a cluster's leaks", "cluster", c.String(), "error", err)
		return leakSummary{}
	}
	s.leakSummaries.Add(c.Key, summary)
	return summary
}
