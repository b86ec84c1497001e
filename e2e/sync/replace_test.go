package sync

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func volume(name string) *world.Object {
	return world.Make("v1", "PersistentVolume", "", name).With("spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: none.example.com, volumeHandle: %s}}", name)
}

var bound = has("Bound", "status", "phase")

func TestAClaimThatWasGrownOnTheTargetIsNeverReplaced(t *testing.T) {
	w := world.New(t)
	put(t, w.Kube, world.Make("storage.k8s.io/v1", "StorageClass", "", "growing").With("provisioner: none.example.com, allowVolumeExpansion: true"))
	put(t, w.Kube, volume("growing").With("spec: {storageClassName: growing}"))
	c := newTenant(w, source(t), "resources: [persistentvolumeclaims]", "removal: {deleteVolumes: true}")
	original := c.put(world.Claim("default", "grown").With("spec: {storageClassName: growing}"))
	grown := c.copyOf(original, bound)

	w.Patch(world.Stranger, grown, "spec: {resources: {requests: {storage: 2Gi}}}")
	c.awaitSynced("Conflict", "PersistentVolumeClaim/default/grown", "changed on the target")
	c.source.Patch(world.Stranger, original, "metadata: {labels: {round: two}}")
	c.awaitSynced("Immutable", "PersistentVolumeClaim/default/grown", "holds data")
	w.AssertAlive(grown)
	c.Remove()
}

func TestAFieldThatTheTargetSetsOnceCostsNoCopy(t *testing.T) {
	w := world.New(t)
	definition := world.CRD("once.example.com", "v1", "Database", "Cluster").With(
		`spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, ` +
			`properties: {size: {type: integer}, id: {type: string}}, x-kubernetes-validations: [{rule: "!has(oldSelf.id) || has(self.id)"}]}}}}}]}`)
	put(t, source(t), definition)
	put(t, w.Kube, definition)
	c := newTenant(w, source(t), "resources: [databases]", "")
	original := c.put(world.Make("once.example.com/v1", "Database", "", "db").With("spec: {size: 1}"))
	first := c.copyOf(original)

	w.Patch("provisioner", first, "spec: {id: assigned}")
	c.awaitSynced("Conflict", "Database/db", "changed on the target")
	c.source.Patch(world.Stranger, original, "spec: {size: 2}")
	assert.Equal(t, first.UID(), c.copyOf(original, has(2, "spec", "size"), has("assigned", "spec", "id")).UID())
	c.source.Patch(world.Stranger, original, "spec: {id: assigned}")
	c.awaitSynced("Synced")
	w.AssertAlive(first)
}

func TestACopyThatWasRemadeWithAnotherValueEndsRight(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	original := c.put(world.PriorityClass("remade", 1))
	first := c.copyOf(original)
	c.AwaitRecorded(first)

	w.Daemon.Stop()
	w.Delete(first)
	remade := world.PriorityClass(first.GetName(), 2)
	remade.SetLabels(first.GetLabels())
	remade.SetAnnotations(first.GetAnnotations())
	remade = w.Create(remade)
	w.Daemon.Start()
	c.awaitSynced("Conflict", "PriorityClass/remade", "claim it")
	w.Daemon.Post(c.Path+"/objects/"+remade.UID()+"/claim", nil)
	c.copyOf(original, has(1, "value"))
}

func TestOnlyItsClaimsCopyBindsAVolumeAndThenKeepsIt(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "resources: [persistentvolumes, persistentvolumeclaims]", "removal: {deleteVolumes: true}")
	original := c.put(volume("reserved"))
	reserved := c.copyOf(original, has("Available", "status", "phase"))
	hosts := put(t, w.Kube, world.Claim(w.NewNamespace(), "hosts"))
	world.Holds(t, "the host's claim is not bound", time.Second, func() bool { return !bound(w.Get(hosts)) })

	claim := c.put(world.Claim("default", "reserved"))
	c.copyOf(original, has(c.copyOf(claim).GetName(), "spec", "claimRef", "name"))
	// A change has the target look at a pending claim again at once.
	w.Patch(world.Stranger, c.copyOf(claim), "metadata: {labels: {round: two}}")
	claimCopy := c.copyOf(claim, bound, has(reserved.GetName(), "spec", "volumeName"))
	c.awaitSynced("Synced")

	c.source.Patch(world.Stranger, original, "metadata: {labels: {round: two}}, spec: {claimRef: {name: other, uid: null}}")
	c.copyOf(original, has("two", "metadata", "labels", "round"), bound, has(claimCopy.GetName(), "spec", "claimRef", "name"))
	c.Remove()
}
