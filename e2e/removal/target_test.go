package removal

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// remote returns a cluster whose target is a second control plane, and the Secret that leads there.
func remote(t *testing.T, config func(member *world.Kube) *rest.Config) (*world.Cluster, *world.Object) {
	t.Parallel()
	w, member := world.New(t), world.Shared(t, "member")
	secret := w.Create(w.KubeconfigSecret(world.Name(), config(member)))
	c := w.Cluster("target: {kubeconfigSecretRef: {name: %s}}", secret.GetName())
	c.Target = member
	return c, secret
}

func admin(member *world.Kube) *rest.Config { return member.Config }

func rotate(c *world.Cluster, secret *world.Object, config *rest.Config) {
	c.Patch(world.Stranger, secret, "stringData: {value: %q}", c.KubeconfigSecret("", config).Field("stringData", "value"))
}

func TestAnotherClusterInTheTargetsPlaceBlocks(t *testing.T) {
	c, secret := remote(t, admin)
	ours := c.One(world.PriorityClass(c.Name, 1))
	rotate(c, secret, c.Config)
	c.AwaitCondition(v1alpha1.ConditionReady, false, "TargetChanged")
	twin := c.CreateAs(world.Manager, world.PriorityClass(c.Name, 1).With("%s", c.Marker()))
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	assertLeft(c, ours, model.ReasonUnreachable, "another cluster")

	rotate(c, secret, c.Target.Config)
	c.AwaitPhase(model.Removed)
	c.Target.AwaitGone(ours)
	c.AssertAlive(twin)
}

func TestTheLastGoodCredentialServes(t *testing.T) {
	c, secret := remote(t, admin)
	c.Patch(world.Stranger, secret, "%s", world.Owners(c.Anchor))
	c.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "")
	c.Patch(world.Stranger, secret, "stringData: {value: 'not: [a kubeconfig'}")
	c.AwaitCondition(v1alpha1.ConditionCredentialStale, true, "")
	c.Delete(secret)
	ours := c.One(world.PriorityClass(c.Name, 1))
	c.Remove()
	c.Target.AwaitGone(ours)
}

func TestABreakInTheNetworkLosesNoBirth(t *testing.T) {
	var link *controlplane.Link
	c, _ := remote(t, func(member *world.Kube) *rest.Config {
		var err error
		link, err = controlplane.Delay(member.Config, 0)
		require.NoError(t, err)
		t.Cleanup(link.Close)
		return link.Config
	})
	ns := c.Target.NewNamespace()
	before := c.One(world.ConfigMap(ns, "before"))
	link.Cut()
	c.AwaitCondition(v1alpha1.ConditionReady, false, "TargetUnreachable")
	// A list could not tell who made this one.
	meanwhile := c.Target.Patch(world.Stranger, c.Spawn(world.ConfigMap(ns, "meanwhile")), "data: {key: theirs}")
	c.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unreachable")
	assertLeft(c, before, model.ReasonUnreachable, "")

	link.Mend()
	c.AwaitPhase(model.Removed)
	c.Target.AwaitGone(before, meanwhile)
}

func TestItsOwnAccessGoesLast(t *testing.T) {
	c, secret := remote(t, admin)
	namespace := c.One(world.Namespace(world.Name()))
	account := c.One(world.Make("v1", "ServiceAccount", namespace.GetName(), "agent"))
	role := c.One(world.RBAC("ClusterRole", "", c.Name).With(`rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`))
	binding := c.One(world.Binding("", c.Name, role, account))
	config := c.Target.ConfigFor(account)
	rotate(c, secret, config)
	other, dependent := c.One(world.Namespace(world.Name())), c.Target.Create(world.PriorityClass(c.Name, 1).With(world.KeepMarker).OwnedBy(role))
	c.Remove()

	assert.Nil(t, c.Target.Get(other))
	c.Target.AwaitGone(binding, role, account, namespace)
	c.Target.AssertAlive(dependent)
	for _, o := range []*world.Object{binding, role, account, namespace} {
		assert.Equal(t, "deleted", c.Row("receipt", o).Outcome, o.String())
	}
}

