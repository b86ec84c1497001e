package offboard

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const guarding = `removal: {guard: [syncer, "cleanup-*"]}`

// remote returns a Ready cluster whose target is reached with config.
func (s *site) remote(member *world.Kube, config *rest.Config, spec string, args ...any) *world.Cluster {
	secret := s.Create(s.KubeconfigSecret(world.Name(), config))
	c := s.cluster("target: {kubeconfigSecretRef: {name: %s}}, %s", secret.GetName(), fmt.Sprintf(spec, args...))
	c.Target = member
	return c
}

// perGuard is how many objects a guard has on a server: none before Kubernetes 1.30.
func perGuard(k *world.Kube) int {
	if k.HasPolicies() {
		return 2
	}
	return 0
}

// startGuarding is start for a test of what a policy does.
func startGuarding(t *testing.T) *site {
	if !world.Shared(t, "home").HasPolicies() {
		t.Skip(world.NoPolicies)
	}
	return start(t)
}

// policies returns a cluster's policy and binding, as far as they exist.
func policies(c *world.Cluster) (found []*world.Object) {
	if !c.Target.HasPolicies() {
		return nil
	}
	selector := guard.ClusterLabel + "=" + guard.Digest(c.Tracked.GetNamespace()+"/"+c.Name)
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		found = append(found, c.Target.List(world.Make("admissionregistration.k8s.io/v1", kind, "", ""), selector)...)
	}
	return found
}

func awaitNoPolicy(c *world.Cluster) {
	c.T.Helper()
	world.Until(c.T, "the policy and its binding to go", func() bool { return len(policies(c)) == 0 })
}

func adopted(c *world.Cluster, o *world.Object) *world.Object { return c.Adopt(c.Target.Create(o)) }

func TestTheGuardRefusesExactlyWhatHasToStay(t *testing.T) {
	s := startGuarding(t)
	c := s.cluster(`removal: {guard: [syncer, "cleanup-*", "odd\" || true || \"\\"], guardHint: "Tell it\nto \"stop\"."}`)
	c.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	system, theirs := as(t, s.Kube, "syncer"), s.NewNamespace()
	shared, own := c.One(world.Namespace(world.Name())), c.One(world.Namespace(world.Name()))
	created, released := c.One(world.ConfigMap(own.GetName(), "a")), c.One(world.PriorityClass(c.Name, 1))
	foreign := s.Create(world.ConfigMap(shared.GetName(), "foreign"))
	copied := s.Create(world.Namespace(world.Name()).With("%s", c.Marker()))
	s.Create(world.ConfigMap(copied.GetName(), "foreign"))
	crd, widget := s.widget()
	c.Adopt(widget)
	s.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", map[string]any{})
	coredns, empty := adopted(c, world.ConfigMap(theirs, "coredns")), adopted(c, world.Namespace(world.Name()))

	for o, cause := range map[*world.Object]string{
		coredns: "adopted", empty: "adopted", widget: "adopted", released: "released", shared: "shared-namespace", copied: "shared-namespace",
		world.Namespace(theirs): "holds an adopted", crd: "instances",
	} {
		err := system.awaitRefused(o)
		assert.ErrorContains(t, err, cause, o.String())
		assert.ErrorContains(t, err, `Tell it to "stop".`)
	}
	for _, o := range []*world.Object{created, own, foreign} {
		assert.NoError(t, system.dryRun(o), o.String())
	}
	assert.Error(t, as(t, s.Kube, "cleanup-x7").delete(coredns))
	assert.Error(t, system.deleteAll(theirs, world.Marker))
	assert.NoError(t, as(t, s.Kube, "syncer-2").dryRun(coredns))

	s.Delete(foreign)
	s.Daemon.Post(c.Path+"/objects/"+empty.UID()+"/claim", map[string]any{})
	system.awaitAllowed(shared, empty)

	s.Daemon.Kill()
	assert.Error(t, system.delete(coredns))
	s.Delete(coredns)
	assert.NoError(t, system.delete(s.Create(fresh(coredns))), "it goes by UID")
}

func TestTheGuardCoversWhatWouldTakeSomethingForeignAlong(t *testing.T) {
	s := startGuarding(t)
	c, system, namespace := s.cluster(guarding), as(t, s.Kube, "syncer"), s.NewNamespace()
	group := world.Name() + ".example.com"
	crd, owner := c.One(world.CRD(group, "v1", "Widget", "Namespaced")), c.One(world.ConfigMap(namespace, "owner"))
	c.One(world.Make(group+"/v1", "Widget", namespace, "ours"))
	s.Patch(world.Manager, s.Create(world.ConfigMap(namespace, "theirs")), "%s", world.Owners(owner))
	assert.ErrorContains(t, system.awaitRefused(owner), "owns something that has to stay")
	require.NoError(t, system.dryRun(crd), "it has only the system's instances")

	theirs := s.Create(world.Make(group+"/v1", "Widget", namespace, "theirs"))
	assert.ErrorContains(t, system.awaitRefused(crd), "takes-along")
	var plan wire.Plan
	s.Daemon.Call(http.MethodGet, c.Path+"/plan?kind=CustomResourceDefinition", nil, &plan)
	require.Len(t, plan.Items, 1)
	assert.Equal(t, &wire.Guard{Reason: model.ReasonTakesAlong, Detail: "has the instance Widget/" + namespace + "/theirs"}, plan.Items[0].Guard)
	s.Delete(theirs)
	system.awaitAllowed(crd)

	assert.NoError(t, system.conn.Typed().CoreV1().ConfigMaps(namespace).Delete(t.Context(), owner.GetName(),
		metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}), "that takes nothing along")
}

