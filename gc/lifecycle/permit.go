package lifecycle

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/policy"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/model"
)

// errNoPermit ends a run. The next pass finds out what has happened, and says so.
var errNoPermit = errors.New("the removal may not go on")

// leasePermit is for deletes that rest on no removal.
type leasePermit struct{ lease *lease }

func (l leasePermit) Confirm(context.Context) error { return l.Valid() }

func (l leasePermit) Valid() error {
	if err := l.lease.err(); err != nil {
		return errors.Join(errNoPermit, err)
	}
	return nil
}

// removalPermit checks by live reads that a removal is still called for. The
// watches would say so too, but they may lag or be broken.
type removalPermit struct {
	leasePermit
	resources *resources
	tc        *v1alpha1.TrackedCluster
	policies  *policy.Policies
	policy    *v1alpha1.RemovalPolicy
	// storeID and sequence are the status's, as it was last written.
	storeID  string
	sequence int64

	anchors anchor.Reader
	// doomed are the live anchors that inventoryd is about to delete. Any other ends the removal.
	doomed []*model.Meta
	// crdMatters is true if an uninstall of the anchors' CRD ends it too.
	crdMatters bool
	awaited    anchor.Reader

	// The reads that led to this permit serve as its first check.
	anchorsRead, ordersRead time.Time
}

// justRead is for how long they do.
const justRead = 100 * time.Millisecond

func (p *pass) permit() collect.Permit {
	state := p.journal.state
	return &removalPermit{
		leasePermit: leasePermit{&p.ctl.lease}, resources: &p.ctl.resources, tc: p.orders.tc, storeID: p.ctl.Store.ID(), sequence: p.status.written,
		policies: p.ctl.policies, policy: p.orders.policy,
		anchors: p.anchorReader(), doomed: p.sighting.Live(), crdMatters: state.Anchoring != model.Unseen && !state.Phase.Ended(),
		awaited: p.awaitedReader(), anchorsRead: p.sighting.At, ordersRead: p.rechecked,
	}
}

func (p *removalPermit) Confirm(ctx context.Context) error {
	var g errgroup.Group
	if len(p.doomed) > 0 || time.Since(p.anchorsRead) > justRead {
		g.Go(func() error { return p.checkAnchors(ctx) })
	}
	if time.Since(p.ordersRead) > justRead {
		g.Go(func() error { return p.checkOrders(ctx) })
		g.Go(func() error { return confirmPolicy(ctx, p.policies, p.policy) })
		g.Go(func() error { return p.checkAwaited(ctx) })
	}
	if err := g.Wait(); err != nil {
		return errors.Join(errNoPermit, err)
	}
	return p.Valid()
}

func (p *removalPermit) checkOrders(ctx context.Context) error {
	live, err := p.resources.read(ctx, roster.KeyOf(p.tc))
	if err != nil {
		return err
	}
	if !sameOrders(p.tc, live) || isOlder(&live.Status, p.storeID, p.sequence) {
		return errOrdersChanged
	}
	return nil
}

func (p *removalPermit) checkAnchors(ctx context.Context) error {
	reading := p.anchors.Read(ctx)
	if reading.Err != nil {
		return reading.Err
	}
	if p.crdMatters && reading.KindGone != "" && len(p.doomed) == 0 {
		return errOrdersChanged
	}
	for _, m := range reading.Live() {
		asBefore := func(d *model.Meta) bool { return d.UID == m.UID && d.MarkedForRemoval == m.MarkedForRemoval }
		if m.Moving || !slices.ContainsFunc(p.doomed, asBefore) {
			return errOrdersChanged
		}
	}
	return nil
}

// checkAwaited lets the anchors go first, since what is awaited may go only with them.
func (p *removalPermit) checkAwaited(ctx context.Context) error {
	if len(p.doomed) == 0 && stillAwaited(ctx, p.awaited) != "" {
		return errOrdersChanged
	}
	return nil
}
