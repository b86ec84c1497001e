apiVersion: v2
name: inventoryd
description: Records what a system creates for a cluster, and removes exactly that when the cluster goes
type: application
version: 0.1.0
# The image's tag. `make dist` sets it to the release's.
appVersion: "dev"
kubeVersion: ">=1.29.0-0"
