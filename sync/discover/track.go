package discover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

var trackedClusters = v1alpha1.GroupVersion.WithResource(v1alpha1.Resource)

// track makes a pass whenever an untracked anchor is seen, and now and then.
func (d *discoverer) track(ctx context.Context) {
	next, backoff := d.recheck, d.retry
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.wake:
		case <-time.After(next):
		}
		if err := d.pass(ctx); err == nil {
			next, backoff = d.recheck, d.retry
		} else if ctx.Err() == nil {
			d.Log.Warn("discovery cannot track every cluster", "error", err)
			next, backoff = backoff, min(2*backoff, d.recheck)
		}
	}
}

// pass creates the TrackedClusters that are missing. It reads the existing ones
// live, and after the anchors, so that one written before its anchor always counts.
func (d *discoverer) pass(ctx context.Context) error {
	living := d.living()
	if len(living) == 0 {
		d.remember(nil)
		return nil
	}
	tracked, taken, err := d.existing(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for f := range living {
		if tracked[f] || ctx.Err() != nil {
			continue
		}
		name := freeName(f, taken)
		if err := d.create(ctx, name, f); err != nil {
			errs = append(errs, err)
			continue
		}
		tracked[f], taken[name] = true, true
	}
	maps.DeleteFunc(tracked, func(f found, _ bool) bool { return !living[f] })
	d.remember(tracked)
	return errors.Join(errs...)
}

func (d *discoverer) living() map[found]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	living := map[found]bool{}
	for _, store := range d.anchors {
		for _, raw := range store.List() {
			if s, ok := raw.(*sighting); ok && s.found != (found{}) {
				living[s.found] = true
			}
		}
	}
	return living
}

func (d *discoverer) remember(tracked map[found]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tracked = tracked
}

// existing returns the clusters that are covered, and the names in use in
// inventoryd's own namespace.
func (d *discoverer) existing(ctx context.Context) (tracked map[found]bool, taken map[string]bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	namespaces := d.Namespaces
	if !slices.Contains(namespaces, metav1.NamespaceAll) {
		namespaces = distinct(append([]string{d.Namespace}, namespaces...))
	}
	tracked, taken = map[found]bool{}, map[string]bool{}
	for _, namespace := range namespaces {
		list, err := d.dynamic.Resource(trackedClusters).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsForbidden(err) && namespace != d.Namespace && namespace != metav1.NamespaceAll {
			continue // a deleted namespace takes its Role along
		} else if err != nil {
			return nil, nil, fmt.Errorf("list TrackedClusters: %w", err)
		}
		for _, item := range list.Items {
			if item.GetNamespace() == d.Namespace {
				taken[item.GetName()] = true
			}
			// One that cannot be read covers nothing, and must not stop the others.
			var tc v1alpha1.TrackedCluster
			if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &tc) != nil {
				continue
			}
			if f, ok := d.covers(&tc); ok {
				tracked[f] = true
			}
		}
	}
	return tracked, taken, nil
}

// covers tells which cluster a TrackedCluster stands for. One that has no right
// to act on it does not count, or a tenant could switch off a neighbour's tracking.
func (d *discoverer) covers(tc *v1alpha1.TrackedCluster) (found, bool) {
	if tc.Spec.Preset == nil {
		return found{}, false
	}
	p, err := preset.Get(tc.Spec.Preset.Name)
	if err != nil {
		return found{}, false
	}
	cluster := p.ClusterOf(tc)
	besideAnchor := tc.Namespace == cluster.Namespace && tc.Spec.ServiceAccountName != ""
	// A daemon has read its anchor, so it has the right wherever it is.
	served := len(tc.Spec.Anchors) == 0 && tc.Status.Phase != "" && tc.Status.Phase != string(model.Pending)
	return found{p.Name, cluster}, tc.Namespace == d.Namespace || besideAnchor || served
}

func (d *discoverer) create(ctx context.Context, name string, f found) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	tc := &v1alpha1.TrackedCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name},
		Spec:       v1alpha1.Spec{Preset: &v1alpha1.Preset{Name: f.preset, Cluster: f.cluster.Name, Namespace: f.cluster.Namespace}},
	}
	if d.Shard != "" {
		tc.Labels = map[string]string{v1alpha1.ShardLabel: d.Shard}
	}
	body, err := runtime.DefaultUnstructuredConverter.ToUnstructured(tc)
	if err == nil {
		_, err = d.dynamic.Resource(trackedClusters).Namespace(d.Namespace).
			Create(ctx, &unstructured.Unstructured{Object: body}, metav1.CreateOptions{FieldManager: v1alpha1.DiscoverManager})
	}
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("TrackedCluster %s/%s appeared meanwhile; the next pass sees whether it covers %s", d.Namespace, name, f.cluster)
	}
	if err != nil {
		return fmt.Errorf("create TrackedCluster %s/%s: %w", d.Namespace, name, err)
	}
	d.Log.Info("discovered a cluster", "cluster", d.Namespace+"/"+name, "preset", f.preset)
	return nil
}
