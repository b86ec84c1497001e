package lifecycle

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// rivals knows the rules of every TrackedCluster, of whatever shard.
type rivals struct {
	mu    sync.RWMutex
	index match.Index[model.Key]
	byKey map[model.Key]rival
}

type rival struct {
	tc         *v1alpha1.TrackedCluster
	rules      *match.Rules
	local      bool
	namespaces []string
	// trusted is true in inventoryd's own namespace.
	trusted bool
}

func (rs *rivals) set(tc *v1alpha1.TrackedCluster, home string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	key := keyOf(tc)
	entry := rs.byKey[key]
	if old := entry.tc; old == nil || old.UID != tc.UID || old.Generation != tc.Generation || !slices.Equal(old.Status.AnchorUIDs, tc.Status.AnchorUIDs) {
		spec, err := preset.Resolve(tc)
		if err != nil {
			spec = tc.Spec
		}
		entry = rival{rules: match.Compile(key, &spec, tc.Status.AnchorUIDs), local: !spec.Remote(), namespaces: spec.Namespaces(), trusted: tc.Namespace == home}
		rs.index.Set(key, entry.rules)
	}
	if entry.tc = tc; rs.byKey == nil {
		rs.byKey = map[model.Key]rival{}
	}
	rs.byKey[key] = entry
}

func (rs *rivals) remove(key model.Key) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.index.Set(key, nil)
	delete(rs.byKey, key)
}

// rivalOf returns the function that names another live cluster that claims an object.
// Once self's own removal has ended, it waits for the other's to end too.
func (c *Controller) rivalOf(self model.Key, ended bool, tracker *observe.Tracker, local bool) func(*store.Tx, *model.Meta) plan.Rival {
	name := func(key model.Key) string {
		if self.Namespace != c.Namespace && self.Namespace != key.Namespace {
			return "a cluster of another namespace" // whose name is not a tenant's to see
		}
		return key.String()
	}
	return func(tx *store.Tx, m *model.Meta) plan.Rival {
		c.rivals.mu.RLock()
		var matching []rival
		for _, key := range c.rivals.index.Matching(m) {
			if key != self {
				matching = append(matching, c.rivals.byKey[key])
			}
		}
		c.rivals.mu.RUnlock()
		var unchecked plan.Rival
		for _, other := range matching {
			switch {
			case !other.sees(m, tracker, local) || !c.lives(other.tc, ended) || tracker.Rules().Mimics(m, other.rules):
			case other.mayClaim(tx, m):
				return plan.Rival{Name: name(keyOf(other.tc))}
			case !c.handles(other.tc): // only its own shard knows what it can read
				unchecked = plan.Rival{Name: name(keyOf(other.tc)), Unchecked: true}
			}
		}
		// A record call or a claim leaves no marker for rules to match.
		for _, key := range tx.Holders(m.UID) {
			if key == self {
				continue
			}
			switch r, tc := tx.Record(key, m.UID), c.resource(key); {
			case r.State != model.Live || r.Stay != nil:
			case tc != nil && r.Origin == model.Created && c.lives(tc, ended):
				return plan.Rival{Name: name(key)}
			case tc == nil && ended && !tx.Cluster(key).Phase.Ended():
				// Deleting a TrackedCluster must not be what deletes an object.
				return plan.Rival{Name: name(key) + ", which is no longer tracked"}
			}
		}
		return unchecked
	}
}

// mayClaim keeps a tenant from pinning what its identity cannot even read.
func (o rival) mayClaim(tx *store.Tx, m *model.Meta) bool {
	return o.trusted || (o.local && m.Namespace == o.tc.Namespace) || tx.Record(keyOf(o.tc), m.UID) != nil
}

// sees tells whether the rival's target may be the one that holds the object.
func (o rival) sees(m *model.Meta, tracker *observe.Tracker, local bool) bool {
	id := o.tc.Status.TargetID
	switch {
	case len(o.namespaces) > 0 && !slices.Contains(o.namespaces, m.Namespace):
		return false
	case id == "":
		return o.trusted && o.local && local // a tenant's counts once it has been granted a credential
	case id == tracker.ID || (o.local && local):
		return true
	}
	// Pinned by two namespaces, they may still be one server. Only the cache can rule that out.
	theirs, uid, _ := strings.Cut(id, "/")
	if ours, _, _ := strings.Cut(tracker.ID, "/"); ours == theirs {
		return false
	}
	name, same := model.Namespace.Named("", theirs), false
	tracker.Read(func(view observe.View) { same = view.Object(uid) != nil })
	return same || tracker.Current().Fault(name) != nil
}

// lives is true until a cluster's own removal is free to delete or, if toTheEnd, has ended.
func (c *Controller) lives(tc *v1alpha1.TrackedCluster, toTheEnd bool) bool {
	phase, reason, anchored := model.Phase(tc.Status.Phase), "", false
	if blocked := meta.FindStatusCondition(tc.Status.Conditions, v1alpha1.ConditionBlocked); blocked != nil {
		reason = strings.ToLower(blocked.Reason)
	}
	if s := c.Snapshot(keyOf(tc)); s != nil && s.Object != nil && s.Object.UID == tc.UID {
		phase, reason, anchored = s.Phase, s.Reason, len(s.Live()) > 0
	}
	held := len(tc.Holds()) > 0 || reason == blockedByAnchors || reason == blockedByDoubt
	return anchored || (!phase.Ended() && (!phase.Removing() || held || toTheEnd))
}
