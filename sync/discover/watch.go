package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/sync/preset"
)

// requestTimeout keeps a server that never answers from stopping discovery for good.
const requestTimeout = time.Minute

var errNotServed = errors.New("the kind is not installed")

// watch follows one preset's anchor kind in one namespace, or in all.
type watch struct {
	*discoverer
	preset    preset.Preset
	namespace string
}

// sighting is all that is kept of an object: a Secret's metadata can hold its data.
type sighting struct {
	metav1.ObjectMeta
	// found is zero if the object is no living anchor.
	found found
}

// run outlasts the kind, which may be installed, removed or served in another
// version at any time.
func (w *watch) run(ctx context.Context) {
	var reported string
	for {
		resource, err := w.served(ctx)
		if err == nil {
			err = w.follow(ctx, resource)
		}
		if ctx.Err() != nil {
			return
		}
		if err.Error() != reported {
			reported = err.Error()
			w.Log.Warn("discovery waits for the anchors' kind", "preset", w.preset.Name,
				"kind", w.preset.Anchor.String(), "namespace", w.namespace, "error", err)
		}
		if !pace.Sleep(ctx, w.retry) {
			return
		}
	}
}

// served finds a version in which the kind is served.
func (w *watch) served(ctx context.Context) (schema.GroupVersionResource, error) {
	kind := w.preset.Anchor
	resource := schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Resource}
	if kind.Group == "" {
		return resource, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var group metav1.APIGroup
	err := w.discovery.RESTClient().Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group)
	if err != nil && !apierrors.IsNotFound(err) {
		return resource, fmt.Errorf("read the versions of %s: %w", kind.Group, err)
	}
	// A group's preferred version need not hold every kind.
	for _, version := range group.Versions {
		var list metav1.APIResourceList
		if err := w.discovery.RESTClient().Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&list); err != nil {
			return resource, fmt.Errorf("read the kinds of %s: %w", version.GroupVersion, err)
		}
		if slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
			resource.Version = version.Version
			return resource, nil
		}
	}
	return resource, errNotServed
}

// follow watches the anchors, and returns why it stopped.
func (w *watch) follow(ctx context.Context, resource schema.GroupVersionResource) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	informer := w.informer(resource)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    w.notice,
		UpdateFunc: func(_, now any) { w.notice(now) },
		DeleteFunc: w.forget,
	})
	err = errors.Join(err, informer.SetTransform(w.reduce), informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		// Left to itself, the informer would ask for a retired version for ever.
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			stop(err)
		} else if ctx.Err() == nil {
			w.Log.Warn("discovery cannot watch the anchors", "preset", w.preset.Name, "namespace", w.namespace, "error", err)
		}
	}))
	if err != nil {
		return err
	}

	w.mu.Lock()
	w.anchors[w] = informer.GetStore()
	w.mu.Unlock()
	informer.RunWithContext(ctx)
	w.mu.Lock()
	delete(w.anchors, w)
	w.mu.Unlock()
	return context.Cause(ctx)
}

func (w *watch) informer(resource schema.GroupVersionResource) cache.SharedIndexInformer {
	narrow := metav1.ListOptions{LabelSelector: w.preset.Anchor.Selector}
	if w.preset.Anchor.NeedsSpec {
		return kube.NewInformer(kube.ListWatch(w.dynamic.Resource(resource).Namespace(w.namespace), narrow), &unstructured.Unstructured{}, nil)
	}
	return kube.NewInformer(kube.ListWatch(w.metadata.Resource(resource).Namespace(w.namespace), narrow), &metav1.PartialObjectMetadata{}, nil)
}

func (w *watch) reduce(raw any) (any, error) {
	if _, done := raw.(*sighting); done {
		return raw, nil
	}
	m, err := meta.Accessor(raw)
	if err != nil {
		return nil, err
	}
	object := preset.ObjectOf(w.preset.Anchor.GroupKind, m)
	if full, ok := raw.(*unstructured.Unstructured); ok {
		object.Spec, _ = full.Object["spec"].(map[string]any)
	}
	s := &sighting{ObjectMeta: metav1.ObjectMeta{Namespace: m.GetNamespace(), Name: m.GetName(), ResourceVersion: m.GetResourceVersion()}}
	// A cluster that is first seen leaving would stay Pending for ever.
	if cluster, ok := w.preset.Identify(object); ok && m.GetDeletionTimestamp() == nil {
		s.found = found{w.preset.Name, cluster}
	}
	return s, nil
}

func (w *watch) notice(raw any) {
	s, ok := raw.(*sighting)
	if !ok || s.found == (found{}) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.tracked[s.found] {
		w.wake.Raise()
	}
}

// forget lets the next anchor of a cluster's name start a pass at once: its TrackedCluster may have expired by then.
func (w *watch) forget(raw any) {
	if missed, ok := raw.(cache.DeletedFinalStateUnknown); ok {
		raw = missed.Obj
	}
	if s, ok := raw.(*sighting); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.tracked, s.found)
	}
}
