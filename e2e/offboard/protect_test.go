package offboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const label = "metadata: {labels: {" + v1alpha1.MarkedForRemovalLabel + ": %s}}"

func TestARefusedDeleteSchedulesARemovalThatCanBeCancelled(t *testing.T) {
	s := start(t)
	c, alice := s.cluster(protect), as(t, s.Kube, "alice")
	made, namespace := c.One(world.PriorityClass(c.Name, 1)), world.Namespace(c.Anchor.GetNamespace())

	assert.ErrorContains(t, alice.dryRun(c.Anchor), "would be scheduled")
	assert.ErrorContains(t, alice.delete(namespace), "Nothing was scheduled")
	assert.False(t, marked(s.Kube, c.Anchor))
	s.Patch(world.Stranger, c.Anchor, label, "by-hand")
	holdsPhase(c, model.Active)

	err := alice.delete(c.Anchor)
	assert.True(t, apierrors.IsForbidden(err), err)
	assert.ErrorContains(t, err, "inventoryd cancel")
	assert.ErrorContains(t, err, "in 1h")
	deadline := c.AwaitPhase(model.Scheduled).RemoveAt
	c.AwaitCondition(v1alpha1.ConditionReady, false, "MarkedForRemoval")
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionMarkedForRemoval, true, "").Message, "alice")
	assert.ErrorContains(t, alice.delete(c.Anchor), deadline.UTC().Format(time.RFC3339))

	s.Patch(world.Stranger, c.Anchor, label, "null")
	c.AwaitReady()
	assert.ErrorContains(t, alice.deleteAll(c.Anchor.GetNamespace(), ""), "inventoryd protects")
	c.AwaitPhase(model.Scheduled)
	assert.True(t, marked(s.Kube, c.Anchor))
	s.Daemon.Post(c.Path+"/cancel", map[string]any{})
	assert.Equal(t, 1, c.AwaitPhase(model.Active).Incarnation)
	assert.False(t, marked(s.Kube, c.Anchor))
	c.AssertAlive(made, c.Anchor)

	var users []string
	for _, event := range s.Daemon.Rows(c.Path + "/events") {
		if event.Type == string(model.EventDeleteRefused) {
			users = append(users, event.User)
		}
	}
	assert.Equal(t, []string{"alice", "alice"}, users, "one for each removal that was scheduled")

	s.Daemon.Post(c.Path+"/remove", now)
	c.AwaitGone(made, c.Anchor)
	alice.awaitAllowed(namespace)
}

func TestTheFirstAnchorStaysUntilEverythingIsGone(t *testing.T) {
	s := start(t)
	namespace := s.Create(world.Namespace(world.Name()))
	first, second := s.Create(world.ConfigMap(namespace.GetName(), "first")), s.Create(world.PriorityClass(world.Name(), 1).With(finalizer))
	c := s.anchoredBy([]*world.Object{first, second, namespace}, protectBriefly)
	made := c.One(world.ConfigMap(s.NewNamespace(), "a").With(finalizer))

	c.Patch(world.Stranger, c.Tracked, hold, "busy")
	require.Error(t, s.TryDelete(second))
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Hold")
	assert.ErrorContains(t, s.TryDelete(first), "busy")
	s.AssertAlive(first, second, namespace)

	c.Patch(world.Stranger, c.Tracked, hold, "null")
	awaitTerminating(s.Kube, t, second)
	c.AwaitPhase(model.Collecting)
	s.restart()
	holdsPhase(c, model.Collecting)
	s.AssertAlive(made)
	s.Patch(world.Stranger, second, "metadata: {finalizers: null}")
	awaitTerminating(s.Kube, t, made)
	assert.Equal(t, []string{v1alpha1.AnchorFinalizer}, s.Get(first).GetFinalizers())
	s.Patch(world.Stranger, made, "metadata: {finalizers: null}")
	s.AwaitGone(made, first)
	assert.Equal(t, model.Removed, c.Phase())
}

func TestAStoppedDaemonBlocksOnlyWhatIsProtected(t *testing.T) {
	s := start(t)
	c, plain, u := s.cluster(protect), s.cluster(""), admin(t, s.Kube)
	namespace := c.Anchor.GetNamespace()
	registered, bundle := s.Get(s.registration()), s.caBundle()
	s.Daemon.Stop()

	assert.Error(t, s.TryDelete(c.Anchor))
	assert.Error(t, s.TryDelete(world.Namespace(namespace)))
	for _, o := range []*world.Object{
		plain.Anchor, world.Namespace(plain.Anchor.GetNamespace()), s.Create(world.ConfigMap(namespace, "other")),
		s.Create(world.ConfigMap(plain.Anchor.GetNamespace(), c.Anchor.GetName())), s.Create(world.Make("v1", "Secret", namespace, c.Anchor.GetName())),
	} {
		assert.NoError(t, u.dryRun(o), o.String())
	}
	s.Patch(world.Stranger, c.Anchor, world.KeepMarker)
	assert.NoError(t, u.dryRun(c.Anchor))
	s.Patch(world.Stranger, c.Anchor, "metadata: {annotations: null}")

	s.restart()
	assert.ErrorContains(t, s.deleteOnceCalled(c.Anchor), "is now scheduled")
	c.AwaitPhase(model.Scheduled)
	assert.Equal(t, bundle, s.caBundle(), "a restart keeps the certificate")

	c.Patch(world.Stranger, c.Tracked, "spec: {removal: {protect: false}}")
	c.AwaitReady()
	assert.False(t, marked(s.Kube, c.Anchor))
	world.Until(t, "an empty registration", func() bool { return s.Get(registered).Field("webhooks") == nil })
}

