package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TrackedCluster declares a cluster whose objects inventoryd records, and
// removes when the cluster goes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=tc
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Incarnation,type=integer,JSONPath=`.status.incarnation`
// +kubebuilder:printcolumn:name=Remove At,type=string,JSONPath=`.status.removeAt`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Policy,type=string,priority=1,JSONPath=`.status.policy`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type TrackedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// TrackedClusterList is a list of them.
//
// +kubebuilder:object:root=true
type TrackedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TrackedCluster `json:"items"`
}

// Spec says how to recognise a cluster and its objects.
//
// +kubebuilder:validation:XValidation:rule="has(self.anchors) == has(oldSelf.anchors)",message="anchors cannot be edited"
// +kubebuilder:validation:XValidation:rule="has(self.preset) == has(oldSelf.preset)",message="preset cannot be edited"
type Spec struct {
	// Preset supplies the fields that are left out, for a known system.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="preset cannot be edited"
	Preset *Preset `json:"preset,omitempty"`
	// Anchors are objects on inventoryd's own API server. The cluster lives
	// while any exists, and the first names the incarnation.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="anchors cannot be edited"
	// +listType=atomic
	Anchors []Anchor `json:"anchors,omitempty"`
	// ServiceAccountName is the identity on inventoryd's own API server. Left
	// out, it is inventoryd's, which only inventoryd's own namespace may use.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Target is where the objects live. Left out, it is inventoryd's own API server.
	Target *Target `json:"target,omitempty"`
	// Match ties objects to the cluster. Any rule may match; within a rule, every field must.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Match []Rule `json:"match,omitempty"`
	// Sync turns the built-in syncer on.
	Sync *Sync `json:"sync,omitempty"`
	// Removal says when and how the objects go.
	Removal *Removal `json:"removal,omitempty"`
}

// Preset names a known system, and the cluster as that system knows it.
type Preset struct {
	// Name is one of those that `inventoryd presets` lists.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Cluster defaults to the TrackedCluster's name.
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster,omitempty"`
	// Namespace defaults to the TrackedCluster's namespace.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}

// Anchor names an object, or a set of them by labels.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.labels)",message="an anchor has a name or labels, and not both"
type Anchor struct {
	// APIVersion gives the kind's group. Any served version of it will do.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Namespace defaults to the TrackedCluster's, for a namespaced kind.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
	// Labels make the anchor live while any object has them all.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	Labels map[string]string `json:"labels,omitempty"`
}

// Target is the API server that holds a cluster's objects.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.kubeconfigSecretRef) && has(self.tokenSecretRef))",message="give kubeconfigSecretRef or tokenSecretRef, not both"
type Target struct {
	// KubeconfigSecretRef holds a kubeconfig that runs no program and reads no file.
	KubeconfigSecretRef *SecretRef `json:"kubeconfigSecretRef,omitempty"`
	// TokenSecretRef holds a bearer token, by default under "token", and a CA
	// under "caBundle" or "ca.crt". It needs server or serverFromAnchor.
	TokenSecretRef *SecretRef `json:"tokenSecretRef,omitempty"`
	// Server overrides the kubeconfig's address.
	Server string `json:"server,omitempty"`
	// ServerFromAnchor is the path of the first anchor's field that holds the
	// address, such as spec.apiEndpoint.
	ServerFromAnchor string `json:"serverFromAnchor,omitempty"`
	// Namespaces limits inventoryd to these, and to no cluster-scoped kind.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	// +listType=atomic
	Namespaces []string `json:"namespaces,omitempty"`
}

// SecretRef names a key of a Secret on inventoryd's own API server.
type SecretRef struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Namespace defaults to the TrackedCluster's.
	Namespace string `json:"namespace,omitempty"`
	// Key defaults, for a kubeconfig, to "value".
	Key string `json:"key,omitempty"`
	// FallbackKey serves when Key is missing or its credential is refused.
	FallbackKey string `json:"fallbackKey,omitempty"`
}

