package preset

import (
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const k3kMarker = "k3k.io/clusterName"

var k3kAnchor = AnchorKind{
	GroupKind: model.GroupKind{Group: "k3k.io", Kind: "Cluster"}, Resource: "clusters", Version: "v1beta1", Namespaced: true,
	OwnTeardown: true,
}

var k3k = Preset{
	Name:    "k3k",
	Summary: "The copies that a k3k cluster's kubelet makes on its host",
	Anchor:  k3kAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{k3kAnchor.named(c)},
			Match: []v1alpha1.Rule{{
				Labels: map[string]string{k3kMarker: c.Name}, Namespaces: []string{c.Namespace},
				Managers: []string{"k3k-kubelet", "k3k"}, NeverAdopts: true, CopiesKeepMarkers: true,
			}, {
				// A copy has the tenant's managedFields, which name no maker on the host. Its owner shows that it is one.
				Labels: map[string]string{k3kMarker: c.Name}, Namespaces: []string{c.Namespace}, OwnedByAnchor: true,
				Managers: []string{"k3k-kubelet", "k3k"}, NeverAdopts: true, CopiesKeepMarkers: true,
			}, {
				// Namesakes in other namespaces share the label and the name of a
				// cluster-scoped copy. Only its owner tells whose it is.
				Labels: map[string]string{k3kMarker: c.Name}, Scope: v1alpha1.ScopeCluster, OwnedByAnchor: true,
				Managers: []string{"k3k-kubelet", "k3k"}, NeverAdopts: true, CopiesKeepMarkers: true,
			}},
			Sync: &v1alpha1.Sync{Source: v1alpha1.Source{KubeconfigSecretRef: &v1alpha1.SecretRef{
				Namespace: c.Namespace, Name: "k3k-" + c.Name + "-kubeconfig", Key: "kubeconfig.yaml",
			}}},
		}
	},
	attribution: func(o Object) (Attribution, bool) {
		name := o.Labels[k3kMarker]
		if name == "" {
			return Attribution{}, false
		}
		if o.Namespace != "" {
			return attributionOf(Cluster{o.Namespace, name})
		}
		for _, owner := range o.Owners {
			if owner.Kind == k3kAnchor.Kind && owner.Name == name && strings.HasPrefix(owner.APIVersion, k3kAnchor.Group+"/") {
				// A living namesake may use the copy, whoever wrote it last.
				return Attribution{Cluster: Cluster{Name: name}, OwnerUID: string(owner.UID), keys: [3]key{anyNamed(name)}, clusterScoped: true}, true
			}
		}
		return Attribution{}, false
	},
}
