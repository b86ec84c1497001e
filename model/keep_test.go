package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeepMarkers(t *testing.T) {
	for key, values := range map[string]struct{ keep, other []string }{
		KeepKey:                                   {[]string{"true", "True", " yes"}, []string{"false", ""}},
		"helm.sh/resource-policy":                 {[]string{"keep", " KEEP\n"}, []string{"delete"}},
		"argocd.argoproj.io/sync-options":         {[]string{"Delete=false", "Validate=false, Prune=false", "Delete=confirm"}, []string{"Validate=false", "Prune=true"}},
		"kustomize.toolkit.fluxcd.io/prune":       {[]string{"Disabled"}, []string{"enabled"}},
		"kustomize.toolkit.fluxcd.io/reconcile":   {[]string{"disabled"}, []string{"enabled"}},
		"kustomize.toolkit.fluxcd.io/ssa":         {[]string{"ignore"}, []string{"Merge"}},
		"kapp.k14s.io/delete-strategy":            {[]string{"orphan"}, []string{""}},
		"cli-utils.sigs.k8s.io/on-remove":         {[]string{"keep"}, []string{"delete"}},
		"client.lifecycle.config.k8s.io/deletion": {[]string{"detach"}, []string{""}},
		"resources.gardener.cloud/keep-object":    {[]string{"1", "T", "TRUE"}, []string{"0"}},
		"example.com/keep":                        {nil, []string{"true"}},
	} {
		for _, value := range values.keep {
			assert.True(t, IsKeepMarker(key, value), "%s: %q", key, value)
		}
		for _, value := range values.other {
			assert.False(t, IsKeepMarker(key, value), "%s: %q", key, value)
		}
	}
}
