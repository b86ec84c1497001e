package plan

import (
	"slices"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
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
	case o.Origin == model.Unproven && o.Live != nil && preset.IsFixture(o.Live):
		keep.Detail = "the platform puts it in every namespace"
	case o.Own:
		keep.Detail = "part of inventoryd"
	case o.Anchor:
		keep.Detail, keep.Term = "an anchor of the cluster", ForNow
	case j.leaves(o):
		keep.Detail = "removal.leave names its kind"
	case o.GroupKind() == model.CRD && slices.ContainsFunc(j.Safeguarded, func(k *model.Kind) bool { return k.Plural() == o.Name }):
		keep.Detail = "a safeguard in spec.removal names its kind"
	case j.Veto != nil && j.Veto.Term != Blocking:
		return *j.Veto, true
	}
	return keep, keep.Detail != ""
}

func (j *judging) leaves(o *Object) bool {
	switch {
	case len(j.Leave) == 0:
		return false
	case o.Live != nil:
		return model.AnyFits(j.Leave, o.Live.Kind)
	}
	return model.AnyFits(j.Leave, o.RecordedKind())
}
