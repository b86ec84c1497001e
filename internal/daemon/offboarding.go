package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"inventoryd.dev/inventoryd/api/admission"
	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/uninstall"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// errUninstalled ends the daemon with no failure.
var errUninstalled = errors.New("inventoryd is being uninstalled")

func (d *daemon) addOffboarding(config *lifecycle.Config) error {
	webhook, err := admission.New(admission.Config{
		Home: observe.Target{Conn: d.home, ID: config.HomeID}, Hub: d.hub, Log: d.Log,
		Namespace: d.Namespace, Shard: d.Shard, Dir: d.DataDir, Serving: d.WebhookListen != "", URL: d.WebhookURL,
	})
	if err != nil {
		return err
	}
	guards := guard.Config{HomeID: config.HomeID, Namespace: d.Namespace, Log: d.Log, Suspended: func() error { return d.controller.Err() }}
	config.Companions = append(config.Companions, webhook.Companion, func(key model.Key) lifecycle.Companion { return guard.New(guards, key) })
	d.leading = append(d.leading, d.awaitUninstall, func(ctx context.Context) error { return webhook.Run(ctx, d.controller) })
	if !webhook.Serving {
		return nil
	}
	listener, err := net.Listen("tcp", d.WebhookListen)
	if err != nil {
		return fmt.Errorf("--webhook-listen: %w", err)
	}
	d.Log.Info("serving admission", "address", listener.Addr().String())
	d.always = append(d.always, func(ctx context.Context) error {
		return serve(ctx, tls.NewListener(listener, webhook.TLSConfig()), webhook.Handler(d.controller))
	})
	return nil
}

// settle is how long the writes that are under way get to end.
const settle = 2 * time.Second

// awaitUninstall ends the daemon when `inventoryd uninstall` asks. A pod would
// only be started again and put everything back, so there it idles instead.
func (d *daemon) awaitUninstall(ctx context.Context) error {
	listener := uninstall.NewListener(d.home, d.Namespace, d.Shard)
	if !listener.Await(ctx) {
		return nil
	}
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" || d.Config.BearerTokenFile == "" {
		d.Log.Info("inventoryd is being uninstalled, so the daemon ends")
		return errUninstalled
	}
	d.Log.Info("inventoryd is being uninstalled, so the daemon writes nothing more until it is restarted")
	for confirmed := false; ; {
		d.controller.Suspend(true) // again and again, since regaining the Lease undoes it
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(settle):
		}
		confirmed = confirmed || listener.Confirm(ctx) == nil
	}
}
