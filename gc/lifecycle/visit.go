package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Visitor reaches clusters with no daemon and no store, under the same grants
// as a daemon would. It watches nothing, and is safe on any goroutine.
type Visitor struct{ c *Controller }

// NewVisitor makes no request. namespace is inventoryd's own.
func NewVisitor(home *kube.Conn, namespace string) Visitor {
	c := &Controller{Config: Config{Home: home, Namespace: namespace, Hub: observe.NewHub(nil), Log: slog.New(slog.DiscardHandler)}}
	c.home = c.Hub.Open(c.homeTarget(home, nil))
	return Visitor{c}
}

// Close ends the visit.
func (v Visitor) Close() { v.c.home.Close() }

func (v Visitor) runner(tc *v1alpha1.TrackedCluster) (r *runner, err error) {
	r = newRunner(v.c, keyOf(tc))
	if r.spec, err = preset.Resolve(tc); err != nil {
		return nil, err
	}
	r.spec.Sync = nil
	return r, r.checkReach()
}

// Anchors returns those of a cluster's that exist, and an identity that could
// read them. A spec that a daemon would refuse has none.
func (v Visitor) Anchors(ctx context.Context, tc *v1alpha1.TrackedCluster) ([]*model.Meta, *kube.Conn, error) {
	r, err := v.runner(tc)
	if err != nil {
		return nil, nil, nil
	}
	if r.seen.err = r.loadIdentity(ctx); r.seen.err == nil {
		r.seen, _ = r.anchorReader().readOnce(ctx)
	}
	if r.lost(r.seen.err) {
		r.identity, r.seen = r.Home, r.readAnchorsAsHome(ctx)
	}
	return slices.Concat(r.seen.objects...), r.identity, r.seen.err
}

// Target returns a connection to a cluster's pinned target.
func (v Visitor) Target(ctx context.Context, tc *v1alpha1.TrackedCluster) (*kube.Conn, error) {
	r, err := v.runner(tc)
	if err != nil {
		return nil, err
	}
	if err := r.checkGrants(ctx); err != nil {
		return nil, err
	}
	if !r.spec.Remote() {
		return r.identity, nil
	}
	if r.spec.Target.ServerFromAnchor != "" {
		r.seen, _ = r.anchorReader().readOnce(ctx)
	}
	offered, err := r.connections(ctx)
	r.life.Target = tc.Status.TargetID
	for _, conn := range offered {
		_, failure := r.identify(ctx, conn)
		if failure == nil {
			return conn, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}
