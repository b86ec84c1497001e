package undo

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

var job = model.GroupKind{Group: "batch", Kind: "Job"}

// dropAllocated leaves of a saved object what a create can give it again.
func dropAllocated(kind model.GroupKind, o *unstructured.Unstructured) {
	switch kind {
	case model.Service:
		dropAddresses(o)
	case model.Pod:
		dropUnlessChosen(o, "spec", "nodeName")
		graph.Drop(o.Object, "spec.priority", "spec.preemptionPolicy", "spec.overhead", "spec.ephemeralContainers")
		graph.DropTokenVolume(o.Object)
	case job:
		graph.DropGeneratedSelector(o.Object)
	case model.PersistentVolumeClaim:
		dropKeys(o, "annotations", "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node")
	case model.PersistentVolume:
		graph.Drop(o.Object, "spec.claimRef.uid", "spec.claimRef.resourceVersion") // so that it binds to the new claim of that name
	case model.Secret:
		if o.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			dropKeys(o, "annotations", corev1.ServiceAccountUIDKey) // the token names the old account, and Kubernetes issues another
			graph.Drop(o.Object, "data")
		}
	}
	if kube.Builtin(kind.Group) {
		graph.Drop(o.Object, "status") // that of a custom kind may be a field like any other
	}
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink", "managedFields"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	dropKeys(o, "labels", v1alpha1.MarkedForRemovalLabel)
	finalizers := slices.DeleteFunc(o.GetFinalizers(), func(f string) bool {
		return f == v1alpha1.AnchorFinalizer || f == metav1.FinalizerOrphanDependents || f == metav1.FinalizerDeleteDependents
	})
	if len(finalizers) == 0 {
		finalizers = nil
	}
	o.SetFinalizers(finalizers)
}

// dropKeys takes some labels or annotations off.
func dropKeys(o *unstructured.Unstructured, field string, keys ...string) {
	graph.Visit(o.Object, "metadata."+field, func(metadata map[string]any, _ string) {
		values, _ := metadata[field].(map[string]any)
		for _, key := range keys {
			delete(values, key)
		}
		if len(values) == 0 {
			delete(metadata, field)
		}
	})
}

// dropAddresses keeps the address and the node ports that someone asked for.
func dropAddresses(service *unstructured.Unstructured) {
	ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	if ip != corev1.ClusterIPNone && !chosen(service, "f:spec", "f:clusterIP") && !chosen(service, "f:spec", "f:clusterIPs") {
		graph.Drop(service.Object, "spec.clusterIP", "spec.clusterIPs")
	}
	dropUnlessChosen(service, "spec", "healthCheckNodePort")
	graph.Visit(service.Object, "spec.ports.nodePort", func(port map[string]any, key string) {
		if !chosen(service, "f:spec", "f:ports", fmt.Sprintf(`k:{"port":%v,"protocol":%q}`, port["port"], port["protocol"]), "f:nodePort") {
			delete(port, key)
		}
	})
}

func dropUnlessChosen(o *unstructured.Unstructured, parent, field string) {
	if !chosen(o, "f:"+parent, "f:"+field) {
		unstructured.RemoveNestedField(o.Object, parent, field)
	}
}

// chosen tells whether a client has set a field, given as managedFields spells it. What the server allocates has no manager.
func chosen(o *unstructured.Unstructured, path ...string) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			return false
		}
		_, owned, _ := unstructured.NestedFieldNoCopy(fields, path...)
		return owned
	})
}
