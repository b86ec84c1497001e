package removal

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestAStuckFinalizerBlocksWhileItsOperatorStays(t *testing.T) {
	c, ns := start(t, "removal: {stuckAfter: 1s}")
	_, widget := widgets(c, ns)
	operator, held := c.One(world.Deployment(ns, "operator", 0)), c.One(widget("held").With(finalizer))
	c.Delete(c.Anchor)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Stuck").Message, "example.com/cleanup")
	assertLeft(c, held, model.ReasonStuck, "example.com/cleanup")
	assert.True(t, c.Alive(operator))

	meanwhile := c.Spawn(world.ConfigMap(ns, "meanwhile"))
	letGo(c, held)
	c.AwaitPhase(model.Removed)
	c.AwaitGone(operator, held, meanwhile)
	assert.Equal(t, "deleted", c.Row("receipt", held).Outcome)
}

func TestFinalizersAreStrippedOnlyWhenAsked(t *testing.T) {
	c, ns := start(t, "removal: {stuckAfter: 1s}")
	held := c.One(world.ConfigMap(ns, "held").With(finalizer))
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	c.Daemon.Post(c.Path+"/remove", map[string]bool{"stripFinalizers": true})
	c.AwaitPhase(model.Removed)
	c.AwaitGone(held)
}

func TestAbandonKeepsTheListOfWhatWasLeft(t *testing.T) {
	c, ns := start(t, "removal: {stuckAfter: 1s}")
	held, waiting := c.One(world.ConfigMap(ns, "held").With(finalizer)), c.One(world.ConfigMap(ns, "waiting"))
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	c.Daemon.Post(c.Path+"/abandon", nil)
	c.AwaitPhase(model.Abandoned)

	letGo(c, held)
	awaitRow(c, "receipt", held, func(r world.Row) bool { return r.Outcome == "deleted" })
	world.Holds(t, "an abandoned removal deletes nothing", time.Second, func() bool { return c.Alive(waiting) })
	assertLeft(c, waiting, model.ReasonStuck, "")
}

func awaitRefusing(c *world.Cluster, o *world.Object) {
	world.Until(c.T, "the webhook to be called", func() bool {
		return c.Resource(o).Delete(context.Background(), o.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})
}

func TestSomeoneElsesWebhookStopsOnlyWhatItRefuses(t *testing.T) {
	c, _ := start(t, "")
	namespace := c.One(world.Namespace(world.Name()))
	ns := namespace.GetName()
	refused, others := c.One(world.Deployment(ns, "refused", 0).With(refuse)), c.Install(world.ConfigMap(ns, "a"), world.PriorityClass(c.Name, 1))
	webhook := c.Create(deadWebhook(ns))
	awaitRefusing(c, refused)
	c.Delete(c.Anchor)

	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Denied").Message, "dead.example.com")
	c.AwaitGone(others...)
	assertLeft(c, refused, model.ReasonDenied, "dead.example.com")
	assert.True(t, c.Alive(namespace))
	events := len(c.Daemon.Rows(c.Path + "/events"))
	world.Holds(t, "retries write no events", 3*time.Second, func() bool { return len(c.Daemon.Rows(c.Path+"/events")) == events })

	c.Delete(webhook)
	c.AwaitPhase(model.Removed)
	c.AwaitGone(refused, namespace)
	assert.Equal(t, "deleted", c.Row("receipt", refused).Outcome)
}

func TestItsOwnDeadWebhookGoesFirst(t *testing.T) {
	c, ns := start(t, "")
	made := c.Install(world.ConfigMap(ns, "a").With(refuse), deadWebhook(ns))
	awaitRefusing(c, made[0])
	c.Remove()
	c.AwaitGone(made...)
}

// keepDoing repeats an act of the system until the returned function is called.
func keepDoing(t *testing.T, act func(context.Context, int)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			act(ctx, i)
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(wg.Wait)
	return func() { cancel(); wg.Wait() }
}

func TestAnObjectThatKeepsComingBackBlocks(t *testing.T) {
	c, ns := start(t, "")
	stubborn := world.ConfigMap(ns, "stubborn").With("%s", c.Marker())
	client, other := c.Resource(stubborn), c.One(world.Namespace(world.Name()))
	c.One(stubborn)
	stop := keepDoing(t, func(ctx context.Context, _ int) {
		_, _ = client.Create(ctx, stubborn.Unstructured, metav1.CreateOptions{FieldManager: world.Manager})
	})
	c.Delete(c.Anchor)
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "StillInUse").Message, "stubborn")
	stop()
	c.AwaitPhase(model.Removed)
	assert.Nil(t, c.Get(stubborn))
	c.AwaitGone(other)
}

