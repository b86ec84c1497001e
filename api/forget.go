package api

import (
	"cmp"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func (c *call) forget() (any, error) {
	if err := cmp.Or(c.need(onCluster("delete", c.key)), c.decode(&struct{}{})); err != nil {
		return nil, err
	}
	cluster, err := c.stored()
	if err != nil {
		return nil, err
	}
	dropped := wire.Forgotten{Cluster: c.key, Receipts: len(cluster.Removals), SavedBytes: int(c.controller.Archive.SizeOf(c.key)), Tracked: cluster.Tracking == model.Tracked}
	if err := c.each(store.Filter{}, func(*model.Record) { dropped.Objects++ }); err != nil {
		return nil, err
	}
	return dropped, c.controller.Forget(c.r.Context(), c.key, c.query.dryRun)
}
