package daemon

import (
	"context"
	"fmt"
	"net"

	"inventoryd.dev/inventoryd/api/metrics"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/version"
	"inventoryd.dev/inventoryd/store"
)

type instruments struct{ *metrics.Metrics }

// storeOptions also makes the metrics, since the store is the first to report to them.
func (d *daemon) storeOptions() store.Options {
	d.metrics.Metrics = metrics.New()
	return store.Options{Now: d.clock.Now, OnCommit: d.metrics.Committed}
}

func (d *daemon) addMetrics(config *lifecycle.Config) error {
	config.OnDelete, config.OnRemoved = d.metrics.Deleted, d.metrics.Removed
	if d.MetricsListen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", d.MetricsListen)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	d.Log.Info("serving metrics and probes", "address", listener.Addr().String())
	d.always = append(d.always, func(ctx context.Context) error {
		return serve(ctx, listener, d.metrics.Handler(metrics.Sources{
			Store: d.store, Hub: d.hub, UndoSize: d.archive.Size, Controller: d.controller, Syncer: d.syncer, Version: version.String(), Shard: d.Shard, ObserveOnly: d.ObserveOnly,
		}))
	})
	return nil
}
