package sync

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

var dryRun = []string{metav1.DryRunAll}

func TestEditsAreRepaired(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "resources: [priorityclasses, configmaps, deployments.apps]", "")
	class := c.put(world.PriorityClass("edited", 1).With("description: right"))
	settings, app := c.put(world.ConfigMap("default", "settings")), c.put(world.Deployment("default", "app", 0))
	classCopy, settingsCopy, appCopy := c.copyOf(class), c.copyOf(settings), c.copyOf(app)

	w.Patch(world.Stranger, classCopy, "description: wrong, globalDefault: true, metadata: {labels: null}")
	assert.Equal(t, classCopy.UID(), c.copyOf(class, has("right", "description"), has(nil, "globalDefault")).UID())
	c.awaitEvent(model.EventSynced, classCopy, class)

	w.Patch(world.Stranger, settingsCopy, "data: {key: null, added: x}, binaryData: {more: eA==}, metadata: {annotations: {example.com/note: mine}}")
	repaired := c.copyOf(settings, has(settings.Field("data"), "data"), has(nil, "binaryData"))
	assert.Equal(t, settingsCopy.UID(), repaired.UID())
	assert.Equal(t, "mine", repaired.GetAnnotations()["example.com/note"])
	w.Patch(world.Stranger, settingsCopy, "data: {key: frozen}, immutable: true")
	c.awaitSynced("Conflict", "ConfigMap/default/settings", "delete the copy")
	w.Delete(settingsCopy)
	c.copyOf(settings, has("value", "data", "key"), has(nil, "immutable"))

	w.Patch(world.Stranger, appCopy, "spec: {template: {spec: {hostNetwork: true, containers: [{name: extra, image: none}, {name: c, image: other, args: [x]}]}}}")
	assert.Equal(t, appCopy.UID(), c.copyOf(app, has(app.Field("spec"), "spec")).UID())

	w.Delete(classCopy)
	c.awaitEvent(model.EventCreated, c.copyOf(class, isNot(classCopy)), class)
	c.Remove()
	assert.Empty(t, slices.Concat(c.copies(class), c.copies(settings), c.copies(app)))
}

func TestARestartWithNothingChangedWritesNothing(t *testing.T) {
	w := world.New(t)
	// The target defaults a field that the source does not know.
	put(t, source(t), world.CRD("defaults.example.com", "v1", "Gadget", "Namespaced"))
	put(t, w.Kube, world.CRD("defaults.example.com", "v1", "Gadget", "Namespaced").With(
		"spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}, colour: {type: string, default: red}}}}}]}"))
	resources := []string{"priorityclasses", "deployments", "services", "jobs", "persistentvolumeclaims", "gadgets"}
	c := newTenant(w, source(t), "resources: [priorityclasses, deployments, services, jobs, persistentvolumeclaims, gadgets]", "")
	app := c.put(world.Deployment("default", "app", 0))
	c.copyOf(app, has(1, "metadata", "annotations", "deployment.kubernetes.io/revision"))
	c.copyOf(c.put(service("web", "type: NodePort")))
	c.copyOf(c.put(batchJob("once")))
	c.copyOf(c.put(world.Claim("default", "data")))
	c.copyOf(c.put(world.Make("defaults.example.com/v1", "Gadget", "default", "g").With("size: 1")), has("red", "colour"))
	c.awaitSynced("Synced")

	w.Daemon.Stop()
	before, status := writes(t, w.Kube, resources...), w.Get(c.Tracked).GetResourceVersion()
	await := withMetrics(w)
	for kind, copies := range map[string]int{"PriorityClass": 2, "Deployment": 1, "Service": 2, "Job": 1, "PersistentVolumeClaim": 1, "Gadget": 1} {
		await(c, "copies", fmt.Sprintf(",kind=%q", kind), copies)
	}
	world.Holds(t, "nothing is written", time.Second, func() bool { return writes(t, w.Kube, resources...) == before })
	assert.Equal(t, status, w.Get(c.Tracked).GetResourceVersion(), "the status was written")
}

