// Package crd embeds the generated CustomResourceDefinitions.
package crd

import _ "embed"

// The definitions, in YAML.
var (
	//go:embed inventoryd.dev_trackedclusters.yaml
	TrackedClusters []byte
	//go:embed inventoryd.dev_removalpolicies.yaml
	RemovalPolicies []byte
)
