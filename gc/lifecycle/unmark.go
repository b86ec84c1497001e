package lifecycle

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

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

// letGo is releaseAnchors for a cluster that has ended or is untracked, whose
// identity may be gone. It tells whether there is no more to do.
func (r *runner) letGo(ctx context.Context) bool {
	request := r.life.Request
	if request != nil && r.life.Offboarding && r.othersNeed(request.Anchors) {
		r.retry()
		return false
	}
	if r.seen.err == nil && r.releaseAnchors(ctx) == nil {
		return true
	}
	if (!r.life.Offboarding && request == nil) || r.life.Footprint == "" || r.checkReach() != nil {
		return true
	}
	if r.spec.ServiceAccountName == "" {
		r.retry()
		return false
	}
	seen := r.seen
	defer func() {
		r.dropIdentity()
		r.seen = seen
	}()
	r.findMarks(ctx)
	for i, objects := range r.seen.objects {
		r.seen.objects[i] = slices.DeleteFunc(objects, func(m *model.Meta) bool {
			if request == nil {
				return !r.trusted() && m.Namespace != r.key.Namespace
			}
			return !slices.Contains(request.Anchors, m.UID)
		})
	}
	return r.releaseAnchors(ctx) == nil || kube.Denied(r.seen.err)
}

// othersNeed tells whether another cluster's removal rests on one of the anchors, and so on their one finalizer.
func (r *runner) othersNeed(anchors []string) bool {
	return slices.ContainsFunc(r.Keys(), func(key model.Key) bool {
		s := r.Situation(key)
		return key != r.key && s != nil && s.Object != nil && s.Request != nil && !s.Phase.Ended() &&
			slices.ContainsFunc(s.Request.Anchors, func(uid string) bool { return slices.Contains(anchors, uid) })
	})
}

func holdsFinalizer(m *model.Meta) bool {
	return slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer)
}