func TestADeletedSourceGoesThroughThePlan(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	marked, used := c.put(world.PriorityClass("marked", 1).With("description: right")), c.put(world.PriorityClass("used", 2))
	pinned := c.put(world.PriorityClass("pinned", 3).With(`metadata: {annotations: {inventoryd.dev/keep: "true", helm.sh/resource-policy: keep}}`))
	markedCopy, usedCopy, pinnedCopy := c.copyOf(marked), c.copyOf(used), c.copyOf(pinned)
	user := w.Create(pod(w.NewNamespace(), "user").With("spec: {priorityClassName: %s}", usedCopy.GetName()))
	w.Patch(world.Stranger, markedCopy, "description: wrong, %s", world.KeepMarker)
	c.copyOf(marked, has("right", "description"), has("true", "metadata", "annotations", model.KeepKey))

	c.source.Delete(marked)
	marked = c.put(world.PriorityClass("marked", 10))
	c.awaitSynced("Immutable", "PriorityClass/marked", "keep-marker")
	c.source.Delete(marked, used, pinned)
	w.AwaitGone(pinnedCopy)
	c.awaitSynced("Synced", "2 kept without a source", "keep-marker", "in-use")
	w.AssertAlive(markedCopy, usedCopy)

	w.Delete(user)
	w.Patch(world.Stranger, markedCopy, "metadata: {annotations: {inventoryd.dev/keep: null}}")
	w.AwaitGone(markedCopy, usedCopy)
}

func TestAReleasedCopyIsLeftAlone(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "adopt: true", "")
	original := c.put(world.PriorityClass("released", 1))
	released := c.copyOf(original)
	c.AwaitRecorded(released)
	w.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	c.source.Patch(world.Stranger, original, "description: new")
	c.awaitSynced("Released", released.GetName())
	c.source.Delete(original)
	c.awaitSynced("Synced")
	c.Remove()
	assert.Equal(t, released.GetResourceVersion(), w.Get(released).GetResourceVersion())
}

func TestOneRefusedObjectStopsNoOtherAndCostsNoGoodCopy(t *testing.T) {
	w := world.New(t)
	await := withMetrics(w)
	c := newTenant(w, source(t), "", "")
	grown := c.put(world.PriorityClass("grown", 1))
	good := c.copyOf(grown)
	binding := refuse(w, "CREATE", "object.value == 13", func() error {
		_, err := w.Resource(grown).Create(t.Context(), world.PriorityClass("probe", 13).Unstructured, metav1.CreateOptions{DryRun: dryRun})
		return err
	})
	c.source.Delete(grown)
	grown, refused := c.put(world.PriorityClass("grown", 13)), c.put(world.PriorityClass("refused", 13))
	c.copyOf(c.put(world.PriorityClass("fine", 2)))
	c.awaitSynced("Invalid", "2 not synced", "PriorityClass/grown", "PriorityClass/refused", "the host says no")
	await(c, "failed_objects", `,kind="PriorityClass",reason="invalid"`, 2)
	events := len(c.events(nil))
	world.Holds(t, "retries record nothing, and the old copy stays", 2*time.Second, func() bool { return len(c.events(nil)) <= events+1 && w.Alive(good) })

	w.Delete(binding)
	c.copyOf(grown, has(13, "value"))
	intents := slices.DeleteFunc(c.events(c.copyOf(refused)), func(e event) bool { return e.Type != model.EventCreateIntended })
	assert.Len(t, intents, 1)
	c.awaitSynced("Synced")
}

func TestAPolicyAgainstUpdatesIsNotGotAroundByReplacing(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	original := c.put(world.PriorityClass("frozen", 14))
	frozen := c.copyOf(original)
	refuse(w, "UPDATE", "object.value == 14", func() error {
		_, err := w.Resource(frozen).Patch(t.Context(), frozen.GetName(), types.MergePatchType, []byte(`{"description":"x"}`), metav1.PatchOptions{DryRun: dryRun})
		return err
	})
	c.source.Patch(world.Stranger, original, "description: new")
	c.awaitSynced("Invalid", "the host says no")
	w.AssertAlive(frozen)
}

func TestAFightOverACopyIsSlowedAndReported(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	original := c.put(world.PriorityClass("contested", 1))
	contested := c.copyOf(original)
	world.Until(t, "the fight to be reported", func() bool {
		w.Patch("rival", contested, "description: mine")
		return slices.ContainsFunc(c.Status().Conditions, func(c metav1.Condition) bool { return c.Reason == "Contested" })
	})
	require.Equal(t, contested.UID(), c.copyOf(original, has(nil, "description")).UID())
	c.awaitSynced("Synced")
}
