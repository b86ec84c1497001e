package collect

import (
	"context"

	"k8s.io/client-go/util/retry"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Unmark takes off a recorded object the labels and annotations by which rules match it, once it has recorded
// that this is no release. It does nothing to one that has none, or has gone. user is empty unless an operator asks.
func Unmark(ctx context.Context, inventory *store.Store, tracker *observe.Tracker, m *model.Meta, user string) error {
	labels, annotations := map[string]any{}, map[string]any{}
	for _, rule := range tracker.Rules().All {
		if !rule.Matches(m, &m.Sight) {
			continue
		}
		for key := range rule.Labels {
			labels[key] = nil
		}
		for key := range rule.Annotations {
			annotations[key] = nil
		}
	}
	if len(labels)+len(annotations) == 0 {
		return nil
	}
	err := inventory.Update(ctx, func(tx *store.Tx) error {
		if r := tx.Record(tracker.Cluster, m.UID); r != nil && r.State != model.Gone && !r.Unmarking {
			tx.Append(model.Event{Type: model.EventUnmarked, Cluster: tracker.Cluster, Object: r.Ref, User: user})
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := observe.Get(ctx, tracker.Conn, m.Kind, m.Namespace, m.Name)
		if err != nil || live.UID != m.UID {
			return err
		}
		return Patch(ctx, tracker.Conn, live, map[string]any{"labels": labels, "annotations": annotations})
	})
	if kube.Absent(err) {
		return nil
	}
	return err
}
