package uninstall

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// unmarkAnchors minds anchors that cannot be read only if a removal has marked them.
func (r *run) unmarkAnchors(ctx context.Context, v *visit) (err error) {
	reading := v.anchors(ctx)
	if meta.IsStatusConditionTrue(v.tc.Status.Conditions, v1alpha1.ConditionMarkedForRemoval) {
		err = reading.Err
	}
	for _, m := range reading.All() {
		if r.unmark(ctx, v.reader.Identity, m) != nil {
			err = errors.Join(err, r.unmark(ctx, r.Home, m))
		}
	}
	return err
}

func (r *run) unmark(ctx context.Context, conn *kube.Conn, m *model.Meta) error {
	if !anchor.Marked(m) {
		return nil
	}
	return r.change(Change{Action: "unmark", Object: m.Ref().Named()}, func() error { return anchor.Unmark(ctx, conn, m) })
}

// markedAnchors finds them by their label, in every kind that may be listed.
// A kind whose own server is down is no reason to fail.
func (r *run) markedAnchors(ctx context.Context) (marked []*model.Meta) {
	catalog, err := r.catalogs.Catalog(ctx, time.Minute)
	if err != nil {
		r.fail(err)
		return nil
	}
	var g errgroup.Group
	g.SetLimit(parallel)
	for _, served := range catalog.Kinds {
		for _, namespace := range r.scope() {
			if !served.Deletable || served.Kind.Kind == "Event" || (namespace != "" && !served.Namespaced) {
				continue
			}
			g.Go(func() error {
				found, err := list(ctx, r.Home, served.Kind, namespace, v1alpha1.MarkedForRemovalLabel)
				if served.Builtin {
					r.fail(ignoreDenied(err))
				}
				r.mu.Lock()
				defer r.mu.Unlock()
				marked = append(marked, found...)
				return nil
			})
		}
	}
	_ = g.Wait() // the failures are in the result
	return marked
}
