package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RemovalPolicy gives many clusters their removal settings. It counts only in inventoryd's own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Priority,type=integer,JSONPath=`.spec.priority`
// +kubebuilder:printcolumn:name=Grace Period,type=string,JSONPath=`.spec.removal.gracePeriod`
// +kubebuilder:printcolumn:name=Approval,type=string,JSONPath=`.spec.removal.approval`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type RemovalPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PolicySpec `json:"spec"`
}

// RemovalPolicyList is a list of them.
//
// +kubebuilder:object:root=true
type RemovalPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RemovalPolicy `json:"items"`
}

// PolicySpec says which clusters a policy is for, and what it gives them.
type PolicySpec struct {
	// Priority chooses among the policies that match a cluster: the highest applies, and then the first by name.
	Priority int32 `json:"priority,omitempty"`
	// Clusters chooses them. Every field must match. Left out, all clusters do.
	// +optional
	Clusters ClusterSelector `json:"clusters,omitzero"`
	// Removal is as in a TrackedCluster, whose own fields come first. The preset's come after it.
	// +optional
	Removal Removal `json:"removal,omitzero"`
}

// ClusterSelector chooses clusters.
type ClusterSelector struct {
	// Presets names some of those that `inventoryd presets` lists.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	Presets []string `json:"presets,omitempty"`
	// Namespaces are for that of the cluster's first anchor. A "*" stands for any text.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:Pattern=`^[-a-z0-9*]{1,63}$`
	// +listType=atomic
	Namespaces []string `json:"namespaces,omitempty"`
	// NamespaceSelector is for the labels of that namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
}
