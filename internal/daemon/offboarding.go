package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"

	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/protect"
	"inventoryd.dev/inventoryd/gc/uninstall"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

var (
	// errUninstalled ends the daemon with no failure.
	errUninstalled = errors.New("inventoryd is being uninstalled")
	// errStoodDown ends only the leading parts. A pod that ended would be started again, and put everything back.
	errStoodDown = fmt.Errorf("%w, and its pod waits to be deleted", errUninstalled)
)

func (d *daemon) addOffboarding(config *lifecycle.Config) error {
	webhook, err := protect.New(protect.Config{
		Home: observe.Target{Conn: d.home, ID: config.HomeID}, Hub: d.hub, Log: d.Log,
		Namespace: d.Namespace, Shard: d.Shard, Dir: d.DataDir, Serving: d.WebhookListen != "", URL: d.WebhookURL,
	})
	if err != nil {
		return err
	}
	d.beforeAPI = webhook.AwaitRegistration
	guards := guard.Config{HomeID: config.HomeID, Namespace: d.Namespace, Log: d.Log, Suspended: func() error { return d.controller.Err() }}
	config.SubReconcilers = append(config.SubReconcilers, webhook.SubReconciler, protect.NewReleaseCheck, func(key model.Key) lifecycle.SubReconciler { return guard.New(guards, key) })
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

// awaitUninstall ends the leading parts when `inventoryd uninstall` asks. The
// Lease is then given up, which is the answer.
func (d *daemon) awaitUninstall(ctx context.Context) error {
	switch {
	case !uninstall.Await(ctx, d.home, d.Namespace, d.Shard):
		return nil
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		d.Log.Info("inventoryd is being uninstalled, so the daemon does nothing more until it is restarted")
		return errStoodDown
	}
	d.Log.Info("inventoryd is being uninstalled, so the daemon ends")
	return errUninstalled
}
