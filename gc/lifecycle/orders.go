package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// orders are what a cluster's TrackedCluster asks for.
type orders struct {
	// tc is nil if it was deleted, or is another's to handle.
	tc *v1alpha1.TrackedCluster
	// spec is the one in force or, with no tc, the last that was.
	spec    v1alpha1.Spec
	refusal *access.Refusal
	// policy is the one in force, or nil. namespace follows the labels that it may be chosen by.
	policy    *v1alpha1.RemovalPolicy
	namespace *observe.Follower
	// restores is the controller's count from before tc was read.
	restores int64

	// live is a read that is newer than the informer's copy, for as long as that is stale.
	live, stale *v1alpha1.TrackedCluster
	// lastGiven is when there last was a tc, or when the daemon started.
	lastGiven time.Time
	// leftTo is the other installation that was last reported.
	leftTo string
}

// readOrders works out the spec in force, and whose cluster this is.
func (p *pass) readOrders(ctx context.Context) error {
	o, state := &p.orders, p.journal.state
	o.restores = p.ctl.restores.Load()
	tc := p.resource()
	if p.status.inDoubt(tc) {
		var err error
		tc, err = p.readResource(ctx)
		if err != nil {
			return err
		}
	}
	o.tc, o.spec, o.refusal, o.policy = nil, v1alpha1.Spec{}, nil, nil
	p.seen.FromBackup = p.journal.unchecked && p.ctl.Store.Restored()
	if tc != nil {
		p.seen.Resource = string(tc.UID)
	}
	switch {
	case tc == nil || tc.DeletionTimestamp != nil:
		p.seen.Orders = phase.OrdersDeleted
	case state.Resource != "" && state.Resource != p.seen.Resource && state.Tracking == model.Tracked:
		p.seen.Orders = phase.OrdersDeleted // the one that it has replaced is tidied up after first
	case !p.ctl.handles(tc) || p.handledElsewhere(ctx, tc):
		p.seen.Orders = phase.OrdersReassigned
	default:
		return p.takeOrders(ctx, tc)
	}
	o.stopFollowing()
	return p.recallSpec()
}

// keepToObserving takes out of the spec in force all that would write, or act as someone else.
func (p *pass) keepToObserving() {
	if !p.ctl.ObserveOnly {
		return
	}
	o := &p.orders
	removal := o.spec.Policy()
	removal.Approval, removal.Protect, removal.Guard = v1alpha1.ApprovalManual, nil, nil
	o.spec.Removal, o.spec.Sync = &removal, nil
	if p.grants.Trusted() {
		o.spec.ServiceAccountName = ""
	}
}

func (p *pass) recallSpec() error {
	if p.journal.state.LastSpec == "" {
		return nil
	}
	err := json.Unmarshal([]byte(p.journal.state.LastSpec), &p.orders.spec)
	p.keepToObserving()
	return err
}

func (p *pass) takeOrders(ctx context.Context, tc *v1alpha1.TrackedCluster) error {
	o := &p.orders
	o.tc, p.seen.Orders, p.seen.Hold = tc, phase.OrdersGiven, describeHolds(tc)
	o.lastGiven = time.Now()
	p.seen.Status = p.status.compare(tc, &p.journal)
	p.seen.ServerRestored = o.restores != p.restores || p.status.wentBack(tc)
	spec, err := p.resolve(ctx, tc)
	if err != nil {
		o.refusal = &access.Refusal{Reason: access.InvalidSpec, Message: err.Error()}
		err := p.recallSpec()
		o.spec.Removal = tc.Spec.Removal // its periods hold all the same
		p.keepToObserving()
		return err
	}
	o.spec = spec
	p.keepToObserving()
	if len(p.ctl.Namespaces) > 0 && p.grants.Trusted() && o.spec.ServiceAccountName == "" && spec.Target == nil {
		o.spec.Target = &v1alpha1.Target{Namespaces: p.ctl.Namespaces} // it has no rights anywhere else
	}
	return nil
}

// resource returns the newest known version of the TrackedCluster, or nil.
func (p *pass) resource() *v1alpha1.TrackedCluster {
	o, known := &p.orders, p.ctl.resources.known(p.key)
	if known != nil && known == o.stale {
		return o.live
	}
	return known
}

func (p *pass) readResource(ctx context.Context) (*v1alpha1.TrackedCluster, error) {
	known := p.ctl.resources.known(p.key)
	tc, err := p.ctl.resources.read(ctx, p.key)
	if err != nil {
		return nil, err
	}
	p.orders.live, p.orders.stale = tc, known
	p.status.sawLive(tc)
	return tc, nil
}

var errOrdersChanged = errors.New("the TrackedCluster or its anchors have changed")

