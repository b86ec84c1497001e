package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Targets returns the connections that may lead to a cluster's target, the preferred one first.
// server is the address that its anchor gives, if the spec takes it from there.
func (g *Grants) Targets(spec *v1alpha1.Spec, server string) ([]*kube.Conn, error) {
	switch {
	case !spec.Remote() && g.identity != nil:
		return []*kube.Conn{g.identity}, nil
	case !spec.Remote() || g.target == nil:
		return nil, errors.New("its credential has not been read")
	}
	c := g.target
	switch {
	case server == "":
	case c.stale == nil:
		c.server = server
	case c.server != "" && c.server != server:
		// The name has been joined again, and the last member's token is not for the new one to see.
		return nil, fmt.Errorf("%w: the anchor now leads to %s, the credential is for %s, and %s", kube.ErrOtherCluster, server, c.server, c.stale.Error())
	}
	return c.connections(&g.broker.pool, cmp.Or(spec.Target.Server, server, c.server))
}

// Identify returns the first connection that leads to the pinned server or, with
// no pin, to any, and that server's identity. homeID is that of inventoryd's own.
func (g *Grants) Identify(ctx context.Context, spec *v1alpha1.Spec, offered []*kube.Conn, pinned, homeID string) (observe.Target, error) {
	var fault error
	for _, conn := range offered {
		target := observe.Target{Conn: conn, Namespaces: spec.Namespaces(), Witness: conn, ID: pinned}
		if !spec.Remote() {
			target.Witness, target.ID = g.broker.Home, cmp.Or(pinned, homeID)
		}
		var err error
		switch {
		case !spec.Remote() && target.ID == homeID:
		case target.ID != "":
			err = target.Witness.Verify(ctx, target.ID)
		default:
			target.ID, err = conn.Identify(ctx, target.Namespaces)
		}
		if err == nil {
			return target, nil
		}
		if apierrors.IsForbidden(err) && pinned == "" {
			err = fmt.Errorf("%w; let it get the namespace kube-system, or one in target.namespaces", err)
		} else if apierrors.IsUnauthorized(err) && g.target != nil {
			err = fmt.Errorf("%w in %s", err, g.target.name)
		}
		fault = cmp.Or(fault, err)
	}
	return observe.Target{}, fault
}