func TestAKillAroundTheLastStepStillEndsTheRemoval(t *testing.T) {
	c, ns := alone(t, "")
	account := c.Create(world.Make("v1", "ServiceAccount", world.Home, c.Name))
	role := c.One(world.RBAC("ClusterRole", "", c.Name).With(`rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`))
	binding, other := c.One(world.Binding("", c.Name, role, account)), c.One(world.ConfigMap(ns, "a"))
	c.Patch(world.Stranger, c.Tracked, "spec: {serviceAccountName: %s}", c.Name)
	deletion, err := c.Resource(binding).Watch(t.Context(), metav1.SingleObject(metav1.ObjectMeta{Name: c.Name, ResourceVersion: binding.GetResourceVersion()}))
	require.NoError(t, err)
	defer deletion.Stop()
	c.Delete(c.Anchor)
	<-deletion.ResultChan()
	c.Daemon.Restart()

	c.AwaitPhase(model.Removed)
	c.AwaitGone(binding, role, other)
	row := c.Row("receipt", role)
	assert.True(t, row.Outcome == "deleted" || row.Reason == "unverified", "%+v", row)
}

const granted = `metadata: {annotations: {inventoryd.dev/credential: "true"}}`

// tenant returns a namespace with an anchor, and a ServiceAccount "cleaner" that has rights on some kinds there.
func tenant(w *world.World, resources string) (anchor, account *world.Object) {
	ns := w.NewNamespace()
	account = w.Create(world.Make("v1", "ServiceAccount", ns, "cleaner"))
	role := w.Create(world.RBAC("Role", ns, "cleaner").With(`rules: [{apiGroups: [""], resources: [%s], verbs: [get, list, watch, delete]}]`, resources))
	w.Create(world.Binding(ns, "cleaner", role, account))
	return w.Create(world.ConfigMap(ns, world.Name())), account
}

// grantedTenant returns a tenant's cluster that is Ready. spec is YAML to merge into the default.
func grantedTenant(w *world.World, spec string) *world.Cluster {
	anchor, account := tenant(w, "configmaps")
	w.Patch(world.Stranger, account, granted)
	c := w.Track(world.TrackedCluster(anchor.GetNamespace(), anchor.GetName()).
		With("spec: {serviceAccountName: cleaner, target: {namespaces: [%s]}}", anchor.GetNamespace()).With("spec: {%s}", spec))
	c.Anchor = anchor
	c.AwaitReady()
	return c
}

func TestATenantActsOnlyWithWhatItWasGranted(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	anchor, account := tenant(w, "configmaps")
	ns := anchor.GetNamespace()
	c := w.Track(world.TrackedCluster(ns, anchor.GetName()))
	c.Anchor = anchor
	refused := func(cause string) {
		world.Until(t, "a refusal about "+cause, func() bool {
			return strings.Contains(c.AwaitCondition(v1alpha1.ConditionReady, false, "NotGranted").Message, cause)
		})
	}
	refused("serviceAccountName")
	w.Patch(world.Stranger, c.Tracked, "spec: {serviceAccountName: cleaner}")
	refused(v1alpha1.CredentialAnnotation)
	w.Patch(world.Stranger, account, granted)
	w.Patch(world.Stranger, c.Tracked, "spec: {target: {kubeconfigSecretRef: {namespace: %s, name: any}}}", world.Home)
	refused("points into")
	secret := w.Create(w.KubeconfigSecret("admin", w.Config).With("metadata: {namespace: %s}", ns))
	w.Patch(world.Stranger, c.Tracked, "spec: {target: {kubeconfigSecretRef: {namespace: null, name: admin}}}")
	refused("Secret/" + ns + "/admin")
	assert.Empty(t, c.ByUID("objects"))

	w.Patch(world.Stranger, c.Tracked, "spec: {target: {kubeconfigSecretRef: null, namespaces: [%s]}}", ns)
	c.AwaitReady()
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionKindsUnreadable, true, "Denied").Message, "deployments.apps")
	ours := c.One(world.ConfigMap(ns, "ours"))
	beyond := []*world.Object{c.Spawn(world.PriorityClass(c.Name, 1)), c.Spawn(world.ConfigMap(w.NewNamespace(), "a")), c.Spawn(world.Deployment(ns, "a", 0)), secret}

	w.Patch(world.Stranger, account, "metadata: {annotations: null}")
	refused(v1alpha1.CredentialAnnotation)
	w.Delete(anchor)
	world.Holds(t, "a revoked grant deletes nothing", time.Second, func() bool { return w.Alive(ours) })
	w.Patch(world.Stranger, account, granted)
	c.AwaitPhase(model.Removed)
	w.AwaitGone(ours)
	w.AssertAlive(beyond...)
}

