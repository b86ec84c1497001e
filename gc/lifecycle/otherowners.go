package lifecycle

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// otherOwners finds the other live clusters that have a say in one cluster's objects.
type otherOwners struct {
	ctl     *Controller
	self    model.Key
	tracker *observe.Tracker
	// local is true if the target is inventoryd's own API server.
	local bool
	// ended is true once self's own removal has. It then waits for the other's to end too.
	ended bool
}

// of is Planner.OtherOwner.
func (o otherOwners) of(tx *store.Tx, m *model.Meta) plan.OtherOwner {
	var unchecked plan.OtherOwner
	for _, other := range o.ctl.resources.roster.Matching(m) {
		switch {
		case other.Key == o.self || !o.sharesTarget(other) || !o.lives(other.TrackedCluster) || o.tracker.Rules().Mimics(m, other.Rules):
		case o.mayOwn(other, tx, m):
			return plan.OtherOwner{Name: o.name(other.Key)}
		case !o.ctl.handles(other.TrackedCluster): // only its own shard knows what it can read
			unchecked = plan.OtherOwner{Name: o.name(other.Key), Unchecked: true}
		}
	}
	// A record call or a claim leaves no marker for rules to match.
	for _, key := range tx.Holders(m.UID) {
		if key == o.self {
			continue
		}
		switch r, tc := tx.Record(key, m.UID), o.ctl.resources.known(key); {
		case r.State != model.Live || (r.Stay != nil && !r.AwaitsApproval()):
		case tc != nil && r.Origin == model.Created && o.lives(tc):
			return plan.OtherOwner{Name: o.name(key)}
		case tc == nil && o.ended && !tx.Cluster(key).Phase.Ended():
			// Deleting a TrackedCluster must not be what deletes an object.
			return plan.OtherOwner{Name: o.name(key) + ", which is no longer tracked"}
		}
	}
	return unchecked
}

func (o otherOwners) name(key model.Key) string {
	if o.self.Namespace != o.ctl.Namespace && o.self.Namespace != key.Namespace {
		return "a cluster of another namespace" // whose name is not a tenant's to see
	}
	return key.String()
}

func (o otherOwners) trusted(other *roster.Entry) bool { return other.Key.Namespace == o.ctl.Namespace }

// mayOwn keeps a tenant from pinning what its identity cannot even read.
func (o otherOwners) mayOwn(other *roster.Entry, tx *store.Tx, m *model.Meta) bool {
	return o.trusted(other) || (!other.InForce.Remote() && m.Namespace == other.Key.Namespace) || tx.Record(other.Key, m.UID) != nil
}

// sharesTarget tells whether the other's target may be this one.
func (o otherOwners) sharesTarget(other *roster.Entry) bool {
	id, bothLocal := other.Status.TargetID, o.local && !other.InForce.Remote()
	switch {
	case id == "":
		return o.trusted(other) && bothLocal // a tenant's counts once it has been granted a credential
	case id == o.tracker.ID || bothLocal:
		return true
	}
	// Pinned by two namespaces, they may still be one server. Only the cache can rule that out.
	theirs, uid, _ := strings.Cut(id, "/")
	if ours, _, _ := strings.Cut(o.tracker.ID, "/"); ours == theirs {
		return false
	}
	return o.tracker.Cached(uid) != nil || o.tracker.Current().Fault(model.Namespace.Named("", theirs)) != nil
}

// lives is true until a cluster's own removal is free to delete or, if this one's has ended, until that has too.
func (o otherOwners) lives(tc *v1alpha1.TrackedCluster) bool {
	current, gated := model.Phase(tc.Status.Phase), false
	if ready := meta.FindStatusCondition(tc.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		gated = slices.ContainsFunc(model.Gates, func(c model.Cause) bool { return c.ConditionReason() == ready.Reason })
	}
	if s := o.ctl.Snapshot(roster.KeyOf(tc)); s != nil && s.Object != nil && s.Object.UID == tc.UID {
		if len(s.Live()) > 0 {
			return true
		}
		current, gated = s.Phase, s.Cause.Gates()
	}
	return !current.Ended() && (!current.Removing() || gated || len(tc.Holds()) > 0 || o.ended)
}
