package removal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestOnlyWhatTheSystemCreatedGoes(t *testing.T) {
	c, ns := start(t, "")
	ours := c.Install(world.PriorityClass(c.Name, 1), world.RBAC("ClusterRole", "", c.Name), world.ConfigMap(ns, "a"))
	replaced, moved := c.One(world.ConfigMap(ns, "replaced")), c.One(world.ConfigMap(ns, "moved"))
	c.Delete(replaced)
	namesake := c.Create(world.ConfigMap(ns, "replaced"))
	c.Patch(world.Manager, moved, "metadata: {labels: {%s: another}}", world.Marker)
	adopted := c.Adopt(c.Create(world.ConfigMap(ns, "adopted")))
	copied := c.Create(world.ConfigMap(ns, "copied").With("%s", c.Marker()))
	givenOwner := c.Patch(world.Manager, c.Create(world.ConfigMap(ns, "given")), "%s", world.Owners(ours[2]))
	lastMoment := c.Spawn(world.ConfigMap(ns, "last"))
	c.Remove()

	c.AwaitGone(append(ours, lastMoment)...)
	c.AssertAlive(namesake, givenOwner)
	assertLeft(c, moved, model.ReasonReleased, "lost its marker")
	assertLeft(c, adopted, model.ReasonAdopted, "")
	assertLeft(c, givenOwner, model.ReasonAdopted, "")
	assertLeft(c, copied, model.ReasonUnproven, "not among the system's managers")
	assert.Equal(t, "gone", c.Row("receipt", replaced).Outcome)
	assert.Equal(t, "deleted", c.Row("receipt", lastMoment).Outcome)
}

// family is what Kubernetes' controllers make of a Deployment, a Service and a StatefulSet.
func family(c *world.Cluster, ns string) (made, derived []*world.Object, claim *world.Object) {
	set := world.Deployment(ns, "db", 1).With("kind: StatefulSet, spec: {selector: {matchLabels: {%[1]s: %[2]s}}, template: {%[3]s}, "+
		"volumeClaimTemplates: [{metadata: {name: my-data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}", world.Marker, c.Name, c.Marker())
	made = []*world.Object{
		c.Spawn(world.Deployment(ns, "web", 1)), c.Spawn(set),
		c.Spawn(world.Make("v1", "Service", ns, "web").With("spec: {selector: {app: web}, ports: [{port: 80}]}")),
	}
	for _, example := range []*world.Object{
		world.Make("apps/v1", "ReplicaSet", ns, ""), world.Make("v1", "Endpoints", ns, ""), world.Make("discovery.k8s.io/v1", "EndpointSlice", ns, ""),
	} {
		world.Until(c.T, "a "+example.GetKind(), func() bool { return len(c.List(example, "")) > 0 })
		derived = append(derived, c.List(example, "")...)
	}
	world.Until(c.T, "the pods", func() bool { return len(c.List(world.Make("v1", "Pod", ns, ""), "")) == 2 })
	return made, append(derived, c.List(world.Make("v1", "Pod", ns, ""), "")...), c.Await(world.Claim(ns, "my-data-db-0"))
}

func TestWhatControllersMakeIsDerived(t *testing.T) {
	c, ns := start(t, "")
	made, derived, claim := family(c, ns)
	awaitOrigin(c, model.Derived, append(derived, claim)...)
	unmarked := c.CreateAs(world.Manager, world.ConfigMap(ns, "child").OwnedBy(made[0]))
	awaitOrigin(c, model.Created, unmarked)
	c.Remove()

	for _, o := range append(append(made, derived...), unmarked) {
		assert.Nil(t, c.Get(o), "%s is still there at Removed", o)
	}
	assertLeft(c, claim, model.ReasonVolume, "deleteVolumes")
}

