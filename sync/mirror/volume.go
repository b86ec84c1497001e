package mirror

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	copied := l.copies(volumeClaim) && !l.passesOver(volumeClaim.GroupKind, claim) && l.refusal(volumeClaim.GroupKind, claim) == nil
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
