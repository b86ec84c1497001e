package lifecycle

import (
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/model"
)

// requestStands tells whether a removal goes on although anchors are alive:
// they are protected, and are the ones that it was asked for.
func (r *runner) requestStands() bool {
	life, request := &r.life, r.life.Request
	if request == nil || life.Phase.Ended() {
		return false
	}
	live := r.seen.live()
	if begun := life.Offboarding && len(live) < len(request.Anchors); !begun && !r.spec.Protected() {
		return false
	}
	return !slices.ContainsFunc(live, func(m *model.Meta) bool {
		return !slices.Contains(request.Anchors, m.UID) || m.Moving || (slices.Contains(request.Labelled, m.UID) && !m.MarkedForRemoval)
	})
}

// unlabelled returns the live anchors that a requested removal has yet to mark.
func (r *runner) unlabelled() []*model.Meta {
	return slices.DeleteFunc(r.seen.live(), func(m *model.Meta) bool {
		return r.life.Request == nil || slices.Contains(r.life.Request.Labelled, m.UID)
	})
}

// markAnchors labels the anchors of a removal that was asked for. Removing the label calls it off.
func (r *runner) markAnchors(ctx context.Context) {
	if r.seen.err != nil {
		return
	}
	for _, m := range r.unlabelled() {
		if !m.MarkedForRemoval {
			if err := collect.Patch(ctx, r.identity, m, map[string]any{"labels": map[string]any{v1alpha1.MarkedForRemovalLabel: "true"}}); err != nil {
				r.log.Warn("an anchor could not be marked for removal", "error", err)
				r.retry()
				continue
			}
		}
		request := *r.life.Request
		request.Labelled, r.life.Request = append(slices.Clone(request.Labelled), m.UID), &request
		r.poke()
	}
}

// offboard deletes the protected anchors of a removal that is due. It is done
// once all but the first are gone, and that one is held by a finalizer.
func (r *runner) offboard(ctx context.Context) (done bool, err error) {
	if r.life.Reason == blockedByHold || r.life.Reason == blockedByDoubt {
		r.enter(model.Collecting, "Collecting", "what it waited for has ended", "")
		r.attempts, r.retryAt = 0, time.Time{}
	}
	live, first := r.seen.live(), r.seen.objects[0]
	if len(live) == 0 {
		// A namespace cannot go before the first anchor, if that is in it.
		awaited := slices.DeleteFunc(slices.Concat(r.seen.objects[1:]...), func(m *model.Meta) bool {
			return holdsFinalizer(m) || (m.Is(model.Namespace) && len(first) > 0 && first[0].Namespace == m.Name)
		})
		return !r.life.Offboarding || len(awaited) == 0, nil
	}
	if !r.life.Offboarding {
		r.life.Offboarding = true // admission lets the DELETEs through once this is durable
		return false, nil
	}
	// This pass may have taken long, and someone may have said stop since it began.
	if err := r.ordersStand(ctx, r.tc); err != nil || r.paused || len(r.commands) > 0 || r.suspended.Load() {
		return false, err
	}
	if i := slices.IndexFunc(first, func(m *model.Meta) bool { return !m.Terminating }); i >= 0 && !slices.ContainsFunc(first, holdsFinalizer) {
		// With the label, which is how `inventoryd uninstall` finds it once the TrackedCluster is gone.
		return false, collect.Patch(ctx, r.identity, first[i], map[string]any{
			"finalizers": append(slices.Clone(first[i].Finalizers), v1alpha1.AnchorFinalizer),
			"labels":     map[string]any{v1alpha1.MarkedForRemovalLabel: "true"},
		})
	}
	for _, m := range live {
		if _, err := collect.Exactly(ctx, r.identity, m); err != nil {
			return false, err
		}
	}
	return false, nil
}

// DeleteRefused tells the controller that admission has refused a user's DELETE
// of a protected anchor. That schedules the removal, once the cluster has been
// taken up. It never blocks.
func (c *Controller) DeleteRefused(key model.Key, anchor *model.Meta, user string) {
	r, s := c.runner(key), c.Snapshot(key)
	if r == nil {
		return
	}
	c.mu.RLock()
	ctx := c.ctx
	c.mu.RUnlock()
	// Told apart now, so that a repeat cannot undo a cancel that comes after it.
	repeat := anchor.MarkedForRemoval && s != nil && s.Request != nil && !s.Phase.Ended()
	select {
	case r.commands <- func() { r.deleteRefused(ctx, anchor.Ref(), user, repeat) }:
	default: // many refusals are waiting, and one is enough
	}
}

func (r *runner) deleteRefused(ctx context.Context, anchor model.Ref, user string, repeat bool) {
	if !repeat {
		r.reconcile(ctx)
	}
	// A controller that retries for the whole grace period is recorded once.
	if r.tc == nil || (r.life.Request != nil && (r.life.Request.User == user || r.lastRefused == user)) {
		return
	}
	r.lastRefused = user
	cause := "a DELETE of " + anchor.String() + " by " + user + " was refused"
	r.alongside = append(r.alongside, appendEvent(model.Event{Type: model.EventDeleteRefused, Cluster: r.key, Object: anchor.Named(), User: user, Detail: cause}))
	if !repeat && r.life.Phase == model.Active && r.spec.Protected() && slices.ContainsFunc(r.seen.live(), func(m *model.Meta) bool { return m.UID == anchor.UID }) {
		r.schedule(model.Request{User: user, Cause: cause})
	}
	if err := r.save(ctx); err != nil {
		r.log.Warn("a refused DELETE could not be recorded", "error", err)
	}
}