func TestADeleteIsNotLostWhileASlowTargetHoldsUpTheStart(t *testing.T) {
	s, member := start(t), world.Shared(t, "member")
	slow, err := controlplane.Delay(member.Config, time.Minute)
	require.NoError(t, err)
	t.Cleanup(slow.Close)
	c := s.remote(member, member.Config, protect)
	s.Daemon.Kill()
	secret := s.Create(s.KubeconfigSecret(world.Name(), slow.Config))
	s.Patch(world.Stranger, c.Tracked, "spec: {target: {kubeconfigSecretRef: {name: %s}}}", secret.GetName())
	s.restart()
	assert.ErrorContains(t, s.deleteOnceCalled(c.Anchor), "is now scheduled")
	slow.Cut()
	c.AwaitPhase(model.Scheduled)
}

func TestTheRegistrationIsRepaired(t *testing.T) {
	s := start(t)
	c, u := s.cluster(protect), admin(t, s.Kube)
	wanted := s.Get(s.registration()).Field("webhooks")
	repaired := func() bool {
		live := s.Get(s.registration())
		return live != nil && assert.ObjectsAreEqual(wanted, live.Field("webhooks"))
	}
	s.Patch(world.Stranger, s.registration(), "webhooks: []")
	world.Until(t, "the repair of an edit", repaired)
	s.Delete(s.registration())
	world.Until(t, "the repair of a delete", repaired)
	assert.ErrorContains(t, u.awaitRefused(c.Anchor), "inventoryd protects")
}

func TestAnAnchorStaysProtectedWhileItCannotBeRead(t *testing.T) {
	s := start(t)
	anchor, _, role := s.tenant(`"*"`)
	c := s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, "+protect, anchor.GetNamespace())
	c.AwaitReady()
	s.Daemon.Kill()
	s.Patch(world.Stranger, role, configMapRules, "delete")
	s.restart()
	c.AwaitCondition(v1alpha1.ConditionReady, false, "AnchorUnreadable")
	s.cluster(protect)
	assert.ErrorContains(t, s.TryDelete(anchor), "try again")
}

func TestProtectNeedsAWorkingWebhook(t *testing.T) {
	s := start(t)
	earlier := s.cluster(protect)
	s.Daemon.Restart("--shard", s.shard)
	earlier.AwaitCondition(v1alpha1.ConditionReady, false, "NoWebhook")
	assert.Error(t, s.TryDelete(earlier.Anchor), "what was protected stays so")
	s.Daemon.Post(earlier.Path+"/remove", now)
	s.AwaitGone(earlier.Anchor)
	world.Until(t, "the registration to go", func() bool { return s.Get(s.registration()) == nil })

	anchor := s.Create(world.ConfigMap(world.Home, world.Name()))
	c := s.track(world.Home, anchor.GetName(), protect)
	c.AwaitCondition(v1alpha1.ConditionReady, false, "NoWebhook")
	s.Daemon.Restart("--shard", s.shard, "--webhook-listen", s.address)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionReady, false, "WebhookNotCalled").Message, "inventoryd-"+s.shard)
	s.restart()
	c.AwaitReady()
	s.AssertAlive(anchor)
}

func TestBadWebhookFlagsAreRefused(t *testing.T) {
	t.Parallel()
	home := world.Shared(t, "home")
	for flags, cause := range map[string]string{
		"--webhook-url https://127.0.0.1:1":                             "needs --webhook-listen",
		"--webhook-listen 127.0.0.1:0 --webhook-url http://127.0.0.1:1": "must be https://",
		"--webhook-listen nonsense":                                     "--webhook-listen",
	} {
		out := world.Run(t, "", append([]string{"serve", "--kubeconfig", home.Kubeconfig, "--data-dir", t.TempDir()}, strings.Fields(flags)...)...)
		assert.Equal(t, 1, out.Code)
		assert.Contains(t, out.Stderr, cause)
	}
}

func TestOnlyTheLastOfALabelAnchorIsRefused(t *testing.T) {
	s := start(t)
	namespace, u := s.NewNamespace(), admin(t, s.Kube)
	revision := func(n int) *world.Object {
		return s.Create(world.ConfigMap(namespace, fmt.Sprint("v", n)).With("metadata: {labels: {release: web}}"))
	}
	first := revision(1)
	c := s.track(world.Home, world.Name(), "anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %s, labels: {release: web}}], "+protect, namespace)
	c.AwaitReady()
	for n := 2; n < 6; n++ {
		revision(n)
	}
	u.awaitAllowed(first)
	s.Delete(first)
	holdsPhase(c, model.Active)

	assert.ErrorContains(t, u.deleteAll(namespace, "release=web"), "inventoryd protects")
	c.AwaitPhase(model.Scheduled)
	left := s.List(first, "release=web")
	require.Len(t, left, 1)
	s.Daemon.Post(c.Path+"/remove", now)
	s.AwaitGone(left...)
	assert.Equal(t, model.Removed, c.Phase())
}

