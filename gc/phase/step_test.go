package phase

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// settle steps as the controller does, until the state stands still. The command counts once.
func settle(t *testing.T, state model.ClusterState, in input) Result {
	for range 5 {
		result := Step(state, in.of(state), in.Command, now)
		if result.Refusal != nil || reflect.DeepEqual(result.State, state) {
			return result
		}
		state, in.Command, in.Run, in.Status, in.ServerRestored = result.State, Command{}, Run{}, nil, false
	}
	require.FailNow(t, "the state does not stand still", "%+v with %q", state, in.names)
	return Result{}
}

func TestHasItGone(t *testing.T) {
	type moment = []variation
	// A nil moment lets every period pass.
	var wait moment
	protect := variation{"protect", func(in *input) { in.Spec.Protect = true }}
	longer := variation{"longer", func(in *input) { in.Policy.Name, in.Spec.GracePeriod = "production", 1000*time.Hour }}
	for name, tc := range map[string]struct {
		spec    string
		moments []moment
		phase   model.Phase
		cause   model.Cause
		effect  Effect
	}{
		"an anchor that was never seen":   {"plain", []moment{{deleted}, wait, {deleted}}, model.Pending, model.CauseNoAnchorSeen, ""},
		"a watch saw it deleted":          {"plain", []moment{{alive}, {deleted}}, model.Scheduled, model.CauseAnchorsGone, ""},
		"and the grace period has ended":  {"plain", []moment{{alive}, {deleted}, wait, {deleted}}, model.Collecting, model.CauseCollecting, Collect},
		"and the run has too":             {"plain", []moment{{alive}, {deleted}, wait, {deleted}, {deleted, finished}}, model.Removed, model.CauseRemoved, Sweep},
		"a redeploy in time":              {"plain", []moment{{alive}, {deleted}, {replaced}}, model.Active, model.CauseAnchored, ""},
		"unknown is not absent":           {"plain", []moment{{alive}, {unreadable}, wait, {unreadable}}, model.Active, model.CauseAnchored, ""},
		"found gone":                      {"plain", []moment{{alive}, {unwitnessed}, wait, {unwitnessed}}, model.Collecting, model.CauseCollecting, Collect},
		"found gone, and it can move":     {"movable", []moment{{alive}, {unwitnessed}, wait, {unwitnessed}}, model.Blocked, model.CauseUnconfirmed, ""},
		"until an operator says so":       {"movable", []moment{{alive}, {unwitnessed}, wait, {unwitnessed}, {unwitnessed, remove}}, model.Collecting, model.CauseCollecting, Collect},
		"found gone after a request":      {"movable", []moment{{alive}, {alive, protect, refusedTry}, {unwitnessed}, wait, {unwitnessed}}, model.Blocked, model.CauseUnconfirmed, ""},
		"a member that is down":           {"movable", []moment{{alive}, {deleted}, wait, {deleted, unreachable}}, model.Blocked, model.CauseUnreachable, LeakUnreachable},
		"a credential that was revoked":   {"movable", []moment{{alive}, {deleted, withdrawn}, wait, {deleted, unreachable}}, model.Removed, model.CauseRemoved, Disconnect},
		"one that worked again":           {"movable", []moment{{alive}, {deleted, withdrawn}, {deleted}, wait, {deleted, unreachable}}, model.Blocked, model.CauseUnreachable, ""},
		"a move":                          {"movable", []moment{{alive}, {moved}}, model.Pending, model.CauseAnchorMoved, ""},
		"an uninstall of the CRD":         {"plain", []moment{{alive}, {deleted}, {kindGone}}, model.Pending, model.CauseCRDUninstalled, ""},
		"Helm's records, by hand":         {"plain", []moment{{alive}, {forgotten}}, model.Pending, model.CauseReleaseForgotten, ""},
		"a teardown of its own":           {"movable", []moment{{alive}, {finalizing}, wait, {finalizing}}, model.Collecting, model.CauseAnchors, ""},
		"that takes too long":             {"movable", []moment{{alive}, {finalizing}, wait, {finalizing}, wait, {finalizing}}, model.Blocked, model.CauseAnchors, ""},
		"a restore of etcd":               {"plain", []moment{{alive}, {unwitnessed, restored}}, model.Pending, model.CauseServerRestored, ""},
		"that the anchor is part of":      {"plain", []moment{{alive}, {alive, restored}}, model.Active, model.CauseAnchored, ""},
		"another store":                   {"plain", []moment{{alive}, {deleted, otherStore}}, model.Pending, model.CauseStoreChanged, ""},
		"a system that still writes":      {"plain", []moment{{alive}, {deleted}, wait, {deleted, writing}}, model.Scheduled, model.CauseAnchorsGone, ""},
		"the spec is read before due":     {"plain", []moment{{alive}, {deleted}, wait, {deleted, notRechecked}}, model.Scheduled, model.CauseAnchorsGone, Recheck},
		"a hold":                          {"plain", []moment{{alive}, {deleted}, wait, {deleted, hold}}, model.Blocked, model.CauseHold, ""},
		"a misspelt safeguard":            {"plain", []moment{{alive}, {deleted}, wait, {deleted, misspelt}}, model.Blocked, model.CauseInvalidSpec, ""},
		"waitFor":                         {"plain", []moment{{alive}, {deleted}, wait, {deleted, awaited}}, model.Collecting, model.CauseAnchors, Retry},
		"a target out of reach":           {"plain", []moment{{alive}, {deleted}, wait, {deleted, unreachable}}, model.Blocked, model.CauseUnreachable, LeakUnreachable},
		"abandonAfter":                    {"plain", []moment{{alive}, {deleted}, wait, {deleted}, {deleted, stuck}, wait, {deleted, impatient}}, model.Abandoned, model.CauseAbandoned, Review},
		"untracked, and then gone":        {"plain", []moment{{alive}, {alive, untracked}, {deleted, untracked}}, model.Pending, model.CauseUntracked, LeakUntracked},
		"a refused DELETE":                {"protected", []moment{{alive}, {alive, refusedTry}}, model.Scheduled, model.CauseRequested, Mark},
		"its label is taken off":          {"protected", []moment{{alive}, {alive, refusedTry}, {labelled}, {alive}}, model.Active, model.CauseAnchored, Unmark},
		"it is cancelled":                 {"protected", []moment{{alive}, {alive, remove}, {labelled, cancel}}, model.Active, model.CauseAnchored, Unmark},
		"it falls due":                    {"protected", []moment{{alive}, {alive, refusedTry}, {labelled}, wait, {labelled}}, model.Collecting, model.CauseCollecting, DeleteAnchors},
		"the finalizer holds the anchor":  {"protected", []moment{{alive}, {labelled, removeNow}, {held}}, model.Collecting, model.CauseCollecting, Collect},
		"until the end":                   {"protected", []moment{{alive}, {labelled, removeNow}, {held}, {held, finished}}, model.Removed, model.CauseRemoved, Unmark},
		"manual, and due":                 {"plain", []moment{{alive}, {deleted}, wait, {deleted, manual}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"and approved":                    {"plain", []moment{{alive}, {deleted}, wait, {deleted, manual}, {deleted, manual, remove}}, model.Collecting, model.CauseCollecting, Collect},
		"approved ahead of time":          {"plain", []moment{{alive}, {deleted, manual, remove}, wait, {deleted, manual}}, model.Collecting, model.CauseCollecting, Collect},
		"an approval is for one life":     {"plain", []moment{{alive}, {deleted, remove}, {alive}, {deleted}, wait, {deleted, manual}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"an approval settles no doubt":    {"movable", []moment{{alive}, {unwitnessed}, wait, {unwitnessed, manual}, {unwitnessed, manual, remove}}, model.Blocked, model.CauseUnconfirmed, ""},
		"a refused DELETE is none":        {"protected", []moment{{alive}, {alive, refusedTry}, {labelled}, wait, {labelled, manual}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"due while it only observed":      {"plain", []moment{{alive}, {deleted, observing}, wait, {deleted, observing}, {deleted}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"due as that was switched off":    {"plain", []moment{{alive}, {deleted, observing}, wait, {deleted}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"due well after that":             {"plain", []moment{{alive}, {deleted, observing}, {deleted}, wait, {deleted}}, model.Collecting, model.CauseCollecting, Collect},
		"observing stops a removal":       {"protected", []moment{{alive}, {labelled, removeNow}, {held}, {held, observing}}, model.Scheduled, model.CauseAwaitingApproval, Unmark},
		"and a sweep":                     {"plain", []moment{{alive}, {deleted}, wait, {deleted}, {deleted, finished}, {deleted, observing}, {deleted}}, model.Removed, model.CauseRemoved, ReviewUnapproved},
		"one of many":                     {"plain", []moment{{alive}, {deleted}, {deleted, oneOfMany}, wait, {deleted}}, model.Blocked, model.CauseMassRemoval, ""},
		"one of many refused DELETEs":     {"protected", []moment{{alive}, {alive, refusedTry}, {labelled, oneOfMany}, wait, {labelled}}, model.Blocked, model.CauseMassRemoval, ""},
		"that an operator lets go":        {"plain", []moment{{alive}, {deleted, oneOfMany}, wait, {deleted}, {deleted, oneOfMany, remove}}, model.Collecting, model.CauseCollecting, Collect},
		"that came back, and went alone":  {"plain", []moment{{alive}, {deleted, oneOfMany}, {alive}, {deleted}, wait, {deleted}}, model.Collecting, model.CauseCollecting, Collect},
		"its policy is deleted":           {"plain", []moment{{alive}, {deleted}, wait, {deleted, policyDeleted}}, model.Blocked, model.CausePolicy, ""},
		"until an operator says to go on": {"plain", []moment{{alive}, {deleted}, wait, {deleted, policyDeleted}, {deleted, policyDeleted, remove}}, model.Collecting, model.CauseCollecting, Collect},
		"a mended policy gives longer":    {"plain", []moment{{alive}, {deleted, policyDeleted}, wait, {deleted, policyDeleted}, {deleted, longer}}, model.Scheduled, model.CauseAnchorsGone, ""},
		"a tenant went unobserved":        {"plain", []moment{{alive}, {observing, ordersAre("tenant", OrdersRefused)}, {deleted}, wait, {deleted}}, model.Scheduled, model.CauseAwaitingApproval, LeakUnapproved},
		"no anchors, and an operator":     {"anchorless", []moment{{deleted}, {deleted, removeNow}}, model.Collecting, model.CauseCollecting, Collect},
	} {
		result := Result{State: model.ClusterState{Phase: model.Pending}}
		for _, m := range tc.moments {
			if m == nil {
				result.State = later(result.State)
			} else {
				result = settle(t, result.State, plain(specs[tc.spec]).with(m...))
			}
		}
		assert.Equal(t, []any{tc.phase, tc.cause}, []any{result.State.Phase, result.State.Cause}, name)
		assert.True(t, tc.effect == "" || result.Has(tc.effect), "%s: %v", name, result.Effects)
		assert.Equal(t, tc.effect == Collect, result.Has(Collect), name)
	}
}

func TestCommandsThatAreRefused(t *testing.T) {
	active := settle(t, model.ClusterState{Phase: model.Pending}, plain(plainSpec).with(alive)).State
	for want, in := range map[string][]variation{
		"is alive: delete it":    {alive, remove},
		"no removal to cancel":   {alive, cancel},
		"cannot be cancelled":    {deleted, cancel},
		"can be abandoned":       {alive, abandon},
		"anchors cannot be read": {unread, remove},
		"only observes":          {deleted, observing, remove},
		"has no TrackedCluster":  {deleted, untracked, remove},
	} {
		refusal := settle(t, active, plain(plainSpec).with(in...)).Refusal
		require.NotNil(t, refusal, want)
		assert.Contains(t, refusal.Message, want)
	}
}

func TestAnyRunOfInputsComesToRest(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		all, state := inputs(specs[name], 2), model.ClusterState{Phase: model.Pending}
		for range 10_000 {
			state = settle(t, state, all[rng.IntN(len(all))]).State
			if rng.IntN(3) == 0 {
				state = later(state)
			}
		}
	}
}

func TestThePolicyIsFixedOnceTheAnchorsHaveGone(t *testing.T) {
	named := func(name string) variation { return variation{name, func(in *input) { in.Policy.Name = name }} }
	unknown := variation{"unknown", func(in *input) { in.Policy.Doubt = "403" }}
	state := model.ClusterState{Phase: model.Pending}
	for i, step := range []struct {
		anchor, policy variation
		want           string
		fixed          bool
	}{
		{alive, named("a"), "a", false},
		{alive, named("b"), "b", false},
		{deleted, unknown, "b", false},
		{deleted, named("c"), "c", true},
		{deleted, named("d"), "c", true},
		{alive, named("d"), "d", false},
	} {
		state = settle(t, state, plain(plainSpec).with(step.anchor, step.policy)).State
		assert.Equal(t, []any{step.want, step.fixed}, []any{state.Policy, state.PolicyFixed}, i)
	}
}

func TestWhatKeepsATrackedClusterFromExpiring(t *testing.T) {
	removed := model.ClusterState{Phase: model.Removed, Resource: "tc", Anchoring: model.Seen, EndedAt: longAgo}
	assert.False(t, settle(t, removed, plain(plainSpec)).Has(Expire), "someone wrote it")
	assert.True(t, settle(t, removed, plain(plainSpec).with(expiring)).Has(Expire))
	for _, v := range []variation{
		alive, unread, hold,
		{"a leak", func(in *input) { in.Leaks = 1 }},
		{"a keep to look at again", func(in *input) { in.Attended = true }},
		{"not yet", func(in *input) { in.Spec.ExpireAfter = new(1000 * time.Hour) }},
	} {
		assert.False(t, settle(t, removed, plain(plainSpec).with(expiring, v)).Has(Expire), v.name)
	}
}