func TestAKindThatMayNotBeListed(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	account := w.Create(world.Make("v1", "ServiceAccount", world.Home, world.Name()))
	rules := `rules: [{apiGroups: [""], resources: [%s], verbs: [get, list, watch, delete]}]`
	role := w.Create(world.RBAC("ClusterRole", "", world.Name()).With(rules, "configmaps, namespaces, secrets"))
	w.Create(world.Binding("", role.GetName(), role, account))
	c := w.Cluster("serviceAccountName: %s", account.GetName())
	namespace := c.One(world.Namespace(world.Name()))
	ours, secret := c.One(world.ConfigMap(namespace.GetName(), "a")), c.One(world.Make("v1", "Secret", w.NewNamespace(), "s"))

	w.Patch(world.Stranger, role, rules, "configmaps, namespaces")
	awaitRow(c, "plan", secret, func(r world.Row) bool { return r.Reason == "denied" })
	w.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Denied")
	w.AwaitGone(ours)
	assertLeft(c, secret, model.ReasonDenied, "secrets")

	w.Patch(world.Stranger, role, rules, "configmaps, namespaces, secrets")
	c.AwaitPhase(model.Removed)
	w.AwaitGone(secret)
	assertLeft(c, namespace, model.ReasonUnverified, "forbidden")
}

func TestTheSchemaRefusesWhatIsUnsafe(t *testing.T) {
	c, _ := start(t, "")
	for spec, want := range map[string]string{
		"match: [{managers: [m]}]":                                  "match everything",
		"match: [{managers: [m], labels: {}, scope: Cluster}]":      "match everything",
		"match: [{managers: [m], names: ['*']}]":                    "names",
		"match: [{labels: {a: b}}]":                                 "managers",
		"removal: {gracePeriod: -1s}":                               "gracePeriod",
		"removal: {gracePeriod: 2 days}":                            "gracePeriod",
		"anchors: [{apiVersion: v1, kind: ConfigMap, name: other}]": "anchors cannot be edited",
		"anchors: null":                                             "anchors cannot be edited",
		"preset: {name: helm}":                                      "preset cannot be edited",
	} {
		edited := c.Get(c.Tracked).With("spec: {%s}", spec)
		_, err := c.Resource(edited).Update(context.Background(), edited.Unstructured, metav1.UpdateOptions{})
		assert.ErrorContains(t, err, want, spec)
	}
}

func TestATenantCannotPinWhatItCannotRead(t *testing.T) {
	c, ns := start(t, "")
	anchor, account := tenant(c.World, "configmaps")
	c.Patch(world.Stranger, account, granted)
	c.Track(world.TrackedCluster(anchor.GetNamespace(), anchor.GetName()).With(
		"spec: {serviceAccountName: cleaner, match: [{labels: {%s: %s}, managers: [any]}]}", world.Marker, c.Name)).AwaitPhase(model.Active)
	made := c.Install(world.ConfigMap(ns, "a"), world.PriorityClass(c.Name, 1))
	c.Remove()
	c.AwaitGone(made...)
}
