package lifecycle

import (
	"context"
	"slices"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// stalemate is a removal that waits for nothing but some terminating objects. The watch
// shows when they go, so until then it costs the API server no request at all.
type stalemate struct {
	// fence ends if the orders or the anchors change.
	fence   context.Context
	tracker *observe.Tracker
	objects []*model.Meta
	// remaining counts the cluster's objects, among which a new one is to be reported.
	remaining int
}

// inStalemate tells whether another run would end just as the last one did.
func (c *cluster) inStalemate() bool {
	s := c.collector.stalemate
	if s == nil || s.fence.Err() != nil {
		return false
	}
	stored, err := c.journal.read()
	return err == nil && stored.Remaining() == s.remaining && !slices.ContainsFunc(s.objects, func(before *model.Meta) bool {
		now := s.tracker.Cached(before.UID)
		return now == nil || !slices.Equal(now.Finalizers, before.Finalizers) || len(now.Keep) != len(before.Keep) || s.tracker.Rules().Matches(now) != s.tracker.Rules().Matches(before)
	})
}
