package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Servers holds, by identity, a connection that has been seen to lead to that server.
type Servers map[string]*kube.Conn

func inParallel[T any](items []T, fn func(T)) {
	var g errgroup.Group
	g.SetLimit(kube.InFlight)
	for _, item := range items {
		g.Go(func() error { fn(item); return nil })
	}
	_ = g.Wait() // there are no errors
}

// Check finds the names that are in use already. It only reads. What it cannot read, the create finds out.
func (r *Restoration) Check(ctx context.Context, servers Servers) {
	collections := map[place][]*Item{}
	for _, item := range slices.Concat(r.rounds...) {
		collection := item.place()
		collection.Name = ""
		collections[collection] = append(collections[collection], item)
	}
	inParallel(slices.Collect(maps.Values(collections)), func(items []*Item) {
		first, options := items[0], metav1.ListOptions{Limit: 1000}
		if len(items) == 1 {
			options.FieldSelector = kube.NameSelector(first.Name)
		}
		client := servers[first.Server].Metadata.Resource(kube.GVR(first.kind())).Namespace(first.Namespace)
		_, _ = kube.EachPage(ctx, options, client.List, func(page *metav1.PartialObjectMetadataList) error {
			for i := range page.Items {
				name := first.GroupKind().Named(first.Namespace, page.Items[i].Name)
				if item := r.byPlace[place{first.Server, name}]; item != nil && item.Outcome == Create {
					item.meet(&page.Items[i])
				}
			}
			return nil
		})
	})
}

func restoredBefore(o metav1.Object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == v1alpha1.UndoManager })
}

// meet settles an item whose name an object has.
func (i *Item) meet(live metav1.Object) {
	sameOwner := func(saved metav1.OwnerReference) bool {
		controller := metav1.GetControllerOf(live)
		return controller != nil && controller.Kind == saved.Kind && controller.Name == saved.Name
	}
	switch {
	case live.GetDeletionTimestamp() != nil:
		i.set(Lost, "an object of its name is still being deleted: run this again once that has gone")
		return
	case string(live.GetUID()) == i.UID:
		i.DataLost = false
		i.set(Present, "it was never deleted")
	case restoredBefore(live):
		i.set(Present, cmp.Or(i.Detail, "it is back already"))
	case slices.ContainsFunc(i.owners, sameOwner):
		i.set(Present, cmp.Or(i.Detail, "its controller has made it again"))
	default:
		i.set(Lost, "its name is taken by another object, which is left as it is")
		return
	}
	i.liveUID = string(live.GetUID())
}

// restoring is the state of one Run.
type restoring struct {
	*Restoration
	servers Servers

	catalogs map[string]*kube.Catalog
	// outsiders holds, by its old UID, the UID now of each owner that is not among the items, or "" if there is none.
	outsiders map[types.UID]string
}

// Run creates the items, and sets the outcome of each. It changes no object that it has not created.
func (r *Restoration) Run(ctx context.Context, servers Servers) {
	run := &restoring{Restoration: r, servers: servers, catalogs: map[string]*kube.Catalog{}, outsiders: map[types.UID]string{}}
	var early []*Item
	for _, round := range r.rounds {
		round = slices.DeleteFunc(slices.Clone(round), func(item *Item) bool { return item.Outcome != Create })
		owners := make(map[*Item][]metav1.OwnerReference, len(round))
		for _, item := range round {
			var complete bool
			owners[item], complete = run.ownersOf(ctx, item)
			if !complete {
				early = append(early, item)
			}
		}
		inParallel(round, func(item *Item) { run.create(ctx, item, owners[item]) })
	}
	for _, item := range early {
		run.addOwners(ctx, item)
	}
}

// ownersOf returns the references to the owners that exist. complete is false if one is yet to be created, as in a cycle.
func (r *restoring) ownersOf(ctx context.Context, item *Item) (owners []metav1.OwnerReference, complete bool) {
	complete = true
	for _, owner := range item.owners {
		var uid string
		if saved := r.byUID[string(owner.UID)]; saved != nil {
			uid, complete = saved.liveUID, complete && saved.Outcome != Create
		} else {
			uid = r.outsider(ctx, item, owner)
		}
		if uid != "" {
			owner.UID = types.UID(uid)
			owners = append(owners, owner)
		}
	}
	return owners, complete
}

