package uninstall

import (
	"cmp"
	"context"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/sync/preset"
)

// visit reaches one cluster under the same grants as a daemon would.
type visit struct {
	tc   *v1alpha1.TrackedCluster
	spec v1alpha1.Spec
	// refusal says why a daemon would not have acted on the spec.
	refusal error
	grants  *access.Grants
	reader  anchor.Reader
}

func (r *run) visit(tc *v1alpha1.TrackedCluster) *visit {
	spec, err := preset.Resolve(tc)
	spec.Sync = nil
	grants := r.broker.For(roster.KeyOf(tc), nil)
	return &visit{
		tc: tc, spec: spec, grants: grants, refusal: cmp.Or(err, grants.CheckReach(&spec)),
		reader: anchor.Reader{Home: r.Home, Catalogs: r.catalogs, Namespace: tc.Namespace, Specs: spec.Anchors},
	}
}

// anchors reads them as the cluster's identity or, if that is lost, as the caller.
func (v *visit) anchors(ctx context.Context) (reading anchor.Reading) {
	if v.refusal != nil {
		return reading
	}
	reading.Err = v.grants.LoadIdentity(ctx, &v.spec)
	if reading.Err == nil {
		v.reader.Identity = v.grants.Identity()
		reading = v.reader.ReadOnce(ctx)
	}
	if access.Lost(&v.spec, reading.Err) {
		v.reader.Identity = v.reader.Home
		reading = v.reader.ReadOnce(ctx)
	}
	return reading
}

// target returns a connection to the cluster's pinned target.
func (v *visit) target(ctx context.Context) (*kube.Conn, error) {
	if v.refusal != nil {
		return nil, v.refusal
	}
	if err := v.grants.Load(ctx, &v.spec); err != nil || !v.spec.Remote() {
		return v.grants.Identity(), err
	}
	server := v.spec.Target.Server
	if path := v.spec.Target.ServerFromAnchor; path != "" && server == "" {
		reading := v.anchors(ctx)
		values, err := v.reader.Fields(ctx, &reading, path)
		if err == nil {
			server = values[0]
		} else if !v.grants.TargetSecret().FromCopy { // a copy has the address too
			return nil, err
		}
	}
	offered, err := v.grants.Targets(&v.spec, server)
	if err != nil {
		return nil, err
	}
	target, err := v.grants.Identify(ctx, &v.spec, offered, v.tc.Status.TargetID, "")
	return target.Conn, err
}