// Scope limits a rule to namespaced or to cluster-scoped kinds.
//
// +kubebuilder:validation:Enum=Namespaced;Cluster
type Scope string

// The scopes.
const (
	ScopeNamespaced Scope = "Namespaced"
	ScopeCluster    Scope = "Cluster"
)

// Rule describes objects that belong to the cluster.
//
// +kubebuilder:validation:XValidation:rule="(has(self.labels) && size(self.labels) > 0) || (has(self.annotations) && size(self.annotations) > 0) || (has(self.names) && size(self.names) > 0) || (has(self.namespaces) && size(self.namespaces) > 0) || (has(self.ownedByAnchor) && self.ownedByAnchor)",message="this rule would match everything: give it labels, annotations, names, namespaces or ownedByAnchor"
type Rule struct {
	// +kubebuilder:validation:MaxProperties=16
	Labels map[string]string `json:"labels,omitempty"`
	// +kubebuilder:validation:MaxProperties=16
	Annotations map[string]string `json:"annotations,omitempty"`
	// Resources are kinds as kubectl takes them, such as deployments or priorityclasses.scheduling.k8s.io.
	// A leading "*." stands for every kind of that group and its subgroups.
	// +listType=atomic
	Resources []string `json:"resources,omitempty"`
	// Namespaces limits the rule to objects inside these.
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	// +listType=atomic
	Namespaces []string `json:"namespaces,omitempty"`
	// Names are exact, or prefixes if they end in "*".
	// +kubebuilder:validation:items:Pattern=`^[^*]`
	// +listType=atomic
	Names []string `json:"names,omitempty"`
	Scope Scope    `json:"scope,omitempty"`
	// OwnedByAnchor asks for an ownerReference to the UID of a named anchor.
	OwnedByAnchor bool `json:"ownedByAnchor,omitempty"`
	// Managers are the system's field managers. A trailing "*" makes one a prefix.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:items:MinLength=1
	// +listType=atomic
	Managers []string `json:"managers"`
	// NeverAdopts says that the system marks only what it creates.
	NeverAdopts bool `json:"neverAdopts,omitempty"`
	// CopiesKeepMarkers says that the system copies a tenant's labels and
	// annotations. A keep marker then counts only if someone else put it on.
	CopiesKeepMarkers bool `json:"copiesKeepMarkers,omitempty"`
}

// Naming says how copies are named.
//
// +kubebuilder:validation:Enum=Translate;Same
type Naming string

// The namings.
const (
	NamingTranslate Naming = "Translate"
	NamingSame      Naming = "Same"
)

// Sync configures the built-in syncer.
type Sync struct {
	Source Source `json:"source"`
	// Resources default to priorityclasses.scheduling.k8s.io.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Resources []string `json:"resources,omitempty"`
	// Naming defaults to Translate.
	Naming Naming `json:"naming,omitempty"`
	// Adopt lets the syncer update an object that already has a copy's name. It never deletes one.
	Adopt bool `json:"adopt,omitempty"`
}

// Source is the cluster that the syncer copies from.
type Source struct {
	// KubeconfigSecretRef may be left out if the preset knows it.
	KubeconfigSecretRef *SecretRef `json:"kubeconfigSecretRef,omitempty"`
	// Server overrides the kubeconfig's address.
	Server string `json:"server,omitempty"`
}

// Duration is a length of time, such as 90s, 1h30m, 2d or 1w.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')",message="use a duration such as 90s, 1h30m, 2d or 1w, with at most six digits before each unit"
type Duration string

// Approval says whether a removal that is due waits for an operator.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

// The approvals.
const (
	ApprovalAutomatic Approval = "Automatic"
	ApprovalManual    Approval = "Manual"
)

