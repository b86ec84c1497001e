package preset

import (
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const clusterAPIMarker = "cluster.x-k8s.io/cluster-name"

var clusterAPIAnchor = AnchorKind{
	GroupKind: model.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}, Resource: "clusters", Version: "v1beta2", Namespaced: true,
	Heirs: []string{"controlplane.cluster.x-k8s.io"}, CanMove: true, OwnTeardown: true,
}

var clusterAPI = Preset{
	Name:    "cluster-api",
	Summary: "What Cluster API makes for a cluster in the management cluster, machines aside",
	Anchor:  clusterAPIAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{clusterAPIAnchor.named(c)},
			Match: []v1alpha1.Rule{{
				// People and Rancher set this label too, and a namesake elsewhere has the same value.
				Labels: map[string]string{clusterAPIMarker: c.Name}, Namespaces: []string{c.Namespace},
				Managers: []string{"manager", "capi-topology", "capi-machineset", "capi-machinedeployment", "capi-kubeadmcontrolplane"},
			}},
			Removal: &v1alpha1.Removal{Leave: infrastructure()},
		}
	},
	// KubeVirt's provider puts the API server's Service there.
	namesakeDoubt: "a Cluster of that name lives in another namespace, and its provider may use this one for its infrastructure",
	attribution: func(o Object) (Attribution, bool) {
		if o.Namespace == "" || isCopy(o) {
			return Attribution{}, false
		}
		return attributionOf(Cluster{o.Namespace, o.Labels[clusterAPIMarker]})
	},
}

// infrastructure lists the kinds whose deletion destroys something real: Cluster
// API's own, and those through which providers drive other operators.
func infrastructure() []string {
	return []string{
		"*.cluster.x-k8s.io",
		"*.azure.com", "*.k-orc.cloud", "*.kubevirt.io", "*.metal3.io", "*.tinkerbell.org", "*.vmware.com",
		"*.rke.cattle.io", "*.rke-machine.cattle.io",
	}
}
