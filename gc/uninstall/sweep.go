package uninstall

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// sweep takes away what is left of TrackedClusters that were deleted while no daemon ran.
func (r *run) sweep(ctx context.Context) {
	var policies []*model.Meta
	for _, home := range r.homes {
		for _, kind := range []*model.Kind{owned.Binding, owned.Policy} {
			found, err := list(ctx, r.Home, kind, "", r.policyLabels(home).String())
			r.fail(ignoreDenied(err))
			policies = append(policies, found...)
		}
	}
	anchors := r.markedAnchors(ctx)
	// Listed last, so that they include whichever has just made a policy or a mark.
	others, complete, err := r.others(ctx)
	if err != nil {
		r.fail(err)
		return
	}
	for _, tc := range others {
		label := model.Label(guard.ClusterLabel, guard.Digest(model.Key{Namespace: tc.Namespace, Name: tc.Name}.String()))
		policies = slices.DeleteFunc(policies, func(m *model.Meta) bool { return m.Has(label) })
		anchors = slices.DeleteFunc(anchors, anchorOf(tc))
	}
	if !complete {
		for _, m := range slices.Concat(policies, anchors) {
			r.Unreached = append(r.Unreached, fmt.Errorf("%s may belong to a TrackedCluster that cannot be listed: run this as someone who may list them in all namespaces", m.Ref().Named()))
		}
		return
	}
	for _, m := range policies {
		r.fail(r.delete(ctx, r.Home, m.Kind, m.Name, ""))
	}
	for _, m := range anchors {
		r.fail(r.unmark(ctx, r.Home, m))
	}
}

// others returns the TrackedClusters of other shards and installations, and whether those are all.
// A mark does not say who made it, so those of every installation count.
func (r *run) others(ctx context.Context) (others []*v1alpha1.TrackedCluster, complete bool, err error) {
	others, err = r.clustersIn(ctx, metav1.NamespaceAll)
	complete = !apierrors.IsForbidden(err)
	if !complete {
		others, err = r.clusters(ctx)
	}
	return slices.DeleteFunc(others, r.handles), complete || r.Shard == nil, err
}

// anchorOf goes by the spec alone, since another installation's grants are not this one's.
func anchorOf(tc *v1alpha1.TrackedCluster) func(*model.Meta) bool {
	selectors := anchor.SelectorsOf(preset.ResolveOrOwn(tc).Anchors, tc.Namespace)
	return func(m *model.Meta) bool { return slices.Contains(tc.Status.AnchorUIDs, m.UID) || selectors.Selects(m) }
}
