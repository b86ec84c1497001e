package undo

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// Outcome is what becomes of a saved object.
type Outcome string

// The outcomes.
const (
	// Create is for one that is still to be put back.
	Create   Outcome = "create"
	Restored Outcome = "restored"
	// Present means that it never went, or is back already.
	Present Outcome = "present"
	// Skipped is for what should not be put back, and Lost for what cannot be.
	Skipped Outcome = "skipped"
	Lost    Outcome = "lost"
)

// Item is one object of a restoration.
type Item struct {
	Manifest
	Outcome Outcome
	Detail  string
	// DataLost is true of a claim that comes back without its volume.
	DataLost bool

	// object is what to create, but for its ownerReferences.
	object *unstructured.Unstructured
	owners []metav1.OwnerReference
	// liveUID is that of the object that stands for it, once there is one.
	liveUID string
}

// Failed tells whether the item is not, or not wholly, to be had again.
func (i *Item) Failed() bool { return i.Outcome == Lost || i.DataLost }

func (i *Item) set(outcome Outcome, detail string) { i.Outcome, i.Detail = outcome, detail }

// place names an object on a server, whatever its UID.
type place struct {
	server string
	model.Ref
}

func (m *Manifest) place() place { return place{m.Server, m.Named()} }

// Restoration is the putting back of some manifests.
type Restoration struct {
	// Items are in the order in which they are created.
	Items []*Item

	rounds  [][]*Item
	byPlace map[place]*Item
	// byUID also has the earlier objects of each name.
	byUID map[string]*Item
}

// Prepare works out what to create, and in what order, from manifests in the order
// in which they were saved. Of those with one name it takes the last. It makes no request.
func Prepare(manifests []Manifest) *Restoration {
	r := &Restoration{byPlace: map[place]*Item{}, byUID: map[string]*Item{}}
	var items []*Item
	for _, m := range manifests {
		item := r.byPlace[m.place()]
		if item == nil {
			item = &Item{}
			r.byPlace[m.place()], items = item, append(items, item)
		}
		r.byUID[m.UID] = item
		item.read(m)
	}
	for _, item := range items {
		if item.Outcome == Create && item.GroupKind() == model.PersistentVolumeClaim {
			r.prepareClaim(item)
		}
	}
	r.order(items)
	return r
}

// read replaces an earlier manifest. An object keeps the owners that it was cut loose from on its way out.
func (i *Item) read(m Manifest) {
	var earlier []metav1.OwnerReference
	if i.UID == m.UID {
		earlier = i.owners
	}
	*i = Item{Manifest: m, Outcome: Create, object: &unstructured.Unstructured{}}
	if err := utiljson.Unmarshal(m.Body, &i.object.Object); err != nil {
		i.set(Lost, "its manifest is not to be had")
		return
	}
	i.owners = i.object.GetOwnerReferences()
	for _, owner := range earlier {
		if !slices.ContainsFunc(i.owners, func(o metav1.OwnerReference) bool {
			return o.UID == owner.UID || (isController(o) && isController(owner))
		}) {
			i.owners = append(i.owners, owner)
		}
	}
	i.set(i.judge())
	i.object.SetOwnerReferences(nil)
	dropAllocated(m.GroupKind(), i.object)
}

func isController(owner metav1.OwnerReference) bool {
	return owner.Controller != nil && *owner.Controller
}

func (i *Item) text(path ...string) string {
	value, _, _ := unstructured.NestedString(i.object.Object, path...)
	return value
}

func (i *Item) judge() (Outcome, string) {
	switch kind := i.GroupKind(); {
	case kind == model.PersistentVolume && i.text("spec", "persistentVolumeReclaimPolicy") != string(corev1.PersistentVolumeReclaimRetain):
		return Lost, "a volume's data cannot be restored: its reclaim policy had that deleted"
	case kind.IsVolume() && kind != model.PersistentVolume && kind != model.PersistentVolumeClaim:
		return Lost, "a snapshot's data cannot be restored"
	case i.Remade || (!kind.IsVolume() && i.object.GetGenerateName() != "" && slices.ContainsFunc(i.owners, isController)):
		return Skipped, "its controller makes it again"
	case i.finished():
		return Skipped, "it had finished, and would run again"
	}
	return Create, ""
}

func (i *Item) finished() (finished bool) {
	switch i.GroupKind() {
	case model.Pod:
		phase := corev1.PodPhase(i.text("status", "phase"))
		return phase == corev1.PodSucceeded || phase == corev1.PodFailed
	case job:
		graph.Visit(i.object.Object, "status.conditions.type", func(condition map[string]any, key string) {
			ends := condition[key] == string(batchv1.JobComplete) || condition[key] == string(batchv1.JobFailed)
			finished = finished || (ends && condition["status"] == string(corev1.ConditionTrue))
		})
	}
	return finished
}

// prepareClaim lets a claim have a new volume, unless its own comes back too.
func (r *Restoration) prepareClaim(claim *Item) {
	name := claim.text("spec", "volumeName")
	switch volume := r.byPlace[place{claim.Server, model.PersistentVolume.Named("", name)}]; {
	case volume != nil && volume.Outcome == Create:
	case volume == nil && name != "":
		graph.Drop(claim.object.Object, "spec.volumeName")
		claim.DataLost, claim.Detail = true, fmt.Sprintf("it comes back without its data, which is on the volume %s if that is still there", name)
	default:
		graph.Drop(claim.object.Object, "spec.volumeName")
		claim.DataLost, claim.Detail = true, "it comes back empty: a volume's data cannot be restored"
	}
}

// Objects returns what is to be created, as `kubectl apply` takes it. It has no ownerReferences,
// since Kubernetes deletes an object at once whose owners' UIDs have gone.
func (r *Restoration) Objects() (objects []map[string]any) {
	for _, item := range r.Items {
		if item.Outcome == Create || item.Outcome == Restored {
			objects = append(objects, item.object.Object)
		}
	}
	return objects
}
