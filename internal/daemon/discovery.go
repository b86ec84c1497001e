package daemon

import (
	"context"

	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/sync/discover"
	"inventoryd.dev/inventoryd/sync/observe"
)

// addDiscovery tracks the clusters of --discover that live, and reports what the others have left.
func (d *daemon) addDiscovery() {
	monitor := scan.NewMonitor(scan.MonitorConfig{
		Store: d.store, Hub: d.hub, Home: observe.Target{Conn: d.home, ID: d.controller.HomeID, Namespaces: d.Namespaces},
		Namespace: d.Namespace, Presets: d.Discover, Log: d.Log,
	})
	d.leading = append(d.leading, func(ctx context.Context) error {
		select {
		case <-d.controller.Started():
			monitor.Run(ctx, d.controller.Roster())
		case <-ctx.Done():
		}
		return nil
	})
	if len(d.Discover) > 0 {
		d.leading = append(d.leading, func(ctx context.Context) error {
			return discover.Run(ctx, discover.Options{
				Config: d.home.Config, Namespace: d.Namespace, Namespaces: d.Namespaces, Presets: d.Discover, Shard: d.Shard, Log: d.Log,
			})
		})
	}
}