func TestAnObjectThatKeepsChangingStillGoes(t *testing.T) {
	c, ns := start(t, "")
	busy := c.One(world.ConfigMap(ns, "busy"))
	client := c.Resource(busy)
	stop := keepDoing(t, func(ctx context.Context, i int) {
		_, _ = client.Patch(ctx, "busy", "application/merge-patch+json", fmt.Appendf(nil, `{"data":{"n":"%d"}}`, i), metav1.PatchOptions{})
	})
	defer stop()
	c.Remove()
	c.AwaitGone(busy)
}

func TestChangesDuringTheTeardownAreHeeded(t *testing.T) {
	c, _ := start(t, "")
	namespace := c.One(world.Namespace(world.Name()))
	ns := namespace.GetName()
	made := c.Install(world.ConfigMap(ns, "held").With(finalizer), world.ConfigMap(ns, "marked"), world.ConfigMap(ns, "released"), world.ConfigMap(ns, "owner"))
	c.Delete(c.Anchor)
	awaitTerminating(c, made[0])

	c.Patch(world.Stranger, made[1], world.KeepMarker)
	c.Daemon.Post(c.Path+"/objects/"+made[2].UID()+"/release", nil)
	foreign := c.Patch(world.Stranger, c.Create(world.ConfigMap(ns, "foreign")), "%s", world.Owners(made[3]))
	letGo(c, made[0])
	c.AwaitPhase(model.Removed)
	c.AwaitGone(made[0], made[3])
	c.AssertAlive(made[1], made[2], foreign, namespace)
}

func TestABrokenAPIServiceBlocksOnlyNamespaces(t *testing.T) {
	c, ns := alone(t, "")
	plain := c.Cluster("")
	namespace, made := c.One(world.Namespace(world.Name())), c.Install(world.ConfigMap(ns, "a"))
	made = append(made, plain.One(world.ConfigMap(ns, "b")))
	broken := c.Create(world.Make("apiregistration.k8s.io/v1", "APIService", "", "v1.broken.example.com").With(
		"spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: %s, name: missing}}", ns))
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionKindsUnreadable, true, "").Message, "broken.example.com")
	c.AwaitReady()

	plain.Remove()
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	c.AwaitGone(made...)
	assertLeft(c, namespace, model.ReasonUnreachable, "broken.example.com")

	c.Delete(broken)
	c.AwaitPhase(model.Removed)
	c.AwaitGone(namespace)
}

const version = `{name: %s, served: %t, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

func TestAKindThatIsNotServedIsNotGone(t *testing.T) {
	c, ns := start(t, "")
	crd, widget := widgets(c, ns)
	ours, other := c.One(widget("ours")), c.One(world.ConfigMap(ns, "a"))
	c.Patch(world.Stranger, crd, "spec: {versions: ["+version+"]}", "v1", false, true)
	awaitRow(c, "plan", ours, func(r world.Row) bool { return r.Reason == "unreachable" })
	c.Delete(c.Anchor)
	c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unreachable")
	c.AwaitGone(other)
	require.Equal(t, "leaked", c.Row("receipt", ours).Outcome)

	c.Patch(world.Stranger, crd, "spec: {versions: ["+version+", "+version+"]}", "v1", false, true, "v2", true, false)
	c.AwaitPhase(model.Removed)
	assert.Equal(t, "deleted", c.Row("receipt", ours).Outcome)
	assert.Empty(t, c.List(ours.With("apiVersion: %s/v2", ours.GroupVersionKind().Group), ""))
}

func TestInstancesWentWithTheirCRD(t *testing.T) {
	c, ns := alone(t, "")
	crd, widget := widgets(c, ns)
	ours := c.One(widget("ours"))
	c.Daemon.Kill()
	c.Delete(crd)
	c.AwaitGone(crd)
	c.Daemon.Start()
	c.Remove()
	assert.Equal(t, "gone", c.Row("receipt", ours).Outcome)
}

func TestAKillDuringCollectionLeavesNoHoleInTheReceipt(t *testing.T) {
	c, ns := alone(t, "")
	var made []*world.Object
	for i := range 300 {
		made = append(made, c.Spawn(world.ConfigMap(ns, fmt.Sprintf("a%03d", i))))
	}
	c.Delete(c.Anchor)
	c.AwaitGone(made[0])
	c.Daemon.Restart()
	c.AwaitPhase(model.Removed)

	assert.Empty(t, c.List(made[0], world.Marker))
	receipt := c.ByUID("receipt")
	for _, o := range made {
		require.Equal(t, "deleted", receipt[o.UID()].Outcome, o.String())
	}
}
