package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

var builtinNamespaces = []string{"default", "kube-system", "kube-public", "kube-node-lease"}

// keepSystem keeps what is never inventoryd's to delete, whoever made it.
func keepSystem(j *judging, o *Object) (Keep, bool) {
	keep := Keep{Reason: model.ReasonSystem}
	switch {
	case o.GroupKind() == model.Namespace && slices.Contains(builtinNamespaces, o.Name):
		keep.Detail = "a built-in namespace"
	case o.GroupKind() == model.Node:
		keep.Detail = "a Node"
	case isFurniture(o.Ref) && o.Origin == model.Unproven:
		keep.Detail = "Kubernetes puts it in every namespace"
	case o.Own:
		keep.Detail = "part of inventoryd"
	case o.Anchor:
		keep.Detail, keep.Term = "an anchor of the cluster", ForNow
	case match.Resource(j.Leave, o.Resource, o.Group):
		keep.Detail = "removal.leave names its kind"
	case j.Veto != nil && j.Veto.Term != Blocking:
		return *j.Veto, true
	}
	return keep, keep.Detail != ""
}

// isFurniture tells whether Kubernetes gives every namespace such an object.
func isFurniture(r model.Ref) bool {
	return (r.GroupKind() == model.ServiceAccount && r.Name == "default") || (r.GroupKind() == model.ConfigMap && r.Name == "kube-root-ca.crt")
}
