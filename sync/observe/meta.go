package observe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/origin"
)

const longestUID = 64

// MetaOf reduces an object to what rules, evidence and the graph need. Of the
// values of labels and annotations it keeps only names of other objects.
func MetaOf(kind *model.Kind, o metav1.Object) *model.Meta {
	m := &model.Meta{
		Kind: kind, UID: string(o.GetUID()), Namespace: o.GetNamespace(), Name: o.GetName(), ResourceVersion: o.GetResourceVersion(),
		Created: o.GetCreationTimestamp().Unix(), Seen: model.At(time.Now()),
		Finalizers: o.GetFinalizers(), Terminating: o.GetDeletionTimestamp() != nil,
	}
	m.Generation = o.GetGeneration()
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	owned := origin.ReadWriters(m, o.GetManagedFields())
	m.Fields = make([]model.Field, 0, len(labels)+len(annotations))
	add := func(values map[string]string, mark func(k, v string) model.Mark, writersOf func(string) model.WriterSet) {
		for k, v := range values {
			writers := writersOf(k)
			m.Fields = append(m.Fields, model.Field{Mark: mark(k, v), Writers: writers})
			if model.IsKeepMarker(k, v) {
				m.Keep = append(m.Keep, model.KeepMarker{Key: k, Writers: writers, Exact: annotations[k] == strings.ToLower(strings.TrimSpace(v))})
				m.Moving = m.Moving || k == model.KeepKey
			}
		}
	}
	add(labels, model.Label, owned.OfLabel)
	add(annotations, model.Annotation, owned.OfAnnotation)
	slices.SortFunc(m.Keep, func(a, b model.KeepMarker) int { return strings.Compare(a.Key, b.Key) })

	for _, ref := range o.GetOwnerReferences() {
		m.Owners = append(m.Owners, model.Owner{UID: string(ref.UID), Controller: ptr.Deref(ref.Controller, false), Writers: owned.OfOwner(string(ref.UID))})
	}
	// The guard's policy names an owner so as to go with it. That makes it neither the cluster's, nor something to spare.
	if strings.HasPrefix(kind.Kind, "ValidatingAdmissionPolicy") && labels[v1alpha1.NameLabel] == v1alpha1.AppName {
		m.Owners = nil
	}
	graph.Describe(m, o, owned)
	_, moving := annotations[v1alpha1.MoveAnnotation]
	_, m.MarkedForRemoval = labels[v1alpha1.MarkedForRemovalLabel]
	m.Moving = m.Moving || moving
	if source := annotations[v1alpha1.SourceUIDAnnotation]; len(source) <= longestUID {
		m.Source = source
	}
	return m
}

// Get reads one object from the server.
func Get(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, name string) (*model.Meta, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	var o metav1.Object
	var err error
	if graph.ReadsBody(kind.GroupKind) {
		o, err = conn.Dynamic.Resource(kube.GVR(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	} else {
		o, err = conn.Metadata.Resource(kube.GVR(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", kind.Named(namespace, name), err)
	}
	return MetaOf(kind, o), nil
}

// ListWatch reads as much of a kind's objects as MetaOf needs, narrowed by the selectors in options.
func ListWatch(conn *kube.Conn, kind *model.Kind, namespace string, options metav1.ListOptions) *cache.ListWatch {
	if graph.ReadsBody(kind.GroupKind) {
		return kube.ListWatch(conn.Dynamic.Resource(kube.GVR(kind)).Namespace(namespace), options)
	}
	return kube.ListWatch(conn.Metadata.Resource(kube.GVR(kind)).Namespace(namespace), options)
}

const pageSize = 1000

// eachListed calls take for each object of a list of the latest state, and returns the list's version.
func eachListed(ctx context.Context, lw *cache.ListWatch, take func(metav1.Object), paged func()) (string, error) {
	list := func(ctx context.Context, o metav1.ListOptions) (metav1.ListInterface, error) {
		page, err := lw.ListWithContext(ctx, o)
		if err != nil {
			return nil, err
		}
		return page.(metav1.ListInterface), nil
	}
	return kube.EachPage(ctx, metav1.ListOptions{Limit: pageSize}, list, func(page metav1.ListInterface) error {
		defer paged()
		return meta.EachListItem(page.(runtime.Object), func(item runtime.Object) error {
			take(item.(metav1.Object))
			return nil
		})
	})
}

// List reads a kind's objects from the server, and returns the list's version too.
func List(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, selector string) (found []*model.Meta, version string, err error) {
	lw := ListWatch(conn, kind, namespace, metav1.ListOptions{LabelSelector: selector})
	version, err = eachListed(ctx, lw, func(o metav1.Object) { found = append(found, MetaOf(kind, o)) }, func() {})
	if err != nil {
		return nil, "", fmt.Errorf("list %s: %w", kind.Plural(), err)
	}
	return found, version, nil
}
