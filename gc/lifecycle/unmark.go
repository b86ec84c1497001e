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

// lost tells whether an error shows that the cluster's own identity is gone, as
// when its namespace is being deleted. inventoryd's own then stands in to take
// the marks off: a finalizer that stayed would hold that namespace for ever.
func (r *runner) lost(err error) bool {
	return r.spec.ServiceAccountName != "" && (kube.Denied(err) || errors.As(err, new(*problem)))
}

func (r *runner) readAnchorsAsHome(ctx context.Context) sighting {
	reader := r.anchorReader()
	reader.identity = r.Home
	seen, _ := reader.readOnce(ctx)
	return seen
}

// letGo is releaseAnchors for a cluster that has ended or is untracked. It
// tells whether there is no more to do.
func (r *runner) letGo(ctx context.Context) bool {
	request, err := r.life.Request, r.seen.err
	if request != nil && r.life.Offboarding && r.othersNeed(request.Anchors) {
		r.retry()
		return false
	}
	if err == nil {
		err = r.releaseAnchors(ctx)
	}
	if err == nil || (!r.life.Offboarding && request == nil) || r.life.LastSpec == "" || r.checkReach() != nil {
		return true
	}
	if r.lost(err) {
		seen := r.readAnchorsAsHome(ctx)
		err = seen.err
		for _, m := range slices.Concat(seen.objects...) {
			if (request != nil && slices.Contains(request.Anchors, m.UID)) || (request == nil && (r.trusted() || m.Namespace == r.key.Namespace)) {
				err = errors.Join(err, Unmark(ctx, r.Home, m))
			}
		}
		if err == nil || kube.Denied(seen.err) {
			return true
		}
	}
	r.retry()
	return false
}

// othersNeed tells whether another cluster's removal rests on one of the anchors, and so on their one finalizer.
func (r *runner) othersNeed(anchors []string) bool {
	return slices.ContainsFunc(r.Keys(), func(key model.Key) bool {
		s := r.Snapshot(key)
		return key != r.key && s != nil && s.Object != nil && s.Request != nil && !s.Phase.Ended() &&
			slices.ContainsFunc(s.Request.Anchors, func(uid string) bool { return slices.Contains(anchors, uid) })
	})
}

func holdsFinalizer(m *model.Meta) bool {
	return slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer)
}
