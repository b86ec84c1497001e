package preset

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const (
	karmadaManaged       = "karmada.io/managed"
	karmadaWorkNamespace = "work.karmada.io/namespace"
	karmadaSpacePrefix   = "karmada-es-"
	// karmadaNamespace holds the credentials, on Karmada's API server and in the member.
	karmadaNamespace = "karmada-cluster"
	// KarmadaSkipLabel, set to "true", keeps Karmada from propagating a namespace to every member.
	KarmadaSkipLabel = "namespace.karmada.io/skip-auto-propagation"
)

var karmadaAnchor = AnchorKind{
	GroupKind: model.GroupKind{Group: "cluster.karmada.io", Kind: "Cluster"}, Resource: "clusters", Version: "v1alpha1",
	NoWebhooks: true, MemberID: "spec.id", MemberAddress: "spec.apiEndpoint",
	LetGo: &LetGo{
		Label:               karmadaManaged,
		Record:              schema.GroupVersionResource{Group: "work.karmada.io", Version: "v1alpha1", Resource: "works"},
		NamespaceAnnotation: karmadaWorkNamespace, NameAnnotation: "work.karmada.io/name",
		Preserves: []string{"spec", "preserveResourcesOnDeletion"},
	},
}

var karmada = Preset{
	Name:    "karmada",
	Summary: "What Karmada propagates to a member, and what joining puts there",
	Member:  true,
	Anchor:  karmadaAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		account := "karmada-" + c.Name
		joiners := []string{"karmadactl", "kubectl-karmada", "karmada-agent", "karmada-controller-manager"}
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{karmadaAnchor.named(c)},
			Target: &v1alpha1.Target{
				TokenSecretRef:   &v1alpha1.SecretRef{Namespace: karmadaNamespace, Name: c.Name, Key: "token"},
				ServerFromAnchor: "spec.apiEndpoint",
			},
			Match: []v1alpha1.Rule{
				{
					// The label names no cluster, and ReplicaSets inherit the annotation.
					// Karmada puts both on what it adopts too.
					Labels:      map[string]string{karmadaManaged: "true"},
					Annotations: map[string]string{karmadaWorkNamespace: karmadaSpacePrefix + c.Name},
					Managers:    []string{"karmada-controller-manager", "karmada-agent"},
				},
				byName(joiners, "", []string{"namespaces"}, karmadaNamespace),
				byName(joiners, karmadaNamespace, []string{"serviceaccounts", "secrets"}, account, "karmada-impersonator"),
				byName(joiners, "", []string{clusterRoles, clusterRoleBindings}, "karmada-controller-manager:"+account),
			},
			Removal: &v1alpha1.Removal{
				Guard: []string{
					"system:serviceaccount:" + karmadaNamespace + ":" + account,
					// A Pull member's agent: from `karmadactl register`, and from a chart release of this name.
					"system:serviceaccount:karmada-system:karmada-agent-sa",
					"system:serviceaccount:karmada-system:karmada-agent",
				},
				GuardHint: "Karmada retries for ever. To let it move on, run `inventoryd release --unmark` on this object, which takes the label " + karmadaManaged + " off.",
			},
		}
	},
	attribution: func(o Object) (Attribution, bool) {
		name, ok := strings.CutPrefix(o.Annotations[karmadaWorkNamespace], karmadaSpacePrefix)
		if !ok || o.Labels[karmadaManaged] != "true" || isCopy(o) {
			return Attribution{}, false
		}
		return attributionOf(Cluster{Name: name})
	},
}
