package mirror

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

var volumeClaim = builtin("", "PersistentVolumeClaim", "persistentvolumeclaims")

// noClaim is a name that no claim can have.
const noClaim = "inventoryd.dev:unclaimed"

// reserve lets only the copy of its own claim bind a volume. Without a claimRef, any claim on the target could.
func (l *layout) reserve(volume *object) {
	claim := &object{}
	claim.SetNamespace(claimRef(volume, "namespace"))
	claim.SetName(claimRef(volume, "name"))
	to := volumeClaim.Named(l.cluster.Namespace, noClaim)
	// With Same, the name of a claim that gets no copy is that of one of the target's own.
	copied := l.kinds[volumeClaim.GroupKind] && !l.passesOver(volumeClaim.GroupKind, claim) && l.refusal(volumeClaim.GroupKind, claim) == nil
	if claim.GetNamespace() != "" && claim.GetName() != "" && (copied || !l.same) {
		to = l.place(volumeClaim.GroupKind, claim.GetNamespace(), claim.GetName())
	}
	setClaimRef(volume, map[string]any{"namespace": to.Namespace, "name": to.Name})
}

// keepBinding leaves a bound volume with its claim. Given another name, it would
// count as released, and its reclaim policy might delete it.
func keepBinding(next, live *object) {
	if claimRef(live, "uid") != "" {
		ref, _, _ := unstructured.NestedMap(live.Object, "spec", "claimRef")
		setClaimRef(next, ref)
	}
}

func claimRef(volume *object, field string) string {
	value, _, _ := unstructured.NestedString(volume.Object, "spec", "claimRef", field)
	return value
}

func setClaimRef(volume *object, ref map[string]any) {
	_ = unstructured.SetNestedMap(volume.Object, ref, "spec", "claimRef") // a volume's spec is a map
}

// reserveOnlyForCopy keeps a volume under its own name from a claim that is, or
// could come to be, one of the target's own. It tells whether it had to.
func (t *task) reserveOnlyForCopy(volume *object) bool {
	name := volumeClaim.Named(claimRef(volume, "namespace"), claimRef(volume, "name"))
	var claim, namespace *model.Meta
	t.target.Read(func(view observe.View) {
		claim, namespace = view.Named(name), view.Named(model.Namespace.Named("", name.Namespace))
	})
	// In a namespace that is a copy, the volume may come first, so that no other is provisioned for the claim.
	vouches := cmp.Or(claim, namespace)
	isCopy, _ := store.Get(t.planner().Store, func(tx *store.Tx) bool { return vouches != nil && t.owns(vouches, tx.Record(t.cluster, vouches.UID)) })
	if name.Name == noClaim || (isCopy && t.target.Current().Fault(name) == nil) {
		return false
	}
	setClaimRef(volume, map[string]any{"namespace": t.cluster.Namespace, "name": noClaim})
	return true
}
