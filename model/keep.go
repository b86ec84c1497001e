package model

import (
	"slices"
	"strconv"
	"strings"
)

// KeepKey is inventoryd's own keep marker, as a label or an annotation.
const KeepKey = "inventoryd.dev/keep"

// keepMarkers holds, for each tool's marker, the test of its value. Where a
// tool is strict about case, spaces or the marker's place, these are not: a
// person who mistyped it still meant the object to stay.
var keepMarkers = map[string]func(string) bool{
	KeepKey:                                   isTrue,
	"helm.sh/resource-policy":                 anyOf("keep"),
	"argocd.argoproj.io/sync-options":         listsAnyOf("Delete=false", "Prune=false", "Delete=confirm", "Prune=confirm"),
	"kustomize.toolkit.fluxcd.io/prune":       anyOf("disabled"),
	"kustomize.toolkit.fluxcd.io/reconcile":   anyOf("disabled"),
	"kustomize.toolkit.fluxcd.io/ssa":         anyOf("Ignore"),
	"kapp.k14s.io/delete-strategy":            anyOf("orphan"),
	"cli-utils.sigs.k8s.io/on-remove":         anyOf("keep"),
	"client.lifecycle.config.k8s.io/deletion": anyOf("detach"),
	"resources.gardener.cloud/keep-object":    isTrue,
}

// IsKeepMarker tells whether a label or annotation asks for its object to be kept.
func IsKeepMarker(key, value string) bool {
	test, ok := keepMarkers[key]
	return ok && test(strings.TrimSpace(value))
}

func isTrue(value string) bool {
	b, err := strconv.ParseBool(strings.ToLower(value))
	return (err == nil && b) || anyOf("yes", "on")(value)
}

func anyOf(wanted ...string) func(string) bool {
	return func(value string) bool {
		return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, strings.TrimSpace(value)) })
	}
}

func listsAnyOf(wanted ...string) func(string) bool {
	return func(value string) bool { return slices.ContainsFunc(strings.Split(value, ","), anyOf(wanted...)) }
}
