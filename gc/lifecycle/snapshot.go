package lifecycle

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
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
	Anchors []anchor.Anchor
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
	// Planner plans against Tracker, with the cluster's policy.
	Planner collect.Planner
	// Permit and Save are for deletes while the cluster lives, and OnDelete counts them.
	Permit   collect.Permit
	Save     collect.Save
	OnDelete func(collect.Answer)
	// IsSignOfLife tells whether an object on the target is, or would be, any cluster's anchor or in its removal.waitFor.
	IsSignOfLife func(*model.Meta) bool
	// Source is the built-in syncer's source, or SourceErr says why there is none.
	Source    *kube.Conn
	SourceErr error

	// Wake has the cluster reconciled again soon. It never blocks.
	Wake func()
}

// SubReconciler does a job beside one cluster's lifecycle, such as syncing or guarding it.
type SubReconciler interface {
	// Reconcile is told of each new snapshot, after it is durable and before any
	// delete that it leads to. The cluster waits meanwhile, so longer work
	// belongs on the sub-reconciler's own goroutine. When a TrackedCluster is
	// deleted, it is called once more with the target still connected.
	Reconcile(context.Context, *Snapshot) Report
	// Changed follows a change to the cluster's objects, or to what is in its
	// namespaces. It is called from any goroutine, and may not block.
	Changed()
	// Close ends the sub-reconciler's work when the daemon stops. It undoes nothing.
	Close()
}

// Tidier is a SubReconciler that keeps something on the target.
type Tidier interface {
	// BeforeRevoke comes before the step in which a removal deletes its own access,
	// on the removal's goroutine. An error blocks the removal, which tries again.
	BeforeRevoke(context.Context) error
}

// Report is what a sub-reconciler has to say.
type Report struct {
	// Conditions go into the status. They need Type, Status, Reason and Message.
	Conditions []metav1.Condition
	// Unready, if set, makes Ready false with its reason and message.
	Unready *metav1.Condition
	// Retry, if not zero, asks for another call within that time.
	Retry time.Duration
}

func (p *pass) runSubReconcilers(ctx context.Context) {
	snapshot := p.share()
	for _, sub := range p.subs {
		report := sub.Reconcile(ctx, snapshot)
		p.reports = append(p.reports, report)
		if report.Retry > 0 {
			p.within(report.Retry)
		}
	}
}

// share makes the cluster as it is now the one that others see.
func (p *pass) share() *Snapshot {
	planner, o := p.planner(), &p.orders
	s := &Snapshot{
		Key: p.key, ClusterState: p.journal.state, Object: o.tc, Spec: o.spec, Refused: o.refusal != nil,
		Anchors: p.anchors.Followed(), AnchorErr: p.sighting.Err, Live: p.anchors.Live, Identity: p.grants.Identity(),
		Terminating: p.sighting.Err != nil || len(p.sighting.Live()) < len(p.sighting.All()),
		Tracker:     planner.Tracker, Planner: planner, Permit: leasePermit{&p.ctl.lease}, Save: p.save(), OnDelete: p.ctl.OnDelete,
		IsSignOfLife: func(*model.Meta) bool { return false }, Wake: p.inbox.wake,
	}
	if planner.Home != "" {
		s.IsSignOfLife = p.ctl.resources.roster.IsSignOfLife
	}
	if i := slices.IndexFunc(p.sighting.All(), anchor.Finalizing); i >= 0 {
		s.Leaving = p.sighting.All()[i]
	}
	if o.tc != nil && o.tc.UID == p.status.uid {
		s.Conditions = p.status.published.Conditions
	}
	if o.tc != nil && p.grantErr == nil {
		s.Source, s.SourceErr = p.grants.Source(&o.spec)
	}
	p.snapshot.Store(s)
	return s
}