func TestOriginsAfterDowntime(t *testing.T) {
	c, ns := alone(t, "removal: {deleteVolumes: true}")
	vanished, unmarked := c.One(world.ConfigMap(ns, "vanished")), c.One(world.ConfigMap(ns, "unmarked"))
	c.Daemon.Kill()
	c.Delete(vanished)
	c.Patch(world.Stranger, unmarked, "metadata: {labels: null}")
	made, derived, claim := family(c, ns)
	adopted := c.Adopt(c.Create(world.ConfigMap(ns, "adopted")))
	copied := c.Create(world.ConfigMap(ns, "copied").With("%s", c.Marker()))
	// A restore creates the object, and then puts the old entries back.
	restored := c.Patch("restorer", c.CreateAs("restorer", world.ConfigMap(ns, "restored").With("%s", c.Marker())),
		`metadata: {managedFields: [{manager: %s, operation: Update, apiVersion: v1, time: %q, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:key": {}}, "f:metadata": {"f:labels": {"f:%s": {}}}}}]}`,
		world.Manager, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339), world.Marker)
	c.Daemon.Start()

	awaitOrigin(c, model.Created, made...)
	awaitOrigin(c, model.Derived, append(derived, claim)...)
	c.Remove()
	c.AwaitGone(append(append(made, derived...), claim)...)
	assert.Equal(t, "gone", c.Row("receipt", vanished).Outcome)
	assertLeft(c, unmarked, model.ReasonReleased, "")
	assertLeft(c, adopted, model.ReasonAdopted, "")
	assertLeft(c, copied, model.ReasonUnproven, "")
	assertLeft(c, restored, model.ReasonUnproven, "")
}

func TestChildrenOfAnAdoptedObjectStay(t *testing.T) {
	c, ns := start(t, "")
	theirs := c.Adopt(c.Create(world.Deployment(ns, "coredns", 1)))
	world.Until(t, "a pod", func() bool { return len(c.List(world.Make("v1", "Pod", ns, ""), "")) == 1 })
	pod := c.List(world.Make("v1", "Pod", ns, ""), "")[0]
	c.Remove()
	assertLeft(c, theirs, model.ReasonAdopted, "")
	assertLeft(c, pod, model.ReasonAdopted, "derived from Deployment")
}

func TestADerivedObjectThatChangesHandsIsAdopted(t *testing.T) {
	c, ns := start(t, "")
	ours, theirs := c.One(world.ConfigMap(ns, "ours")), c.Adopt(c.Create(world.ConfigMap(ns, "theirs")))
	child := c.Create(world.ConfigMap(ns, "child").OwnedBy(theirs))
	awaitOrigin(c, model.Derived, child)
	c.Patch(world.Manager, child, "%s", world.Owners(ours))
	c.Remove()
	c.AssertAlive(child)
	assertLeft(c, child, model.ReasonAdopted, "was given to")
}

func TestABareObjectIsKnownByItsNameAndPlace(t *testing.T) {
	own := world.Name()
	c, ns := start(t, "match: [{names: [%s], managers: [%s]}]", own, world.Manager)
	namespace := c.CreateAs(world.Manager, world.Namespace(own))
	ours, unknown := c.CreateAs(world.Manager, world.Make("v1", "ServiceAccount", own, own)), c.Create(world.Make("v1", "ServiceAccount", ns, own))
	c.Remove()
	c.AwaitGone(ours, namespace)
	assertLeft(c, unknown, model.ReasonUnproven, "")
}

func TestNarrowingTheRulesReleases(t *testing.T) {
	c, ns := start(t, "")
	made := c.Install(world.ConfigMap(ns, "a"), world.PriorityClass(c.Name, 1))
	c.Patch(world.Stranger, c.Tracked, "spec: {match: [{labels: {%s: %s}, managers: [%s], scope: Cluster}]}", world.Marker, c.Name, world.Manager)
	c.Remove()
	c.AwaitGone(made[1])
	assertLeft(c, made[0], model.ReasonReleased, "")
}

