// Package discover makes a TrackedCluster for each cluster of a known system.
// It reads anchors and TrackedClusters, and its only write is a create.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Options say what to discover, and where.
type Options struct {
	Config *rest.Config
	// Namespace is inventoryd's own, where the TrackedClusters go.
	Namespace string
	// Namespaces limits the search. Empty, it is cluster-wide.
	Namespaces []string
	Presets    []string
	// Shard, if set, labels the TrackedClusters for the daemon of that shard.
	Shard string
	Log   *slog.Logger
}

// intervals are the waits that tests shorten.
type intervals struct {
	// retry is the wait for a kind to be installed, and the first after an error.
	retry time.Duration
	// recheck is how soon a deleted TrackedCluster is made again. It is long
	// enough for an operator to replace one, as its preset cannot be edited.
	recheck time.Duration
}

// found is one cluster of one system.
type found struct {
	preset  string
	cluster preset.Cluster
}

type discoverer struct {
	Options
	intervals
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
	wake      pace.Signal

	mu sync.Mutex
	// anchors are the stores of the running watches.
	anchors map[*watch]cache.Store
	// tracked is what the last pass found covered. It only saves passes.
	tracked map[found]bool
}

// Run discovers clusters until ctx ends, and then returns nil. It fails only on
// bad options: errors of the API server are logged and retried.
func Run(ctx context.Context, o Options) error {
	return run(ctx, o, intervals{retry: 2 * time.Second, recheck: time.Minute})
}

func run(ctx context.Context, o Options, p intervals) error {
	presets, err := o.presets()
	if err != nil {
		return err
	}
	d, err := newDiscoverer(o, p)
	if err != nil {
		return fmt.Errorf("discover: %w", err)
	}
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, system := range presets {
		for _, namespace := range d.Namespaces {
			w := &watch{discoverer: d, preset: system, namespace: namespace}
			watches.Go(func() { w.run(ctx) })
		}
	}
	d.track(ctx)
	return nil
}

// presets checks the options, and returns the presets that they name.
func (o Options) presets() ([]preset.Preset, error) {
	if o.Config == nil {
		return nil, errors.New("discover: no API server is given")
	}
	for _, namespace := range append([]string{o.Namespace}, o.Namespaces...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("discover: %q is not a namespace's name", namespace)
		}
	}
	if faults := validation.IsValidLabelValue(o.Shard); len(faults) > 0 {
		return nil, fmt.Errorf("discover: shard %q: %s", o.Shard, strings.Join(faults, "; "))
	}
	var presets []preset.Preset
	for _, name := range distinct(o.Presets) {
		p, err := preset.Get(name)
		if err != nil {
			return nil, fmt.Errorf("discover: %w", err)
		}
		if len(o.Namespaces) > 0 && !p.Anchor.Namespaced {
			return nil, fmt.Errorf("discover %s: its anchor, %s, is cluster-scoped, and inventoryd is limited to some namespaces; lift the limit or write the TrackedClusters",
				name, p.Anchor.GroupKind)
		}
		presets = append(presets, p)
	}
	return presets, nil
}

func newDiscoverer(o Options, p intervals) (*discoverer, error) {
	o.Log = cmp.Or(o.Log, slog.Default())
	o.Namespaces = distinct(o.Namespaces)
	if len(o.Namespaces) == 0 {
		o.Namespaces = []string{metav1.NamespaceAll}
	}
	cfg := rest.CopyConfig(o.Config)
	if cfg.QPS == 0 {
		// At client-go's 5 a second, a first start on a large host takes minutes.
		cfg.QPS, cfg.Burst = 50, 100
	}
	client, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return nil, err
	}
	d := &discoverer{Options: o, intervals: p, wake: pace.NewSignal(), anchors: map[*watch]cache.Store{}}
	d.dynamic, err = dynamic.NewForConfigAndClient(cfg, client)
	if err != nil {
		return nil, err
	}
	d.metadata, err = metadata.NewForConfigAndClient(cfg, client)
	if err != nil {
		return nil, err
	}
	d.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(cfg, client)
	return d, err
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
