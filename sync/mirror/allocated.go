package mirror

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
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
	drop(o.Object, allocated[kind]...)
	for _, spec := range podSpecs(kind, o) {
		drop(spec, "nodeName")
	}
	switch kind {
	case model.Service:
		if !headless(o) {
			drop(o.Object, "spec.clusterIP")
		}
	case model.ClusterRole:
		o.SetLabels(nil) // any label may be one by which a role of the target gathers rules
	case model.Pod:
		dropTokenVolume(o)
	case job:
		dropGeneratedSelector(o)
	}
}

func headless(service *object) bool {
	ip, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	return ip == corev1.ClusterIPNone
}

func dropGeneratedSelector(o *object) {
	if manual, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector"); manual {
		return
	}
	drop(o.Object, "spec.selector")
	for _, path := range []string{"metadata.labels", "spec.template.metadata.labels"} {
		graph.Visit(o.Object, path, func(parent map[string]any, key string) {
			values, _ := parent[key].(map[string]any)
			for _, generated := range []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
				delete(values, generated)
			}
			if len(values) == 0 {
				delete(parent, key)
			}
		})
	}
}

// dropTokenVolume takes out what the source's admission put in. The target's adds its own.
func dropTokenVolume(pod *object) {
	for _, path := range []string{"spec.volumes", "spec.containers.volumeMounts", "spec.initContainers.volumeMounts"} {
		graph.Visit(pod.Object, path, func(parent map[string]any, key string) {
			items, _ := parent[key].([]any)
			items = slices.DeleteFunc(items, func(item any) bool {
				fields, _ := item.(map[string]any)
				name, _ := fields["name"].(string)
				return strings.HasPrefix(name, "kube-api-access-")
			})
			parent[key] = items
			if len(items) == 0 {
				delete(parent, key)
			}
		})
	}
}

func podSpecs(kind model.GroupKind, o *object) (specs []map[string]any) {
	graph.Visit(o.Object, graph.PodSpecs[kind], func(parent map[string]any, key string) {
		if spec, ok := parent[key].(map[string]any); ok {
			specs = append(specs, spec)
		}
	})
	return specs
}

func drop(fields map[string]any, paths ...string) {
	for _, path := range paths {
		graph.Visit(fields, path, func(parent map[string]any, key string) { delete(parent, key) })
	}
}
