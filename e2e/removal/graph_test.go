package removal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func secret(namespace, name string) *world.Object {
	return world.Make("v1", "Secret", namespace, name).With("stringData: {key: value}")
}

func TestWhatAnotherDeployerTookOverStays(t *testing.T) {
	c, ns := start(t, "")
	const flux = "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}}"
	taken := map[*world.Object]string{}
	for manager, mark := range map[string]string{
		"argocd-controller":    `metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:a/b"}}`,
		"kustomize-controller": flux,
		"kapp":                 `metadata: {labels: {kapp.k14s.io/app: "1"}}`,
	} {
		taken[c.Patch(manager, c.One(world.ConfigMap(ns, manager)), "%s", mark)] = manager
	}
	bornWith := c.One(world.ConfigMap(ns, "born-with").With(flux))
	copiedOn := c.Patch(world.Manager, c.One(world.ConfigMap(ns, "copied-on")), flux)
	c.Remove()
	c.AwaitGone(bornWith, copiedOn)
	for o := range taken {
		assertLeft(c, o, model.ReasonClaimedElsewhere, "taken over by")
	}
}

func TestWhatStaysKeepsAllThatItNeeds(t *testing.T) {
	c, ns := start(t, "")
	name := c.Name
	needed := c.Install(
		secret(ns, "disk-key"), secret(ns, "pull"), world.Make("v1", "ServiceAccount", ns, "runner").With("imagePullSecrets: [{name: pull}]"),
		world.Make("v1", "ServiceAccount", ns, "of-token"),
		world.RBAC("ClusterRole", "", name+"-part").With("metadata: {labels: {part-of: %s}}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]", name),
		world.Make("v1", "Service", ns, "hook").With("spec: {selector: {app: server}, ports: [{port: 443}]}"), world.Deployment(ns, "server", 0),
	)
	c.Install(
		world.Make("v1", "PersistentVolume", "", name).With(
			"spec: {storageClassName: none, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: h, nodeStageSecretRef: {namespace: %s, name: disk-key}}}", ns),
		world.Make("v1", "Secret", ns, "token").With("type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: of-token}}").With(world.KeepMarker),
		world.RBAC("ClusterRole", "", name).With("aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: %s}}]}", name).With(world.KeepMarker),
	)
	c.Create(world.Deployment(ns, "theirs", 0).With("spec: {template: {spec: {serviceAccountName: runner}}}"))
	hook := deadWebhook(ns)
	require.NoError(t, unstructured.SetNestedField(hook.Field("webhooks").([]any)[0].(map[string]any), "hook", "clientConfig", "service", "name"))
	hook = c.Create(hook)
	unused := c.One(secret(ns, "unused"))
	c.Remove()
	c.AwaitGone(unused)
	for _, o := range needed {
		assertLeft(c, o, model.ReasonInUse, "by ")
	}
	c.Delete(hook)
	c.AwaitGone(needed[len(needed)-2:]...)
	c.AssertAlive(needed[:len(needed)-2]...) // the sweep has had its turn
}

