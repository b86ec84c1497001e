package lifecycle

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Snapshot is a cluster at one moment. It never changes once shared.
type Snapshot struct {
	model.Key
	model.ClusterState
	// Object is nil if the cluster has no TrackedCluster, or one of another shard.
	Object *v1alpha1.TrackedCluster
	// Spec has the preset's fields filled in.
	Spec       v1alpha1.Spec
	Conditions []metav1.Condition
	// Refused is true if the spec is invalid or names a credential that it was not granted.
	Refused bool

	// Anchors is nil until their kinds are known. It omits those that are not served.
	Anchors []Anchor
	// AnchorErr says why they could not be read just now.
	AnchorErr error
	// Live returns the anchors that are alive, as the watch last showed them. It never waits.
	Live func() []*model.Meta
	// Identity is the cluster's on inventoryd's own API server. It may be nil if AnchorErr is not.
	Identity *kube.Conn
	// Terminating is true while an anchor is being deleted, or that is not known.
	Terminating bool
	// Leaving is a terminating anchor that waits for someone other than inventoryd, or nil.
	Leaving *model.Meta

	// Tracker is nil unless the pinned target can be used now.
	Tracker *observe.Tracker
	// Job plans against Tracker, with the cluster's policy.
	Job collect.Job
	// Source is the built-in syncer's source, or SourceErr says why there is none.
	Source    *kube.Conn
	SourceErr error

	// Wake has the cluster reconciled again soon. It never blocks.
	Wake func()
}

// Anchor is one of a spec's, with its kind looked up and its namespace defaulted.
type Anchor struct {
	Kind            *model.Kind
	Namespace, Name string
	Labels          map[string]string
}

// SubReconciler does a job beside one cluster's lifecycle, such as syncing or guarding it.
type SubReconciler interface {
	// Reconcile is told of each new snapshot, after it is durable and before any
	// delete that it leads to. The cluster waits meanwhile, so longer work
	// belongs on the subReconciler's own goroutine. When a TrackedCluster is
	// deleted, it is called once more with the target still connected.
	Reconcile(context.Context, *Snapshot) Report
	// Changed follows a change to the cluster's objects, or to what is in its
	// namespaces. It is called from any goroutine, and may not block.
	Changed()
	// Close ends the subReconciler's work when the daemon stops. It undoes nothing.
	Close()
}

// Tidier is a SubReconciler that keeps something on the target.
type Tidier interface {
	// BeforeRevoke comes before the step in which a removal deletes its own access,
	// on the removal's goroutine. An error blocks the removal, which tries again.
	BeforeRevoke(context.Context) error
}

// Report is what a subReconciler has to say.
type Report struct {
	// Conditions go into the status. They need Type, Status, Reason and Message.
	Conditions []metav1.Condition
	// Unready, if set, makes Ready false with its reason and message.
	Unready *metav1.Condition
	// Retry, if not zero, asks for another call within that time.
	Retry time.Duration
}
