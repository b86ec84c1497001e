package protect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Run keeps the registration in line with the protections until ctx ends. It leaves
// it in place then, so that the anchors stay protected.
func (w *Webhook) Run(ctx context.Context, clusters Clusters) error {
	select {
	case <-ctx.Done():
		return nil
	case <-clusters.Started():
	}
	var watch *owned.Watch
	if w.Serving {
		session := w.Hub.Open(w.Home)
		defer session.Close()
		watch = owned.NewWatch(session, w.name(), w.changed.Raise, owned.Registration)
		defer watch.Stop()
		var tending sync.WaitGroup
		defer tending.Wait()
		tending.Go(func() { w.tendPath(ctx) })
	}
	tried := sync.OnceFunc(func() { close(w.tried) })
	// The limit is for a controller that keeps editing the registration.
	limit := flowcontrol.NewTokenBucketRateLimiter(2, 100)
	retries := owned.Retries
	for limit.Wait(ctx) == nil {
		began, next := time.Now(), time.Second
		if clusters.Err() == nil {
			done, err := w.keep(ctx, clusters)
			if done || ctx.Err() != nil {
				return nil
			}
			tried()
			w.setFault(err, clusters)
			if err != nil {
				next = retries.Fail()
			} else {
				retries.Reset()
				next = watch.Interval()
			}
		}
		// Each write has every API server compile the registration again, so changes are gathered.
		pause := min(time.Second, time.Since(began))
		pace.Sleep(ctx, pause)
		select {
		case <-ctx.Done():
		case <-w.changed:
		case <-time.After(next - pause):
		}
	}
	return nil
}

func (w *Webhook) name() string { return RegistrationName(w.Namespace, w.Shard) }

// keep brings the registration up to date. It is done if it will never have more to do.
func (w *Webhook) keep(ctx context.Context, clusters Clusters) (done bool, err error) {
	client := w.Home.Conn.Typed().AdmissionregistrationV1().ValidatingWebhookConfigurations()
	blank := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: w.name(), Labels: owned.Labels(w.Namespace)}}
	path := w.path.get()
	fill := func(live *registrationv1.ValidatingWebhookConfiguration) {
		registered := parse(live.Webhooks)
		protections := w.wanted(registered, clusters.Keys())
		if w.Serving {
			live.Webhooks = render(protections, w.clientConfig(path))
		} else if len(live.Webhooks) > 0 {
			protections = slices.DeleteFunc(protections, func(c protection) bool { return registered[c.Cluster] == nil })
			live.Webhooks = render(protections, live.Webhooks[0].ClientConfig)
		}
	}
	if !w.Serving {
		reading, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		live, err := client.Get(reading, w.name(), metav1.GetOptions{})
		if err != nil {
			return kube.Absent(err) || kube.Denied(err), err
		}
		fill(live)
		if len(live.Webhooks) == 0 {
			err := owned.Delete(ctx, w.Home.Conn, owned.Registration, w.name())
			return err == nil, err
		}
	}
	if _, err := owned.Ensure(ctx, client, blank, fill); err != nil {
		return false, fmt.Errorf("keep %s: %w", owned.Registration.Named("", w.name()), err)
	}
	w.path.registered(path, time.Now())
	return false, nil
}

// wanted returns all protections. The first time, a cluster whose anchors are not
// known yet gets back those that the last run registered for it.
func (w *Webhook) wanted(registered map[model.Key][]protection, keys []model.Key) []protection {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.loaded:
	default:
		for _, key := range keys {
			if _, known := w.protections[key]; !known {
				w.setLocked(key, registered[key])
			}
		}
		close(w.loaded)
	}
	return slices.Concat(slices.Collect(maps.Values(w.protections))...)
}

// setFault has the protected clusters probe again when the registration fails or recovers.
func (w *Webhook) setFault(err error, clusters Clusters) {
	w.mu.Lock()
	changed := (err == nil) != (w.fault == nil)
	w.fault = err
	if changed {
		w.faults++
	}
	w.mu.Unlock()
	if !changed {
		return
	}
	if err != nil {
		w.Log.Warn("the webhook's registration could not be brought up to date", "error", err)
	}
	for _, key := range clusters.Keys() {
		if s := clusters.Snapshot(key); s != nil && s.Spec.Protected() {
			s.Wake()
		}
	}
}

func (w *Webhook) health() (faults int, fault error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.faults, w.fault
}
