package preset

import "inventoryd.dev/inventoryd/api/v1alpha1"

const (
	turtlesOwner          = "cluster-api.cattle.io/capi-cluster-owner"
	turtlesOwnerNamespace = "cluster-api.cattle.io/capi-cluster-owner-ns"
)

// The member is not the target: it is destroyed with the anchor.
var turtles = Preset{
	Name:    "turtles",
	Summary: "The Rancher cluster that Turtles registers for a Cluster API cluster",
	Anchor:  clusterAPIAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{clusterAPIAnchor.named(c)},
			Match: []v1alpha1.Rule{{
				Labels:   map[string]string{turtlesOwner: c.Name, turtlesOwnerNamespace: c.Namespace},
				Managers: []string{"manager"},
			}},
			Removal: &v1alpha1.Removal{Leave: infrastructure()},
		}
	},
	// The Rancher cluster stays behind in a move, and deleting it detaches the member.
	doubt: "`clusterctl move` may have taken it, alive, to another management cluster",
	attribution: func(o Object) (Attribution, bool) {
		if o.Labels[turtlesOwnerNamespace] == "" || isCopy(o) {
			return Attribution{}, false
		}
		return attributionOf(Cluster{o.Labels[turtlesOwnerNamespace], o.Labels[turtlesOwner]})
	},
}