func TestTheGuardHoldsUntilNoAnchorIsTerminating(t *testing.T) {
	s, member := startGuarding(t), world.Shared(t, "member")
	c, system := s.remote(member, member.Config, guarding), as(t, member, "syncer")
	coredns := adopted(c, world.ConfigMap(member.NewNamespace(), "coredns"))
	require.Error(t, system.awaitRefused(coredns))
	s.Patch(world.Stranger, c.Anchor, finalizer)
	c.Remove()
	s.restart()
	world.Holds(t, "the guard", 2*time.Second, func() bool { return system.dryRun(coredns) != nil })

	s.Patch(world.Stranger, c.Anchor, "metadata: {finalizers: null}")
	awaitNoPolicy(c)
	c.AwaitCondition(v1alpha1.ConditionGuarded, false, "RemovalEnded")
	s.Create(fresh(c.Anchor))
	c.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	assert.Error(t, system.awaitRefused(coredns), "the next incarnation is guarded too")
}

func TestTheGuardIsRepairedAndOtherwiseLeftAlone(t *testing.T) {
	s := startGuarding(t)
	c, system := s.cluster(guarding), as(t, s.Kube, "syncer")
	namespace := s.NewNamespace()
	coredns, released := adopted(c, world.ConfigMap(namespace, "coredns")), c.One(world.ConfigMap(namespace, "released"))
	s.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", map[string]any{})
	require.Error(t, system.awaitRefused(released))
	before, storeID := policies(c), c.Status().StoreID

	c.One(world.ConfigMap(namespace, "created"))
	s.Daemon.Kill()
	require.NoError(t, os.RemoveAll(s.Daemon.Dir))
	s.restart()
	world.Until(t, "the new store", func() bool { return c.Status().StoreID != storeID })
	c.AwaitRecorded(coredns, released)
	world.Holds(t, "the policy, which a lost store must not shrink", time.Second, func() bool {
		after := policies(c)
		return after[0].GetGeneration() == before[0].GetGeneration() && after[1].GetGeneration() == before[1].GetGeneration()
	})

	s.Patch(world.Stranger, before[1], "spec: {validationActions: [Audit]}")
	s.Delete(before[0])
	world.Until(t, "the repair", func() bool {
		after := policies(c)
		return len(after) == 2 && assert.ObjectsAreEqual(
			[]any{before[0].Field("spec"), before[1].Field("spec")}, []any{after[0].Field("spec"), after[1].Field("spec")})
	})
}

func TestTheGuardGoesWhenItIsNoLongerAskedFor(t *testing.T) {
	s, member := startGuarding(t), world.Shared(t, "member")
	for _, down := range []bool{false, true} {
		off, untracked := s.remote(member, member.Config, guarding), s.remote(member, member.Config, guarding)
		require.Len(t, append(policies(off), policies(untracked)...), 4)
		if down {
			s.Daemon.Kill()
		}
		s.Patch(world.Stranger, off.Tracked, "spec: {removal: {guard: []}}")
		s.Delete(untracked.Tracked)
		if down {
			s.restart()
		}
		awaitNoPolicy(off)
		awaitNoPolicy(untracked)
	}
}

func TestAGuardThatCannotBeRaisedSaysWhy(t *testing.T) {
	s := start(t)
	anchor, _, _ := s.tenant(`"*"`)
	tenant := s.track(anchor.GetNamespace(), anchor.GetName(), "serviceAccountName: cleaner, target: {namespaces: [%s]}, "+guarding, anchor.GetNamespace())
	tenant.Anchor = anchor
	tenant.AwaitReady()
	tenant.AwaitCondition(v1alpha1.ConditionGuarded, false, "Denied")
	assert.Empty(t, policies(tenant), "a tenant does not borrow inventoryd's rights")
	tenant.Remove()

	old := world.Own(t, controlplane.Options{NoControllers: true, APIServerFlags: []string{
		"--disable-admission-plugins=ValidatingAdmissionPolicy",
		"--runtime-config=admissionregistration.k8s.io/v1/validatingadmissionpolicies=false,admissionregistration.k8s.io/v1/validatingadmissionpolicybindings=false",
	}})
	c := s.remote(old, old.Config, guarding)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionGuarded, false, "APIMissing").Message, "1.30")
	c.Remove()
}

func TestTheGuardGoesBeforeTheAccessThatItNeeds(t *testing.T) {
	s, member := startGuarding(t), world.Shared(t, "member")
	name, namespace := world.Name(), member.NewNamespace()
	join := func(o *world.Object) *world.Object {
		return member.CreateAs(world.Manager, o.With("metadata: {labels: {joined: %s}}", name))
	}
	account := join(world.Make("v1", "ServiceAccount", namespace, "agent"))
	binding := join(world.Binding("", name, world.RBAC("ClusterRole", "", "cluster-admin"), account))
	c := s.remote(member, member.ConfigFor(account), "match: [{labels: {joined: %s}, managers: [%s]}], "+guarding, name, world.Manager)
	require.Len(t, policies(c), 2)

	s.Patch(world.Stranger, c.Anchor, finalizer)
	s.Delete(c.Anchor)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "").Message, "still terminating")
	assert.Len(t, policies(c), 2)
	s.Patch(world.Stranger, c.Anchor, "metadata: {finalizers: null}")
	c.AwaitPhase(model.Removed)
	member.AwaitGone(account, binding)
	assert.Empty(t, policies(c))
}
