package preset

import (
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

var greenhouseAnchor = AnchorKind{
	GroupKind: model.GroupKind{Group: "greenhouse.sap", Kind: "Cluster"}, Resource: "clusters", Version: "v1alpha1", Namespaced: true,
}

var greenhouse = Preset{
	Name:    "greenhouse",
	Summary: "What on-boarding to Greenhouse puts in a cluster, and its teams' RBAC",
	Member:  true,
	Anchor:  greenhouseAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		onboarders := []string{"greenhouse", "greenhousectl"}
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{greenhouseAnchor.named(c)},
			// The user's own kubeconfig comes first: off-boarding revokes Greenhouse's.
			Target: &v1alpha1.Target{KubeconfigSecretRef: &v1alpha1.SecretRef{
				Namespace: c.Namespace, Name: c.Name, Key: "kubeconfig", FallbackKey: "greenhousekubeconfig",
			}},
			// No marker names a cluster, and on-boarding adopts whatever has these names.
			Match: []v1alpha1.Rule{
				byName(onboarders, "", []string{"namespaces"}, c.Namespace),
				byName(onboarders, c.Namespace, []string{"serviceaccounts"}, "greenhouse"),
				byName(onboarders, "", []string{clusterRoleBindings}, "greenhouse"),
				byName([]string{"greenhouse"}, "",
					[]string{clusterRoles, clusterRoleBindings, "roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io"}, "greenhouse:*"),
			},
			Removal: &v1alpha1.Removal{
				Guard:     []string{"system:serviceaccount:" + c.Namespace + ":greenhouse"},
				GuardHint: "Greenhouse goes on without its own binding deleted, and inventoryd deletes that later. It retries any other object until that is gone.",
			},
		}
	},
}
