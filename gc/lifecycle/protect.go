package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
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
	// The marks may be from a store that was lost, or from an earlier TrackedCluster.
	forgotten := r.life.Phase == model.Pending && r.spec.Protected() && slices.ContainsFunc(slices.Concat(r.seen.objects...), Marked)
	if !r.life.Offboarding && r.life.Request == nil && !forgotten {
		return nil
	}
	for _, m := range slices.Concat(r.seen.objects...) {
		err = errors.Join(err, Unmark(ctx, r.identity, m))
	}
	if err = errors.Join(err, r.seen.err); err != nil {
		r.retry()
	}
	return err
}

// Marked tells whether an object carries inventoryd's label or finalizer.
func Marked(m *model.Meta) bool { return m.MarkedForRemoval || holdsFinalizer(m) }

// Unmark takes both off, however the object has changed since it was read.
func Unmark(ctx context.Context, conn *kube.Conn, m *model.Meta) error {
	for tries := 1; Marked(m); tries++ {
		fields := map[string]any{}
		if m.MarkedForRemoval {
			fields["labels"] = map[string]any{v1alpha1.MarkedForRemovalLabel: nil}
		}
		if holdsFinalizer(m) {
			fields["finalizers"] = slices.DeleteFunc(slices.Clone(m.Finalizers), func(f string) bool { return f == v1alpha1.AnchorFinalizer })
		}
		err := collect.Patch(ctx, conn, m, fields)
		if apierrors.IsConflict(err) && tries < 5 {
			var now *model.Meta
			if now, err = observe.Get(ctx, conn, m.Kind, m.Namespace, m.Name); err == nil && now.UID == m.UID {
				m = now
				continue
			}
		}
		if kube.Absent(err) {
			break
		}
		return err
	}
	return nil
}

// findMarks reads the anchors in order to take inventoryd's marks off them. If
// the cluster's identity is gone, as when its namespace is being deleted,
// inventoryd's own stands in: a finalizer that stayed would hold that for ever.
func (r *runner) findMarks(ctx context.Context) {
	if r.seen.err = r.loadIdentity(ctx); r.seen.err == nil {
		r.seen, _ = r.anchorReader().readOnce(ctx)
	}
	if r.identity != r.Home && (kube.Denied(r.seen.err) || errors.As(r.seen.err, new(*problem))) {
		r.dropIdentity()
		r.identity = r.Home
		r.seen, _ = r.anchorReader().readOnce(ctx)
	}
}

// offboard deletes the protected anchors of a removal that is due. It is done
// once all but the first are gone, and that one is held by a finalizer.
func (r *runner) offboard(ctx context.Context) (done bool, err error) {
	if r.life.Reason == blockedByHold || r.life.Reason == blockedByStore {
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

func holdsFinalizer(m *model.Meta) bool {
	return slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer)
}

// DeleteRefused tells the controller that admission has refused a user's DELETE
// of a protected anchor. That schedules the removal, once the cluster has been
// taken up. It never blocks.
func (c *Controller) DeleteRefused(key model.Key, anchor *model.Meta, user string) {
	r, s := c.runner(key), c.Situation(key)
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
