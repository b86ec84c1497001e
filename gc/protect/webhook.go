// Package protect is the webhook behind removal.protect. It refuses a DELETE
// of a protected anchor, or of its namespace, from memory. It keeps its own
// certificate in the daemon's folder, and its own registration on inventoryd's
// API server.
package protect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Config is what a webhook works with.
type Config struct {
	// Home is inventoryd's own API server, which Hub watches.
	Home observe.Target
	Hub  *observe.Hub
	Log  *slog.Logger
	// Namespace and Shard are the daemon's, and Dir is its folder.
	Namespace, Shard, Dir string
	// Serving is false in a daemon that does not listen. That one only takes
	// back what an earlier one registered, as it ceases to be needed.
	Serving bool
	// URL is where the API server reaches the daemon. Left out, it is its Service.
	URL string
}

// Clusters is the part of the controller that admission needs.
type Clusters interface {
	Started() <-chan struct{}
	Err() error
	Keys() []model.Key
	Snapshot(model.Key) *lifecycle.Snapshot
	DeleteRefused(key model.Key, anchor *model.Meta, user string)
}

// Webhook protects the anchors of one shard.
type Webhook struct {
	Config
	authority *authority
	path      *secretPath
	// address is nil if the API server calls the Service.
	address *url.URL
	changed pace.Signal
	// loaded is closed once the protections include those of the last run.
	loaded chan struct{}
	// tried is closed once the registration has been given this run's path, or that has failed.
	tried chan struct{}

	mu sync.Mutex
	// protections has an entry, which may be empty, for each cluster whose needs are known.
	protections map[model.Key][]protection
	index       map[place][]protection
	// fault says why the registration is not as it should be, and faults counts the changes to that.
	fault  error
	faults int
	probes map[*probe]struct{}
	// letGo holds the members of label anchors whose DELETE was just allowed.
	letGo map[string]time.Time
}

// New reads or makes the certificate. It makes no request.
func New(config Config) (*Webhook, error) {
	w := &Webhook{
		Config: config, changed: pace.NewSignal(), loaded: make(chan struct{}), tried: make(chan struct{}), path: newSecretPath(time.Now()),
		protections: map[model.Key][]protection{}, index: map[place][]protection{}, probes: map[*probe]struct{}{}, letGo: map[string]time.Time{},
	}
	if !w.Serving {
		if w.URL != "" {
			return nil, errors.New("--webhook-url needs --webhook-listen")
		}
		return w, nil
	}
	host := v1alpha1.ShardName(w.Shard) + "." + w.Namespace + ".svc"
	address, err := url.Parse(w.URL)
	if w.URL != "" {
		if err != nil || address.Scheme != "https" || address.Hostname() == "" || address.User != nil || strings.ContainsAny(w.URL, "?#") {
			return nil, fmt.Errorf("--webhook-url %q: it must be https://HOST[:PORT][/PATH]", w.URL)
		}
		w.address, host = address, address.Hostname()
	}
	w.authority, err = loadAuthority(w.Dir, host, time.Now)
	if err != nil {
		return nil, fmt.Errorf("keep the webhook's certificate: %w", err)
	}
	return w, nil
}

func (w *Webhook) clientConfig(path string) registrationv1.WebhookClientConfig {
	client := registrationv1.WebhookClientConfig{CABundle: w.authority.bundle}
	if w.address != nil {
		client.URL = new(w.address.JoinPath(path).String())
	} else {
		client.Service = &registrationv1.ServiceReference{Namespace: w.Namespace, Name: v1alpha1.ShardName(w.Shard), Port: new(int32(443)), Path: new("/" + path)}
	}
	return client
}

// AwaitRegistration waits a moment for the API server to be given this run's path. Until then it can only refuse a protected DELETE.
func (w *Webhook) AwaitRegistration(ctx context.Context) {
	if !w.Serving {
		return
	}
	select {
	case <-w.tried:
		pace.Sleep(ctx, 100*time.Millisecond) // the API server learns of it by a watch
	case <-ctx.Done():
	case <-time.After(registrationLag):
	}
}

// RegistrationName is that of a daemon's ValidatingWebhookConfiguration.
func RegistrationName(namespace, shard string) string {
	return v1alpha1.ShardName(shard) + "." + namespace
}

// TLSConfig is for the listener of a webhook that is Serving.
func (w *Webhook) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: w.authority.certificate}
}

// set replaces a cluster's protections, and tells whether that changed any.
func (w *Webhook) set(key model.Key, protections []protection) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.setLocked(key, protections)
}

func (w *Webhook) setLocked(key model.Key, protections []protection) bool {
	earlier := w.protections[key]
	w.protections[key] = protections
	if slices.EqualFunc(earlier, protections, protection.equal) {
		return false
	}
	for _, c := range earlier {
		// A new slice, since a request may be reading the old one.
		w.index[c.place] = slices.DeleteFunc(slices.Clone(w.index[c.place]), func(o protection) bool { return o.Cluster == key })
		if len(w.index[c.place]) == 0 {
			delete(w.index, c.place)
		}
	}
	for _, c := range protections {
		w.index[c.place] = append(w.index[c.place], c)
	}
	w.changed.Raise()
	return true
}
