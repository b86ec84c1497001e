// Package daemon wires the parts of `inventoryd serve` together.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/internal/version"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/mirror"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Options are the flags of serve.
type Options struct {
	Config      *rest.Config
	Log         *slog.Logger
	DataDir     string
	Namespace   string
	Namespaces  []string
	Shard       string
	Discover    []string
	Retention   store.Retention
	ObserveOnly bool

	// Listen serves the API over TLS, with a self-signed certificate unless one is given.
	Listen, TLSCertFile, TLSKeyFile string
	MetricsListen                   string
	WebhookListen, WebhookURL       string
}

// Validate checks the names among the options, and completes Namespaces.
func (o *Options) Validate() error {
	for _, namespace := range append([]string{o.Namespace}, o.Namespaces...) {
		if faults := validation.IsDNS1123Label(namespace); len(faults) > 0 {
			return fmt.Errorf("%q is no namespace: %s", namespace, faults[0])
		}
	}
	if faults := validation.IsDNS1123Label(o.Shard); o.Shard != "" && len(faults) > 0 {
		return fmt.Errorf("--shard %q: %s", o.Shard, faults[0])
	}
	for _, name := range o.Discover {
		if _, err := preset.Get(name); err != nil {
			return fmt.Errorf("--discover: %w", err)
		}
	}
	if o.ObserveOnly {
		o.WebhookListen, o.WebhookURL = "", "" // there is nothing to protect
	}
	if len(o.Namespaces) > 0 {
		o.Namespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{o.Namespace}, o.Namespaces...))))
	}
	return nil
}

// daemon is one run.
type daemon struct {
	Options
	clock      *pace.Clock
	store      *store.Store
	hub        *observe.Hub
	archive    *undo.Archive
	home       *kube.Conn
	controller *lifecycle.Controller
	syncer     *mirror.Mirror
	metrics    instruments
	// beforeAPI holds the socket back, so that a daemon that answers there also protects.
	beforeAPI func(context.Context)
	// always run from the start, and leading once the Lease is held. The first error ends the daemon.
	always, leading []func(context.Context) error
}

// Run serves until ctx ends or something fails for good.
func Run(ctx context.Context, o Options) (err error) {
	if err := o.Validate(); err != nil {
		return err
	}
	d := &daemon{Options: o, clock: pace.NewClock()}
	d.store, err = store.Open(o.DataDir, d.storeOptions())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.store.Close()) }()
	if err := d.assemble(ctx); err != nil {
		return err
	}
	if head, err := store.Get(d.store, (*store.Tx).Head); err == nil && head == 0 {
		d.Log.Info("the store is new: nothing has been recorded in it", "path", store.Path(o.DataDir))
	}
	d.Log.Info("serving", "version", version.String(), "namespace", d.Namespace, "store", d.store.ID(), "observeOnly", d.ObserveOnly)
	if err := runAll(ctx, append(d.always, d.lead)); ctx.Err() == nil && !errors.Is(err, errUninstalled) {
		return err
	}
	return nil
}

func (d *daemon) assemble(ctx context.Context) (err error) {
	d.home, err = kube.Connect(d.Config)
	if err != nil {
		return err
	}
	homeID, err := d.install(ctx)
	if err != nil {
		return err
	}
	d.setClock(ctx)
	d.hub = observe.NewHub(d.store)
	key := undo.NewSecretKey(d.home, d.Namespace, d.Shard)
	d.archive, err = undo.Open(d.DataDir, key, d.store.Now)
	if err != nil {
		return err
	}
	config := lifecycle.Config{
		Home: d.home, HomeID: homeID, Namespace: d.Namespace, Namespaces: d.Namespaces, Shard: d.Shard, ObserveOnly: d.ObserveOnly,
		Store: d.store, Hub: d.hub, Archive: d.archive, Log: d.Log,
	}
	for _, add := range []func(*lifecycle.Config) error{d.addOffboarding, d.addMetrics} {
		if err := add(&config); err != nil {
			return err
		}
	}
	d.syncer = mirror.New(d.Log)
	config.SubReconcilers = append(config.SubReconcilers, d.syncer.SubReconciler)
	d.controller, err = lifecycle.New(config)
	if err != nil {
		return err
	}
	if err := d.addAPI(); err != nil {
		return err
	}
	d.always = append(d.always, d.tendStore, key.Run)
	d.leading = append(d.leading, d.controller.Run)
	d.addDiscovery()
	return nil
}

// setClock goes by the API server's date, so that a machine that starts with a wrong one shortens no grace period.
func (d *daemon) setClock(ctx context.Context) {
	date, err := d.home.Date(ctx)
	if err != nil {
		d.Log.Warn("the API server's date is not known, so this machine's is used", "error", err)
		return
	}
	if moved := d.clock.Agree(date); moved != 0 {
		d.Log.Warn("this machine's date differs from the API server's, which is used", "by", moved.Round(time.Second))
	}
}

func runAll(ctx context.Context, parts []func(context.Context) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, part := range parts {
		g.Go(func() error { return part(ctx) })
	}
	return g.Wait()
}

const pruneEvery = 10 * time.Second

// tendStore checks and prunes the store and the saved manifests, and ends the daemon if it is damaged.
func (d *daemon) tendStore(ctx context.Context) error {
	scrub := time.NewTicker(24 * time.Hour)
	defer scrub.Stop()
	for {
		select {
		case <-scrub.C:
			_ = d.store.Scrub(ctx) // damage closes Damaged
			d.store.Enqueue(func(tx *store.Tx) error { tx.ExpireCheckpoints(); return nil }, func(error) {})
		case <-ctx.Done():
			return nil
		case <-d.store.Damaged():
			return d.store.Err()
		case <-time.After(pruneEvery):
		}
		if err := d.archive.Expire(); err != nil {
			d.Log.Warn("expired manifests could not be erased", "error", err)
		}
		if _, err := d.store.Prune(ctx, d.Retention); err != nil && ctx.Err() == nil {
			d.Log.Warn("the history could not be pruned", "error", err)
		}
	}
}
