package lifecycle

import (
	"context"
	"errors"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// requestStands tells whether a removal goes on although anchors are alive:
// they are protected, and are the ones that it was asked for.
func (r *runner) requestStands() bool {
	life, request := &r.life, r.life.Request
	if request == nil || life.Phase.Ended() || (!r.spec.Protected() && !life.Offboarding) {
		return false
	}
	return !slices.ContainsFunc(r.seen.live(), func(m *model.Meta) bool {
		return !slices.Contains(request.Anchors, m.UID) || m.Moving || (request.Labelled && !m.MarkedForRemoval)
	})
}

// markAnchors labels the anchors of a removal that was asked for. Removing the label calls it off.
func (r *runner) markAnchors(ctx context.Context) {
	request := r.life.Request
	if request == nil || request.Labelled || r.seen.err != nil || len(r.seen.live()) == 0 {
		return
	}
	for _, m := range r.seen.live() {
		if m.MarkedForRemoval {
			continue
		}
		if err := collect.Patch(ctx, r.identity, m, map[string]any{"labels": map[string]any{v1alpha1.MarkedForRemovalLabel: "true"}}); err != nil {
			r.log.Warn("an anchor could not be marked for removal", "error", err)
			r.retry()
			return
		}
	}
	labelled := *request
	labelled.Labelled, r.life.Request = true, &labelled
	r.poke()
}

// releaseAnchors takes inventoryd's label and finalizer off the anchors, if it has put any on.
func (r *runner) releaseAnchors(ctx context.Context) (err error) {
	if !r.life.Offboarding && r.life.Request == nil {
		return nil
	}
	for _, m := range slices.Concat(r.seen.objects...) {
		fields := map[string]any{}
		if m.MarkedForRemoval {
			fields["labels"] = map[string]any{v1alpha1.MarkedForRemovalLabel: nil}
		}
		if slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer) {
			fields["finalizers"] = slices.DeleteFunc(slices.Clone(m.Finalizers), func(f string) bool { return f == v1alpha1.AnchorFinalizer })
		}
		if len(fields) > 0 {
			if failure := collect.Patch(ctx, r.identity, m, fields); !kube.Absent(failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	if err = errors.Join(err, r.seen.err); err != nil {
		r.retry()
	}
	return err
}

// offboard deletes the protected anchors of a removal that is due. It is done
// once all but the first are gone, and that one is held by a finalizer.
func (r *runner) offboard(ctx context.Context) (done bool, err error) {
	live := r.seen.live()
	if len(live) == 0 {
		return !r.life.Offboarding || len(slices.Concat(r.seen.objects[1:]...)) == 0, nil
	}
	if !r.life.Offboarding {
		r.life.Offboarding = true // admission lets the DELETEs through once this is durable
		return false, nil
	}
	if first := r.seen.objects[0]; len(first) > 0 && !slices.ContainsFunc(first, holdsFinalizer) && !first[0].Terminating {
		return false, collect.Patch(ctx, r.identity, first[0], map[string]any{"finalizers": append(slices.Clone(first[0].Finalizers), v1alpha1.AnchorFinalizer)})
	}
	for _, m := range live {
		if _, err := collect.Exactly(ctx, r.identity, m); err != nil {
			return false, err
		}
	}
	return false, nil
}

func holdsFinalizer(m *model.Meta) bool {
	return slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer)
}

// DeleteRefused tells the controller that admission has refused a user's DELETE
// of a protected anchor. That schedules the removal. It never blocks.
func (c *Controller) DeleteRefused(key model.Key, anchor model.Ref, user string) {
	r := c.runner(key)
	if r == nil {
		return
	}
	c.mu.RLock()
	ctx := c.ctx
	c.mu.RUnlock()
	select {
	case r.commands <- func() { r.deleteRefused(ctx, anchor, user) }:
	default: // many refusals are waiting, and one is enough
	}
}

func (r *runner) deleteRefused(ctx context.Context, anchor model.Ref, user string) {
	// A controller that retries for the whole grace period is recorded once.
	if r.tc == nil || (r.life.Request != nil && (r.life.Request.User == user || r.lastRefused == user)) {
		return
	}
	r.lastRefused = user
	r.reconcile(ctx)
	cause := "a DELETE of " + anchor.String() + " by " + user + " was refused"
	r.alongside = append(r.alongside, appendEvent(model.Event{Type: model.EventDeleteRefused, Cluster: r.key, Object: anchor.Named(), User: user, Detail: cause}))
	if r.life.Phase == model.Active && r.spec.Protected() && slices.ContainsFunc(r.seen.live(), func(m *model.Meta) bool { return m.UID == anchor.UID }) {
		r.schedule(model.Request{User: user, Cause: cause})
	}
	if err := r.save(ctx); err != nil {
		r.log.Warn("a refused DELETE could not be recorded", "error", err)
	}
}