// outsider looks for an owner that was not deleted, or that an earlier undo has put back.
func (r *restoring) outsider(ctx context.Context, item *Item, owner metav1.OwnerReference) string {
	if uid, known := r.outsiders[owner.UID]; known {
		return uid
	}
	conn := r.servers[item.Server]
	if r.catalogs[item.Server] == nil {
		r.catalogs[item.Server], _ = conn.Discover(ctx, nil) // without it, no owner is found
	}
	r.outsiders[owner.UID] = ""
	if r.catalogs[item.Server] == nil {
		return ""
	}
	kind := r.catalogs[item.Server].Kind(model.GroupKind(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()))
	if kind == nil {
		return ""
	}
	namespace := ""
	if kind.Namespaced {
		namespace = item.Namespace
	}
	live, err := get(ctx, conn, kind, namespace, owner.Name)
	if err == nil && live.DeletionTimestamp == nil && (live.UID == owner.UID || restoredBefore(live)) {
		r.outsiders[owner.UID] = string(live.UID)
	}
	return r.outsiders[owner.UID]
}

func get(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	return conn.Metadata.Resource(kube.GVR(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
}

// settleTime is how long a server may take to serve a new CRD, or to give a new namespace its account.
const settleTime = 15 * time.Second

func (r *restoring) create(ctx context.Context, item *Item, owners []metav1.OwnerReference) {
	conn, object := r.servers[item.Server], &unstructured.Unstructured{Object: maps.Clone(item.object.Object)}
	metadata, _, _ := unstructured.NestedMap(object.Object, "metadata")
	object.Object["metadata"] = metadata
	object.SetOwnerReferences(owners)
	if len(owners) == 0 && len(object.GetLabels()) == 0 && len(object.GetAnnotations()) == 0 {
		// A server names no manager of an object that has no fields, and the manager is what shows that undo made it.
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{
			Manager: v1alpha1.UndoManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: object.GetAPIVersion(),
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{}}}`),
		}})
	}
	made, err := post(ctx, conn, item, object)
	for deadline := time.Now().Add(settleTime); r.mayPass(item, err) && time.Now().Before(deadline) && pace.Sleep(ctx, 100*time.Millisecond); {
		made, err = post(ctx, conn, item, object)
	}
	if apierrors.IsAlreadyExists(err) {
		if live, err := get(ctx, conn, item.kind(), item.Namespace, item.Name); err == nil {
			item.meet(live)
			return
		}
	}
	if err != nil {
		item.set(Lost, err.Error())
		return
	}
	item.Outcome, item.liveUID = Restored, string(made.UID)
}

// mayPass tells whether a create may have failed only because the server has yet to take in what was created before it.
func (r *restoring) mayPass(item *Item, err error) bool {
	restored := func(name model.Ref) bool {
		holder := r.byPlace[place{item.Server, name}]
		return holder != nil && holder != item && holder.liveUID != ""
	}
	if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
		return restored(model.CRD.Named("", item.kind().Plural())) || restored(model.APIService.Named("", item.Version+"."+item.Group))
	}
	return apierrors.IsForbidden(err) && item.GroupKind() == model.Pod && restored(model.Namespace.Named("", item.Namespace))
}

func post(ctx context.Context, conn *kube.Conn, item *Item, object *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 6*kube.Timeout)
	defer cancel()
	made := &metav1.PartialObjectMetadata{}
	return made, kube.Collection(conn.REST.Post(), item.kind(), item.Namespace).Param("fieldManager", v1alpha1.UndoManager).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Into(made)
}

// addOwners completes an object that had to be created before one of its owners.
func (r *restoring) addOwners(ctx context.Context, item *Item) {
	if item.Outcome != Restored {
		return
	}
	owners, _ := r.ownersOf(ctx, item)
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": item.liveUID, "ownerReferences": owners}})
	if err == nil {
		client := r.servers[item.Server].Metadata.Resource(kube.GVR(item.kind())).Namespace(item.Namespace)
		_, err = client.Patch(ctx, item.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.UndoManager})
	}
	if err != nil {
		item.Detail = "it lacks an ownerReference: " + err.Error()
	}
}