func TestEachWriteByTheSystemIsAnEvent(t *testing.T) {
	c, ns := start(t, "")
	o := c.One(world.ConfigMap(ns, "a"))
	for i := range 3 {
		c.Patch(world.Manager, o, "data: {key: v%d}", i)
	}
	c.Patch(world.Stranger, o, "data: {other: x}")
	c.Delete(o)
	awaitRow(c, "objects", o, func(r world.Row) bool { return r.State == "gone" })

	var types []string
	for _, e := range c.Daemon.Rows(c.Path + "/events") {
		if e.Type != string(model.EventPhaseChanged) && e.Type != string(model.EventClusterChanged) {
			types = append(types, e.Type)
		}
	}
	assert.Equal(t, []string{"Created", "Synced", "Synced", "Synced", "Deleted"}, types)
}

func TestClaimAndRelease(t *testing.T) {
	c, ns := start(t, "")
	adopted, ours := c.Adopt(c.Create(world.ConfigMap(ns, "adopted"))), c.One(world.ConfigMap(ns, "ours"))
	unmarked := c.Create(world.ConfigMap(ns, "unmarked"))
	c.AwaitRecorded(adopted)
	c.Daemon.Post(c.Path+"/objects/"+adopted.UID()+"/claim", nil)
	c.Daemon.Post(c.Path+"/objects/"+ours.UID()+"/release", nil)
	c.Daemon.Post(c.Path+"/objects", model.Ref{UID: unmarked.UID(), Kind: "ConfigMap", Namespace: ns, Name: "unmarked"})
	c.Patch(world.Manager, ours, "data: {key: again}")
	c.Remove()
	c.AwaitGone(adopted, unmarked)
	assertLeft(c, ours, model.ReasonReleased, "by ")
}

func TestAMarkerThatIsBackInTimeUndoesARelease(t *testing.T) {
	c, ns := start(t, "")
	unmarked, remarked, released := c.One(world.ConfigMap(ns, "unmarked")), c.One(world.ConfigMap(ns, "remarked")), c.One(world.ConfigMap(ns, "released"))
	c.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	for _, o := range []*world.Object{unmarked, remarked, released} {
		c.Patch(world.Stranger, o, "metadata: {labels: null}")
	}
	c.Adopt(remarked)
	c.Adopt(released)
	world.Until(t, "the release", func() bool { return c.Row("objects", unmarked).State == "released" })
	// A record call may be a repeat, so it undoes nothing.
	c.Daemon.Post(c.Path+"/objects", model.Ref{UID: unmarked.UID(), Kind: "ConfigMap", Namespace: ns, Name: "unmarked"})
	c.Remove()
	c.AwaitGone(remarked)
	assertLeft(c, unmarked, model.ReasonReleased, "")
	assertLeft(c, released, model.ReasonReleased, "by ")
}

func TestAnyNameThatTheServerAccepts(t *testing.T) {
	c, _ := start(t, "")
	var made []*world.Object
	for _, name := range []string{"a b", "a?b=c&d#e", "a:b,c=d!", "ü\u202e\x1b[2J", `"';\`, "...", "a\nb"} {
		made = append(made, c.One(world.RBAC("ClusterRole", "", c.Name+name)), c.One(world.RBAC("ClusterRoleBinding", "", c.Name+name).With("roleRef: {kind: ClusterRole, name: view}")))
	}
	bystander := c.Create(world.RBAC("ClusterRole", "", c.Name+"a"))
	c.Remove()
	c.AwaitGone(made...)
	c.AssertAlive(bystander)
}

func TestAnOwnerReferenceThatKubernetesCannotResolve(t *testing.T) {
	c, ns := start(t, "")
	owner := c.One(world.ConfigMap(ns, "owner"))
	child := c.Create(world.PriorityClass(c.Name, 1).OwnedBy(owner))
	c.Remove()
	c.AwaitGone(owner, child)
}
