package graph

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Drop removes the fields at some paths, as Visit takes them.
func Drop(fields map[string]any, paths ...string) {
	for _, path := range paths {
		Visit(fields, path, func(parent map[string]any, key string) { delete(parent, key) })
	}
}

// DropGeneratedSelector takes off a Job the selector and the labels that its server gave it. Another Job may not have them.
func DropGeneratedSelector(job map[string]any) {
	if manual, _, _ := unstructured.NestedBool(job, "spec", "manualSelector"); manual {
		return
	}
	Drop(job, "spec.selector")
	for _, path := range []string{"metadata.labels", "spec.template.metadata.labels"} {
		Visit(job, path, func(parent map[string]any, key string) {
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

// DropTokenVolume takes out of a Pod what admission put in, and puts into a new one.
func DropTokenVolume(pod map[string]any) {
	for _, path := range []string{"spec.volumes", "spec.containers.volumeMounts", "spec.initContainers.volumeMounts"} {
		Visit(pod, path, func(parent map[string]any, key string) {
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
