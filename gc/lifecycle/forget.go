package lifecycle

import (
	"context"
	"time"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/model"
)

// Forget drops a finished cluster's history, receipts and saved manifests. While its
// TrackedCluster is there, its state stays. With dryRun it only checks that it could.
func (c *Controller) Forget(ctx context.Context, key model.Key, dryRun bool) error {
	c.lookAtLeftovers(ctx, key, time.Time{})
	return c.send(ctx, key, func(p *pass) (phase.Command, []model.Event, error) {
		stored, err := p.journal.read()
		switch {
		case err != nil:
		case stored.Remaining() > 0:
			err = failure(ErrRefused, "%s still has %d objects, and would no longer say why: `inventoryd objects %[1]s` lists them", key, stored.Remaining())
		case !stored.Phase.Ended() && !atRest(stored):
			err = failure(ErrRefused, "%s is %s: only a cluster whose removal has ended, or that has no TrackedCluster, can be forgotten", key, stored.Phase)
		case !dryRun:
			err = p.forget(ctx, p.orders.tc != nil || !atRest(stored))
		}
		return phase.Command{}, nil, err
	})
}

func (p *pass) forget(ctx context.Context, keepState bool) error {
	if err := p.ctl.Archive.Forget(p.key); err != nil {
		return err
	}
	// It has to be known what the store holds afterwards, whatever becomes of ctx.
	if err := p.ctl.Store.Forget(context.WithoutCancel(ctx), p.key, keepState); err != nil || keepState {
		return err
	}
	p.journal.state, p.journal.seq = model.ClusterState{}, 0
	return nil
}
