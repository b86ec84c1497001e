package sync

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestATakenNameIsAConflictUntilItIsFree(t *testing.T) {
	w := world.New(t)
	await := withMetrics(w)
	hosts := put(t, w.Kube, world.PriorityClass("taken", 1))
	c := newTenant(w, source(t), "naming: Same", "")
	taken, free := c.put(world.PriorityClass("taken", 2)), c.put(world.PriorityClass("free", 3))
	assert.Equal(t, "free", c.copyOf(free).GetName())
	c.awaitSynced("Conflict", "1 not synced", "PriorityClass/taken")
	await(c, "failed_objects", `,kind="PriorityClass",reason="conflict"`, 1)
	assert.Equal(t, hosts.GetResourceVersion(), w.Get(hosts).GetResourceVersion())

	rival := newTenant(w, c.source, "naming: Same, adopt: true", "")
	rival.awaitSynced("Conflict", "PriorityClass/free", "never adopted")
	rival.Remove()

	w.Delete(hosts)
	c.copyOf(taken, has(2, "value"))
	c.awaitSynced("Synced")
	c.Remove()
	assert.Nil(t, w.Get(free))
}

func TestWhatIsAdoptedIsUpdatedAndNeverDeleted(t *testing.T) {
	w := world.New(t)
	namespace := w.NewNamespace()
	put(t, source(t), world.Namespace(namespace))
	c := newTenant(w, source(t), "naming: Same, adopt: true, resources: [priorityclasses, configmaps]", "")
	class, stubborn := put(t, w.Kube, world.PriorityClass("shared", 1)), put(t, w.Kube, world.PriorityClass("stubborn", 1))
	settings := w.Create(world.ConfigMap(namespace, "settings").With("data: {hosts: own}"))
	originals := []*world.Object{
		c.put(world.PriorityClass("shared", 1).With("description: tenant, globalDefault: true")), c.put(world.PriorityClass("stubborn", 2)),
		c.put(world.ConfigMap(namespace, "settings").With("data: {key: tenant}")),
	}
	assert.Equal(t, class.UID(), c.copyOf(originals[0], has("tenant", "description"), has(nil, "globalDefault")).UID())
	c.copyOf(originals[2], has("tenant", "data", "key"), has("own", "data", "hosts"))
	c.awaitSynced("Immutable", "PriorityClass/stubborn", "never deleted")
	for _, o := range []*world.Object{class, stubborn, settings} {
		assert.Equal(t, "adopted", c.Row("objects", o).Origin, o)
	}

	c.loseStore(func() {})
	c.AwaitRecorded(class, stubborn, settings)
	c.source.Delete(originals...)
	c.awaitSynced("Synced")
	c.Remove()
	w.AssertAlive(class, stubborn, settings)
}

func TestAChangeOfNamingLeavesNoTwin(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "removal: {gracePeriod: 1h}")
	original := c.put(world.PriorityClass("renamed", 1))
	c.copyOf(original)
	w.Patch(world.Stranger, c.Tracked, "spec: {sync: {naming: Same}}")
	c.copyOf(original, has("renamed", "metadata", "name"))
}

func TestACopyIsNeverCopied(t *testing.T) {
	w := world.New(t)
	// A kind of its own keeps other tests' leftovers out.
	put(t, w.Kube, world.CRD("loop.example.com", "v1", "Loop", "Cluster"))
	original := w.Create(world.Make("loop.example.com/v1", "Loop", "", "one").With("size: 1"))
	a, b := newTenant(w, w.Kube, "resources: [loops]", ""), newTenant(w, w.Kube, "resources: [loops]", "")
	assert.NotEqual(t, a.copyOf(original).GetName(), b.copyOf(original).GetName())
	same := newTenant(w, w.Kube, "resources: [loops], naming: Same, adopt: true", "")
	same.awaitSynced("Conflict", "the source itself")
	world.Holds(t, "there are two copies", time.Second, func() bool { return len(w.List(original, "")) == 3 })
	assert.Equal(t, original.GetResourceVersion(), w.Get(original).GetResourceVersion())
}

