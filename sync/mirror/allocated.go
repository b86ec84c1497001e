package mirror

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

var (
	job           = model.GroupKind{Group: "batch", Kind: "Job"}
	endpointSlice = model.GroupKind{Group: "discovery.k8s.io", Kind: "EndpointSlice"}
)

// What Kubernetes puts in every namespace.
const (
	rootCA         = "kube-root-ca.crt"
	defaultAccount = "default"
)

// allocated holds the fields that the source cluster filled in from what it has.
// The target fills in its own.
var allocated = map[model.GroupKind][]string{
	model.Service:               {"spec.clusterIPs", "spec.ipFamilies", "spec.ports.nodePort", "spec.healthCheckNodePort", "spec.loadBalancerIP"},
	model.PersistentVolumeClaim: {"spec.volumeName"},
	model.Pod:                   {"spec.priority", "spec.preemptionPolicy", "spec.overhead", "spec.ephemeralContainers"},
	model.ServiceAccount:        {"secrets"},
	model.Namespace:             {"spec"},
	model.ClusterRole:           {"aggregationRule"},
	model.Endpoints:             {"subsets.addresses.targetRef", "subsets.addresses.nodeName", "subsets.notReadyAddresses.targetRef", "subsets.notReadyAddresses.nodeName"},
	endpointSlice:               {"endpoints.targetRef", "endpoints.nodeName"},
}

func dropAllocated(kind model.GroupKind, o *object) {
	graph.Drop(o.Object, allocated[kind]...)
	for _, spec := range podSpecs(kind, o) {
		graph.Drop(spec, "nodeName")
	}
	switch kind {
	case model.Service:
		if !headless(o) {
			graph.Drop(o.Object, "spec.clusterIP")
		}
	case model.ClusterRole:
		o.SetLabels(nil) // any label may be one by which a role of the target gathers rules
	case model.Pod:
		graph.DropTokenVolume(o.Object)
	case job:
		graph.DropGeneratedSelector(o.Object)
	}
}

func headless(service *object) bool {
	ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	return ip == corev1.ClusterIPNone
}

func podSpecs(kind model.GroupKind, o *object) (specs []map[string]any) {
	graph.Visit(o.Object, graph.PodSpecs[kind], func(parent map[string]any, key string) {
		if spec, ok := parent[key].(map[string]any); ok {
			specs = append(specs, spec)
		}
	})
	return specs
}