func TestMoreClustersThanAWebhookHasConditions(t *testing.T) {
	s := start(t)
	var clusters []*world.Cluster
	namespace := s.NewNamespace()
	for range 70 {
		anchor := s.Create(world.ConfigMap(namespace, strings.Repeat("long-", 45)+world.Name()))
		c := s.track(world.Home, world.Name(), "anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %s, name: %s}], "+protect, namespace, anchor.GetName())
		c.Anchor, clusters = anchor, append(clusters, c)
	}
	for _, c := range clusters {
		c.AwaitReady()
	}
	assert.Greater(t, len(s.Get(s.registration()).Field("webhooks").([]any)), 2, "the claims are split")
	s.Daemon.Kill()
	for _, c := range clusters {
		assert.Error(t, s.TryDelete(c.Anchor))
		s.Delete(c.Tracked)
	}
}

func TestATenantProtectsOnlyWhatItMayDelete(t *testing.T) {
	s := start(t)
	anchor, _, role := s.tenant("get, list, watch, patch")
	namespace, u := anchor.GetNamespace(), admin(t, s.Kube)
	c := s.track(namespace, anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, removal: {protect: true, stuckAfter: 1s}", namespace)
	c.Anchor = anchor
	c.AwaitCondition(v1alpha1.ConditionReady, false, "NotGranted")
	assert.NoError(t, u.dryRun(anchor))

	s.Patch(world.Stranger, role, configMapRules, `"*"`)
	c.AwaitReady()
	assert.Error(t, u.dryRun(anchor))
	assert.NoError(t, u.dryRun(world.Namespace(namespace)))

	// The identity goes before the TrackedCluster, and still no finalizer is left.
	blockOffboarding(c)
	s.Delete(world.Make("v1", "ServiceAccount", namespace, "cleaner"), role, c.Tracked)
	s.AwaitGone(anchor)
}

func TestAKindThatMayHaveItsOwnServerIsProbedWithoutADelete(t *testing.T) {
	t.Parallel()
	s := unstarted(t, world.Shared(t, "home"))
	s.restart() // for the CRD, the namespace and the registration
	s.Await(s.registration())
	s.Daemon.Stop()
	_, anchor := s.widget()
	account := s.Create(world.Make("v1", "ServiceAccount", world.Home, s.shard))
	role := s.Create(world.RBAC("ClusterRole", "", s.shard).With(`
rules:
- {apiGroups: [inventoryd.dev, coordination.k8s.io], resources: ["*"], verbs: ["*"]}
- {apiGroups: [%s], resources: [widgets], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get, update], resourceNames: [%s]}`,
		anchor.GroupVersionKind().Group, s.registration().GetName()))
	s.Create(world.Binding("", s.shard, role, account))
	s.Daemon.Kubeconfig = world.WriteKubeconfig(t, s.ConfigFor(account))
	s.restart()

	c := s.anchoredBy([]*world.Object{anchor}, protect)
	assert.Equal(t, anchor.GetResourceVersion(), s.Get(anchor).GetResourceVersion())
	assert.ErrorContains(t, s.TryDelete(anchor), "inventoryd protects")
	c.AwaitPhase(model.Scheduled)
	s.Daemon.Kill()
	s.Patch(world.Stranger, anchor, "spec: {size: 2}")
}

func TestAnchorsThatCannotBeMarkedBlockTheRemoval(t *testing.T) {
	s := start(t)
	c, anchor, role := s.unmarkable()
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Anchors").Message, "patch")
	s.AssertAlive(anchor)
	s.Patch(world.Stranger, role, configMapRules, `"*"`)
	s.AwaitGone(anchor)
	assert.Equal(t, model.Removed, c.Phase())
}

func TestADeletedTrackedClusterLeavesNoMark(t *testing.T) {
	s := start(t)
	for _, down := range []bool{false, true} {
		scheduled, due := s.cluster(protect), s.cluster("removal: {protect: true, stuckAfter: 1s}")
		made := due.One(world.PriorityClass(due.Name, 1))
		require.Error(t, s.TryDelete(scheduled.Anchor))
		scheduled.AwaitPhase(model.Scheduled)
		blockOffboarding(due)
		if down {
			s.Daemon.Kill()
		}
		s.Delete(scheduled.Tracked, due.Tracked)
		if down {
			s.restart()
		}
		s.AwaitGone(due.Anchor)
		world.Until(t, "the label to go", func() bool { return !marked(s.Kube, scheduled.Anchor) })
		admin(t, s.Kube).awaitAllowed(scheduled.Anchor)
		s.AssertAlive(made, scheduled.Anchor)
	}
}