// confirmOrders reads the TrackedCluster live. The informer may lag, or be deaf after a restore of etcd.
func (p *pass) confirmOrders(ctx context.Context) error {
	tc, err := p.readResource(ctx)
	if err != nil {
		return err
	}
	if p.status.wentBack(tc) {
		p.seen.ServerRestored = true
	}
	if !sameOrders(p.orders.tc, tc) {
		p.inbox.wake()
		return errOrdersChanged
	}
	return confirmPolicy(ctx, p.ctl.policies, p.orders.policy)
}

// recheck is the effect of that name.
func (p *pass) recheck(ctx context.Context) {
	began := time.Now()
	var reading sync.WaitGroup
	reader, awaited := p.awaitedReader(), ""
	reading.Go(func() { awaited = stillAwaited(ctx, reader) })
	p.rechecking.note(p.confirmOrders(ctx))
	reading.Wait()
	p.seen.Recheck, p.seen.Awaited, p.rechecked = p.rechecking.Attempt, awaited, began
}

func (p *pass) awaitedReader() anchor.Reader {
	reader := p.anchorReader()
	reader.Specs, reader.KnownCRDs = p.orders.spec.Policy().WaitFor, nil
	return reader
}

// stillAwaited returns "" if a live read finds nothing that removal.waitFor names.
func stillAwaited(ctx context.Context, reader anchor.Reader) string {
	if reader.Identity == nil {
		return "the cluster has no identity with which to read what removal.waitFor names"
	}
	reading := reader.ReadOnce(ctx)
	switch objects := reading.All(); {
	case len(objects) > 0:
		return fmt.Sprintf("removal.waitFor names %s, which is still there", objects[0].Ref())
	case reading.Err != nil:
		return fmt.Sprintf("read what removal.waitFor names: %v", reading.Err)
	case len(reading.Served()) < len(reader.Specs):
		return "removal.waitFor names a kind that is not served"
	}
	return ""
}

// handledElsewhere tells whether an inventoryd of another namespace has the
// cluster. Their Leases do not exclude each other, so the one that the status
// names keeps it for as long as its Lease may exist. Each keeps its own namespace's.
func (p *pass) handledElsewhere(ctx context.Context, tc *v1alpha1.TrackedCluster) bool {
	other := tc.Status.Installation
	if other == "" || other == p.ctl.Namespace {
		return false
	}
	if p.grants.Trusted() || p.ctl.hasNoLeaseIn(ctx, other) {
		p.status.sawLive(tc) // so that it is written again
		return false
	}
	if p.orders.leftTo != other && other != p.key.Namespace {
		message := fmt.Sprintf("the inventoryd in %s leaves this cluster to the one in %s. If that is gone for good, remove status.installation", p.ctl.Namespace, other)
		p.log.Warn(message)
		p.ctl.events.Event(tc, corev1.EventTypeWarning, "OtherInstallation", message)
	}
	p.orders.leftTo = other
	p.within(30 * time.Second)
	return true
}

func (c *Controller) hasNoLeaseIn(ctx context.Context, namespace string) bool {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	_, err := c.Home.Typed().CoordinationV1().Leases(namespace).Get(ctx, v1alpha1.ShardName(c.Shard), metav1.GetOptions{})
	return kube.Absent(err)
}

// describeSpec reduces the spec to what the machine needs.
func (p *pass) describeSpec() phase.Spec {
	spec := &p.orders.spec
	removal := spec.Policy()
	s := phase.Spec{
		HasAnchors: len(spec.Anchors) > 0, FirstIsNamed: len(spec.Anchors) > 0 && spec.Anchors[0].Name != "",
		NeedsAnchorUIDs: slices.ContainsFunc(spec.Match, func(rule v1alpha1.Rule) bool { return rule.OwnedByAnchor }),
		Protect:         spec.Protected(), Guard: len(removal.Guard) > 0, Manual: removal.Approval == v1alpha1.ApprovalManual,
		Remote: spec.Remote(), OwnIdentity: p.usesOwnIdentity(),
		GracePeriod: spec.GracePeriod(), StuckAfter: removal.StuckAfter.Or(v1alpha1.DefaultStuckAfter),
	}
	s.CanMove, s.OwnTeardown = preset.TraitsOf(spec.Anchors)
	if tc := p.orders.tc; tc != nil && tc.Discovered() && p.grants.Trusted() {
		s.ExpireAfter = new(removal.ExpireAfter.Or(v1alpha1.DefaultExpireAfter))
	}
	if removal.AbandonAfter != "" {
		s.AbandonAfter = new(removal.AbandonAfter.Or(0))
	}
	if p.seen.Orders == phase.OrdersGiven && p.grantErr == nil {
		text, _ := json.Marshal(spec) // plain data cannot fail to marshal
		s.JSON = string(text)
	}
	return s
}

func (p *pass) usesOwnIdentity() bool {
	hasSpec := p.orders.tc != nil || p.journal.state.LastSpec != ""
	return hasSpec && p.grants.Trusted() && p.orders.spec.ServiceAccountName == ""
}
