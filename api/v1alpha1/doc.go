// Package v1alpha1 holds the resources TrackedCluster and RemovalPolicy, and the names that
// inventoryd reads from, or writes on, Kubernetes objects.
//
// +kubebuilder:object:generate=true
// +groupName=inventoryd.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=. output:crd:dir=../../deploy/crd

// The resources' names.
const (
	Group    = "inventoryd.dev"
	Kind     = "TrackedCluster"
	Resource = "trackedclusters"
	CRDName  = Resource + "." + Group

	PolicyKind     = "RemovalPolicy"
	PolicyResource = "removalpolicies"
)

// GroupVersion is the resource's API version.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// AddToScheme registers the resource's types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &TrackedCluster{}, &TrackedClusterList{}, &RemovalPolicy{}, &RemovalPolicyList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Labels, annotations and finalizers.
const (
	// CredentialAnnotation, set to "true" on a ServiceAccount or Secret, grants
	// it to the TrackedClusters of its namespace.
	CredentialAnnotation = "inventoryd.dev/credential"
	// HoldPrefix starts the annotations that keep a due removal Blocked.
	HoldPrefix = "hold.inventoryd.dev/"
	// ShardLabel chooses the daemon that handles a TrackedCluster.
	ShardLabel = "inventoryd.dev/shard"
	// MarkedForRemovalLabel is on a protected anchor while its removal is scheduled.
	MarkedForRemovalLabel = "inventoryd.dev/marked-for-removal"
	// AnchorFinalizer holds a protected cluster's first anchor until the removal has ended.
	AnchorFinalizer = "inventoryd.dev/removal"
	// MoveAnnotation is what clusterctl puts on an anchor that it moves away.
	MoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
	// NameLabel, set to AppName, marks inventoryd's own installation.
	NameLabel = "app.kubernetes.io/name"
	AppName   = "inventoryd"

	// CopyLabel ties a copy of the built-in syncer to its cluster.
	CopyLabel = "inventoryd.dev/copy-of"
	// IntentAnnotation ties a copy to the intent that was recorded before it was made.
	IntentAnnotation = "inventoryd.dev/intent"
	// SourceNameAnnotation and SourceUIDAnnotation name a copy's original.
	SourceNameAnnotation = "inventoryd.dev/source-name"
	SourceUIDAnnotation  = "inventoryd.dev/source-uid"
	// SyncManager is the field manager of the copies that the syncer creates.
	SyncManager = "inventoryd-sync"
	// AdoptManager is the field manager of the syncer's writes to what it did not create.
	AdoptManager = "inventoryd-adopt"
	// DiscoverManager is the field manager of the TrackedClusters that discovery creates.
	DiscoverManager = "inventoryd-discover"
	// UndoManager is the field manager of the objects that `inventoryd undo` puts back.
	UndoManager = "inventoryd-undo"
	// Manager is the field manager of inventoryd's other writes.
	Manager = "inventoryd"
)

// Condition types.
const (
	// ConditionReady is true in Active, once the watches have synced.
	ConditionReady = "Ready"
	// ConditionBlocked says what a Blocked removal waits for.
	ConditionBlocked = "Blocked"
	// ConditionAnchored says whether an anchor lives, and if none does, why that is no removal.
	ConditionAnchored = "Anchored"
	// ConditionKindsUnreadable names the kinds that cannot be read on the target.
	ConditionKindsUnreadable = "KindsUnreadable"
	// ConditionSpecUnresolved names the fields of the spec that can match nothing, such as a misspelt kind.
	ConditionSpecUnresolved = "SpecUnresolved"
	// ConditionCredentialAtRisk is true if the target's Secret would go with an anchor.
	ConditionCredentialAtRisk = "CredentialAtRisk"
	// ConditionCredentialStale is true while a credential serves from memory, or from inventoryd's copy.
	ConditionCredentialStale = "CredentialStale"
	// ConditionReleasesLost is true if the store lacks releases that operators made, so that a removal will wait for their word.
	ConditionReleasesLost = "ReleasesLost"
	// ConditionMarkedForRemoval is true while a removal that someone asked for is scheduled.
	ConditionMarkedForRemoval = "MarkedForRemoval"
	// ConditionMassRemoval is true while a removal is held because many clusters lost their anchors at once.
	ConditionMassRemoval = "MassRemoval"
	// ConditionPolicyUnresolved is true while a RemovalPolicy that might apply cannot be read, so that a removal will wait.
	ConditionPolicyUnresolved = "PolicyUnresolved"
	// ConditionProtected says whether admission refuses a DELETE of the anchors.
	ConditionProtected = "Protected"
	// ConditionGuarded says whether the guard's policy is in place on the target.
	ConditionGuarded = "Guarded"
	// ConditionGuardBlocking is true while an anchor is terminating, and the guard refuses the DELETE of objects that its system still marks.
	ConditionGuardBlocking = "GuardBlocking"
	// ConditionDamaged is true while a protected cluster lacks parts that an uninstall has deleted.
	ConditionDamaged = "Damaged"
	// ConditionSynced says whether the built-in syncer has copied every source.
	ConditionSynced = "Synced"
)

// ShardName is the name of a shard's Lease and Service.
func ShardName(shard string) string {
	if shard == "" {
		return AppName
	}
	return AppName + "-" + shard
}
