package anchor

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Held tells whether an object has inventoryd's finalizer.
func Held(m *model.Meta) bool { return slices.Contains(m.Finalizers, v1alpha1.AnchorFinalizer) }

// Marked tells whether an object has inventoryd's label or finalizer.
func Marked(m *model.Meta) bool { return m.MarkedForRemoval || Held(m) }

// Finalizing tells whether an object is terminating, and waits for someone other than inventoryd.
func Finalizing(m *model.Meta) bool {
	return m.Terminating && !slices.Equal(m.Finalizers, []string{v1alpha1.AnchorFinalizer})
}

var label = map[string]any{v1alpha1.MarkedForRemovalLabel: "true"}

// Label marks an anchor for removal.
func Label(ctx context.Context, conn *kube.Conn, m *model.Meta) error {
	return collect.Patch(ctx, conn, m, map[string]any{"labels": label})
}

// AddFinalizer adds the label too, which is how `inventoryd uninstall` finds the anchor once its TrackedCluster is gone.
func AddFinalizer(ctx context.Context, conn *kube.Conn, m *model.Meta) error {
	return collect.Patch(ctx, conn, m, map[string]any{"labels": label, "finalizers": append(slices.Clone(m.Finalizers), v1alpha1.AnchorFinalizer)})
}

// Unmark takes both off, however the object has changed since it was read.
func Unmark(ctx context.Context, conn *kube.Conn, m *model.Meta) error {
	uid := m.UID
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if m.UID != uid || !Marked(m) {
			return nil
		}
		fields := map[string]any{"labels": map[string]any{v1alpha1.MarkedForRemovalLabel: nil}}
		if Held(m) {
			fields["finalizers"] = slices.DeleteFunc(slices.Clone(m.Finalizers), func(f string) bool { return f == v1alpha1.AnchorFinalizer })
		}
		err := collect.Patch(ctx, conn, m, fields)
		if apierrors.IsConflict(err) {
			now, failure := observe.Get(ctx, conn, m.Kind, m.Namespace, m.Name)
			if failure != nil {
				return failure
			}
			m = now
		}
		return err
	})
	if kube.Absent(err) {
		return nil
	}
	return err
}