func TestAFinalizerDoesNotGetToTakeWhatStays(t *testing.T) {
	c, ns := start(t, "")
	_, widget := widgets(c, ns)
	database := c.One(widget("database").With(finalizer))
	claim := c.CreateAs("operator", world.Claim(ns, "data").OwnedBy(database))

	c.Create(world.CRD("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "Namespaced"))
	sync := c.One(world.Make("kustomize.toolkit.fluxcd.io/v1", "Kustomization", ns, "apps").With("metadata: {finalizers: [finalizers.fluxcd.io]}, spec: {prune: true}"))
	deployed := c.CreateAs("kustomize-controller", world.Namespace(world.Name()).With(
		"metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: %s}}", ns))
	c.Create(world.Claim(deployed.GetName(), "billing"))
	c.AwaitRecorded(claim, deployed)
	c.Remove()
	assertLeft(c, database, model.ReasonTakesAlong, "PersistentVolumeClaim/"+ns+"/data")
	assertLeft(c, sync, model.ReasonTakesAlong, "would prune Namespace/"+deployed.GetName())
	assertLeft(c, claim, model.ReasonVolume, "")
}

func TestAControllerOutlivesALoadBalancer(t *testing.T) {
	c, ns := start(t, "")
	controller := c.One(world.Deployment(ns, "cloud-controller", 0))
	balancer := c.One(world.Make("v1", "Service", ns, "front").With("metadata: {finalizers: [service.kubernetes.io/load-balancer-cleanup]}, spec: {ports: [{port: 80}]}"))
	c.Delete(c.Anchor)
	awaitTerminating(c, balancer)
	c.AssertAlive(controller)
	letGo(c, balancer)
	c.AwaitGone(controller)
}

func TestThePlanAndTheReceiptTellOfAKeepThatAnAnchorTakes(t *testing.T) {
	c, _ := start(t, "")
	kept := c.One(world.ConfigMap(world.Home, world.Name()).OwnedBy(c.Anchor).With(world.KeepMarker))
	row := c.Row("plan", kept)
	require.NotNil(t, row.GoesWith)
	assert.Equal(t, []string{"keep", c.Anchor.UID()}, []string{row.Action, row.GoesWith.UID})
	c.Remove()
	awaitRow(c, "receipt", kept, func(r world.Row) bool { return r.Outcome == "gone" })
	assert.Equal(t, string(model.ReasonKeepMarker), c.Row("receipt", kept).WasToStay)
}

func TestAProtectedAnchorTakesNoKeepAlong(t *testing.T) {
	t.Parallel()
	w, name := world.New(t), world.Name()
	anchor := w.Create(world.ConfigMap(world.Home, name))
	c := w.Track(world.TrackedCluster(world.Home, name).With("spec: {removal: {protect: true}}"))
	c.AwaitPhase(model.Active)
	owned := func(o *world.Object) *world.Object { return c.One(o.OwnedBy(anchor)) }
	claim, marked := owned(world.Claim(world.Home, name)), owned(secret(world.Home, name).With(world.KeepMarker))
	released, ours := owned(world.ConfigMap(world.Home, world.Name())), owned(world.ConfigMap(world.Home, world.Name()))
	c.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	row := c.Row("plan", anchor)
	assert.Equal(t, []any{"delete", true}, []any{row.Action, row.Anchor})
	assert.Nil(t, c.Row("plan", claim).GoesWith)

	c.Daemon.Post(c.Path+"/remove", nil)
	c.AwaitGone(anchor, ours)
	c.AssertAlive(claim, marked, released)
	assertLeft(c, claim, model.ReasonVolume, "")
}

func TestASafeguardHoldsInAnySpellingOrStopsTheRemoval(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	for _, spelling := range []string{"deployments", "Deployment", "deploy", "apps/v1/deployments"} {
		c := w.Cluster("removal: {leave: [%s]}", spelling)
		left := c.One(world.Deployment(w.NewNamespace(), "left", 0))
		c.Remove()
		assertLeft(c, left, model.ReasonSystem, "")
	}
	for field, removal := range map[string]string{
		"removal.leave[0]":          "leave: [deploymnets.apps]",
		"removal.unless[0].kind":    "unless: [{kind: Nmespace, name: default}]",
		"removal.waitFor[0].kind":   "waitFor: [{apiVersion: v1, kind: Pds, name: p}]",
		"removal.waitFor[0].labels": `waitFor: [{apiVersion: v1, kind: Pod, labels: {app: "two words"}}]`,
	} {
		c := w.Cluster("removal: {%s}", removal)
		assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionSpecUnresolved, true, "StopsRemoval").Message, field)
		made := c.One(world.ConfigMap(w.NewNamespace(), "made"))
		c.Delete(c.Anchor)
		assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "InvalidSpec").Message, field)
		assert.True(t, c.Alive(made))
		c.Patch(world.Stranger, c.Tracked, "spec: {removal: {leave: null, unless: null, waitFor: null}}")
		c.AwaitGone(made)
	}
}