func TestFixedRolesAreEnoughForNamespacedKinds(t *testing.T) {
	w, from := world.New(t), source(t)
	namespace, granted := w.NewNamespace(), `metadata: {annotations: {inventoryd.dev/credential: "true"}}`
	account := w.Create(world.Make("v1", "ServiceAccount", namespace, "syncer").With("%s", granted))
	role := w.Create(world.RBAC("Role", namespace, "syncer").With(`rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}]`))
	w.Create(world.Binding(namespace, "syncer", role, account))
	w.Create(w.KubeconfigSecret("source", from.Config).With("metadata: {namespace: %s}", namespace).With("%s", granted))
	anchor := w.Create(world.ConfigMap(namespace, "system"))
	c := &tenant{source: from, key: model.Key{Namespace: namespace, Name: "system"}, Cluster: w.Track(world.TrackedCluster(namespace, "system").With(
		"spec: {serviceAccountName: syncer, target: {namespaces: [%s]}, sync: {source: {kubeconfigSecretRef: {name: source}}, resources: [configmaps, priorityclasses]}}", namespace))}
	c.Anchor = anchor

	// Joined with dashes, these would all be the same.
	long := strings.Repeat("long.", 50)
	c.put(world.Namespace("a"))
	c.put(world.Namespace("a-b"))
	var copies []*world.Object
	for _, o := range []*world.Object{world.ConfigMap("a", "b-c"), world.ConfigMap("a-b", "c"), world.ConfigMap("a", long+"x"), world.ConfigMap("a", long+"y")} {
		made := c.copyOf(c.put(o))
		assert.Equal(t, namespace, made.GetNamespace())
		copies = append(copies, made)
	}
	c.awaitSynced("KindUnavailable", "priorityclasses.scheduling.k8s.io", "target.namespaces")
	c.source.Patch(world.Stranger, world.ConfigMap("a", "b-c"), "data: {key: new}")
	c.copyOf(c.source.Get(world.ConfigMap("a", "b-c")), has("new", "data", "key"))
	c.source.Delete(world.ConfigMap("a-b", "c"))
	w.AwaitGone(copies[1])
	c.Remove()
	w.AwaitGone(copies...)
	assert.Empty(t, w.List(world.ConfigMap(namespace, ""), v1alpha1.CopyLabel))
}

func TestACopyIsNeverAnAnchor(t *testing.T) {
	w := world.New(t)
	namespace := w.NewNamespace()
	put(t, source(t), world.Namespace(namespace))
	anchor := w.Create(world.ConfigMap(namespace, "first"))
	// Another cluster's rule takes in a copy by its name.
	w.Cluster("match: [{namespaces: [%s], names: [labelled], managers: [other]}]", namespace)
	c := newTenant(w, source(t), "naming: Same, resources: [configmaps]", fmt.Sprintf(
		"anchors: [{%s, name: first}, {%[1]s, name: second}, {%[1]s, labels: {role: anchor}}]", "apiVersion: v1, kind: ConfigMap, namespace: "+namespace))
	c.Anchor = anchor

	named := c.put(world.ConfigMap(namespace, "second"))
	labelled := c.put(world.ConfigMap(namespace, "labelled").With("metadata: {labels: {role: anchor, app: web}}"))
	c.copyOf(labelled, has(nil, "metadata", "labels", "role"), has("web", "metadata", "labels", "app"))
	c.awaitSynced("Unsafe", "ConfigMap/"+namespace+"/second", "an anchor")
	assert.Nil(t, w.Get(named))
	c.Remove()
}

func TestUnderItsOwnNameACopyStandsInForNothingOfTheHosts(t *testing.T) {
	w := world.New(t)
	namespace := w.NewNamespace()
	put(t, source(t), world.Namespace(namespace))
	w.Track(world.TrackedCluster(world.Home, world.Name()).With("spec: {anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %s, name: absent}]}", namespace)).
		AwaitPhase(model.Pending)
	w.Create(world.Claim(namespace, "hosts"))
	c := newTenant(w, source(t), "naming: Same, resources: [configmaps, persistentvolumes, persistentvolumeclaims]", "")

	anchor := c.put(world.ConfigMap(namespace, "absent"))
	c.awaitSynced("Unsafe", "would be an anchor")
	assert.Nil(t, w.Get(anchor))

	claiming := func(claim string) *world.Object {
		return c.put(volume(world.Name()).With("spec: {claimRef: {namespace: %s, name: %s}}", namespace, claim))
	}
	aimed, own := claiming("hosts"), claiming("own")
	c.copyOf(own, has("inventoryd.dev:unclaimed", "spec", "claimRef", "name"))
	c.put(world.Claim(namespace, "own"))
	c.copyOf(own, has("own", "spec", "claimRef", "name"))
	c.copyOf(aimed, has("inventoryd.dev:unclaimed", "spec", "claimRef", "name"))
}

func TestWhatADeleteOfACopyOrphansGoesToo(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "resources: [configmaps]", "")
	original := c.put(world.ConfigMap("default", world.Name()))
	parent := c.copyOf(original)
	kept, child := w.Create(world.ConfigMap(world.Home, world.Name()).OwnedBy(parent).With(world.KeepMarker)), w.Create(world.ConfigMap(world.Home, world.Name()).OwnedBy(parent))
	c.AwaitRecorded(kept, child)
	c.source.Delete(original)
	w.AwaitGone(parent, child)
	w.AssertAlive(kept)
}