// Removal says when and how a cluster's objects go. Its defaults apply after
// the preset's.
type Removal struct {
	// GracePeriod defaults to 48h.
	GracePeriod Duration `json:"gracePeriod,omitempty"`
	// Approval defaults to Automatic. Under Manual, a removal that is due stays Scheduled until `inventoryd remove`.
	Approval Approval `json:"approval,omitempty"`
	// UndoFor is how long the manifests of deleted objects are kept for `inventoryd undo`. It defaults to 168h, and 0s keeps none.
	UndoFor Duration `json:"undoFor,omitempty"`
	// ExpireAfter is how long a TrackedCluster that discovery made outlives a finished removal. It defaults to 168h.
	ExpireAfter Duration `json:"expireAfter,omitempty"`
	// Protect makes admission refuse a DELETE of an anchor, and schedule the removal instead.
	Protect *bool `json:"protect,omitempty"`
	// Guard names the system's users, whose DELETE of what must stay is
	// refused. A trailing "*" makes a name a prefix. An empty list turns a preset's guard off.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	// +listType=atomic
	// +optional
	Guard []string `json:"guard,omitzero"`
	// GuardHint ends the guard's refusal. It says how to let the system move on.
	// +kubebuilder:validation:MaxLength=512
	GuardHint     string `json:"guardHint,omitempty"`
	DeleteVolumes *bool  `json:"deleteVolumes,omitempty"`
	DeleteCRDs    *bool  `json:"deleteCRDs,omitempty"`
	// StuckAfter is how long an object may take to go before the removal is Blocked. It defaults to 5m.
	StuckAfter Duration `json:"stuckAfter,omitempty"`
	// AbandonAfter ends a removal that is still Blocked this long after it became due. Left out, it never does.
	// +nullable
	AbandonAfter Duration `json:"abandonAfter,omitempty"`
	// Leave names kinds, as a rule's resources does, that only the system may delete.
	// +listType=atomic
	Leave []string `json:"leave,omitempty"`
	// Unless names objects on the target. While any exists, everything stays.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	Unless []ObjectName `json:"unless,omitempty"`
	// WaitFor names objects beside the anchors, such as the system's Pods. A removal deletes
	// no recorded object while any exists, terminating or not. Under protect, the first
	// anchor must not own them, since it stays until the end.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	WaitFor []Anchor `json:"waitFor,omitempty"`
	// IgnoreInNamespace names more objects that a platform puts in every namespace, and that keep none.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	IgnoreInNamespace []KindAndName `json:"ignoreInNamespace,omitempty"`
}

// KindAndName names objects in any namespace.
type KindAndName struct {
	// Kind is as kubectl takes it.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name is exact, or a prefix if it ends in "*".
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ObjectName names an object on the target.
type ObjectName struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Status mirrors the cluster's state in the inventory.
type Status struct {
	// +kubebuilder:validation:Enum=Pending;Active;Scheduled;Collecting;Blocked;Removed;Abandoned
	Phase       string `json:"phase,omitempty"`
	Incarnation int    `json:"incarnation,omitempty"`
	// RemoveAt is when a scheduled removal starts.
	RemoveAt *metav1.Time `json:"removeAt,omitempty"`
	// Policy is the name of the RemovalPolicy that applies, if one does.
	Policy string `json:"policy,omitempty"`
	// Installation is the namespace of the inventoryd that handles the cluster.
	Installation string `json:"installation,omitempty"`
	// StoreID names the store that holds the inventory.
	StoreID string `json:"storeID,omitempty"`
	// Sequence and Releases show how far that store had come, so that an older copy of it is recognised.
	Sequence int64 `json:"sequence,omitempty"`
	Releases int64 `json:"releases,omitempty"`
	// TargetID is the pinned identity of the target: a namespace and its UID.
	TargetID string `json:"targetID,omitempty"`
	// AnchorUIDs are the UIDs that ownedByAnchor accepts.
	// +listType=atomic
	AnchorUIDs         []string `json:"anchorUIDs,omitempty"`
	ObservedGeneration int64    `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
