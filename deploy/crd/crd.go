// Package crd embeds the generated TrackedCluster definition.
package crd

import _ "embed"

// YAML is the CustomResourceDefinition.
//
//go:embed inventoryd.dev_trackedclusters.yaml
var YAML []byte
