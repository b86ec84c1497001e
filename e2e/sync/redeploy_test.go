package sync

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// vcluster's PriorityClasses outlived their cluster, and after a redeploy its
// syncer deleted them for having another UID and never made them again.
func TestPriorityClassesSurviveARedeployAndGoWithTheirCluster(t *testing.T) {
	w := world.New(t)
	hosts := put(t, w.Kube, world.PriorityClass("gold", 7))
	c := newTenant(w, source(t), "", "removal: {gracePeriod: 1h}")
	gold, silver := c.put(world.PriorityClass("gold", 100).With("globalDefault: true")), c.put(world.PriorityClass("silver", 50))
	oldGold, oldSilver := c.copyOf(gold, has(100, "value"), has(nil, "globalDefault")), c.copyOf(silver)
	c.copyOf(c.source.Get(world.PriorityClass("system-node-critical", 0)), has(1_000_000_000, "value"))
	c.awaitSynced("Synced")
	c.awaitEvent(model.EventCreated, oldGold, gold)
	assert.Equal(t, event{Type: model.EventCreateIntended, Kind: "PriorityClass", Name: oldGold.GetName(), SourceUID: gold.UID()}, c.events(oldGold)[0])
	user := w.Create(pod(w.NewNamespace(), "user").With("spec: {priorityClassName: %s}", oldGold.GetName()))

	c.Delete(c.Anchor)
	c.AwaitPhase(model.Scheduled)
	next := redeployed(t)
	newGold, newSilver := put(t, next, world.PriorityClass("gold", 200)), put(t, next, world.PriorityClass("silver", 50))
	c.moveTo(next)
	w.Daemon.Restart()
	c.Anchor = w.Create(world.ConfigMap(world.Home, c.Name))

	replaced := c.copyOf(newGold, has(200, "value"))
	assert.Equal(t, oldGold.GetName(), replaced.GetName(), "the pod's class has to keep its name")
	assert.Equal(t, oldSilver.UID(), c.copyOf(newSilver).UID(), "nothing immutable differs")
	c.awaitEvent(model.EventCreated, replaced, newGold)
	c.awaitEvent(model.EventSynced, oldSilver, newSilver)
	assert.Contains(t, c.events(oldGold), event{Type: model.EventDeleteIntended, UID: oldGold.UID(), Kind: "PriorityClass", Name: oldGold.GetName()})
	c.awaitSynced("Synced")
	copies := c.copies(gold)
	assert.Len(t, copies, 4)
	assert.Equal(t, 2, c.Status().Incarnation)

	w.Delete(user)
	w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}")
	c.Remove()
	w.AwaitGone(copies...)
	assert.Empty(t, c.copies(gold))
	assert.Equal(t, hosts.GetResourceVersion(), w.Get(hosts).GetResourceVersion())
}

// frontDoor is one address and one credential, behind which the cluster can be changed.
func frontDoor(t *testing.T, first *world.Kube) (config *rest.Config, swap func(*world.Kube)) {
	var current atomic.Pointer[httputil.ReverseProxy]
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization")
		current.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Listener.Close()
		server.CloseClientConnections()
	})
	route := func(k *world.Kube) {
		address, err := url.Parse(k.Config.Host)
		require.NoError(t, err)
		proxy := httputil.NewSingleHostReverseProxy(address)
		proxy.Transport, proxy.FlushInterval = k.Conn.HTTP.Transport, -1
		current.Store(proxy)
	}
	route(first)
	return &rest.Config{Host: server.URL, BearerToken: "unused", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, func(k *world.Kube) {
		route(k)
		server.CloseClientConnections()
	}
}

func missingSince(o *world.Object) string { return o.GetAnnotations()["inventoryd.dev/source-missing"] }

func TestCopiesWaitOutTheGracePeriodWhenAnotherClusterTakesTheSourcesAddress(t *testing.T) {
	w := world.New(t)
	config, swap := frontDoor(t, source(t))
	c := tenantVia(w, source(t), config, "", "removal: {gracePeriod: 1h}")
	late, dropped, deleted := c.put(world.PriorityClass("late", 1)), c.put(world.PriorityClass("dropped", 2)), c.put(world.PriorityClass("deleted", 3))
	lateCopy, droppedCopy, deletedCopy := c.copyOf(late), c.copyOf(dropped), c.copyOf(deleted)
	c.source.Delete(deleted)
	w.AwaitGone(deletedCopy)

	c.source = redeployed(t)
	swap(c.source)
	c.awaitSynced("Synced", "2 kept without a source")
	since := missingSince(w.Get(droppedCopy))
	require.NotEmpty(t, since)
	back := c.copyOf(c.put(world.PriorityClass("late", 1)))
	assert.Equal(t, lateCopy.UID(), back.UID())
	assert.Empty(t, missingSince(back))

	c.loseStore(func() {})
	c.copyOf(c.put(world.PriorityClass("sentinel", 4)))
	c.awaitSynced("Synced", "1 kept without a source")
	require.True(t, w.Alive(droppedCopy))
	assert.Equal(t, since, missingSince(w.Get(droppedCopy)), "the grace period began again")

	w.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 3s}}")
	w.AwaitGone(droppedCopy)
	w.AssertAlive(lateCopy)
}

func TestWhatHappenedToTheSourceDuringDowntimeIsToldApart(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "removal: {gracePeriod: 1h}")
	deleted, edited := c.put(world.PriorityClass("deleted", 1)), c.put(world.PriorityClass("edited", 2).With("description: old, metadata: {labels: {tier: old}}"))
	deletedCopy, editedCopy := c.copyOf(deleted), c.copyOf(edited)

	w.Daemon.Kill()
	c.source.Delete(deleted)
	c.source.Patch(world.Stranger, edited, "description: null, metadata: {labels: null}")
	w.Daemon.Start()
	w.AwaitGone(deletedCopy)
	c.copyOf(edited, has(nil, "description"), has(nil, "metadata", "labels", "tier"))

	w.Daemon.Kill()
	c.moveTo(redeployed(t))
	w.Daemon.Start()
	c.awaitSynced("Synced", "1 kept without a source", editedCopy.GetName())
	w.AssertAlive(editedCopy)
}

func TestKillsLeaveNoTwinAndNoUnrecordedCopy(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	example := world.PriorityClass("", 0)
	const rounds, each = 3, 40
	for round := range rounds {
		w.Daemon.Kill()
		for i := range each {
			c.put(world.PriorityClass(fmt.Sprintf("kill-%d-%d", round, i), i))
		}
		before := len(c.copies(example))
		w.Daemon.Start()
		for deadline := time.Now().Add(world.Patience); len(c.copies(example)) == before; {
			require.True(t, time.Now().Before(deadline), "nothing was copied")
		}
	}
	w.Daemon.Restart()
	world.Until(t, "every copy", func() bool { return len(c.copies(example)) >= rounds*each+2 })
	copies := c.copies(example)
	assert.Len(t, copies, rounds*each+2)
	c.AwaitRecorded(copies...)
	rows, events := c.ByUID("objects"), c.events(nil)
	for _, o := range copies {
		assert.Equal(t, "created", rows[o.UID()].Origin)
		first := slices.IndexFunc(events, func(e event) bool { return e.Name == o.GetName() })
		assert.Equal(t, model.EventCreateIntended, events[first].Type)
	}
	c.Remove()
	assert.Empty(t, c.copies(example))
}

func TestCopiesAreStillTheSyncersAfterALostStore(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "")
	kept, deleted := c.put(world.PriorityClass("kept", 1)), c.put(world.PriorityClass("deleted", 2))
	keptCopy, deletedCopy := c.copyOf(kept), c.copyOf(deleted)
	c.loseStore(func() { c.source.Delete(deleted) })

	w.AwaitGone(deletedCopy)
	assert.Equal(t, keptCopy.GetResourceVersion(), w.Get(keptCopy).GetResourceVersion())
	w.Patch(world.Stranger, keptCopy, "metadata: {labels: null, annotations: null}")
	assert.Equal(t, keptCopy.UID(), c.copyOf(kept).UID())
	c.Remove()
	w.AwaitGone(keptCopy)
}

func TestAnUnreachableSourceDeletesNothing(t *testing.T) {
	w := world.New(t)
	link, err := controlplane.Delay(source(t).Config, 0)
	require.NoError(t, err)
	defer link.Close()
	c := tenantVia(w, source(t), link.Config, "", "")
	stays, goes := c.put(world.PriorityClass("stays", 1)), c.put(world.PriorityClass("goes", 2))
	staysCopy, goesCopy := c.copyOf(stays), c.copyOf(goes)

	link.Cut()
	c.awaitSynced("SourceUnreachable")
	c.source.Delete(goes)
	w.Daemon.Restart()
	world.Holds(t, "the copies stay", 3*time.Second, func() bool { return w.Alive(staysCopy) && w.Alive(goesCopy) })

	link.Mend()
	w.AwaitGone(goesCopy)
	c.awaitSynced("Synced")
	w.AssertAlive(staysCopy)
}

func TestItPausesWhileARemovalIsScheduledAndCatchesUp(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "", "removal: {gracePeriod: 1h}")
	goes, broken := c.put(world.PriorityClass("goes", 1)), c.put(world.PriorityClass("broken", 2))
	goesCopy, brokenCopy := c.copyOf(goes), c.copyOf(broken)
	c.Delete(c.Anchor)
	c.awaitSynced("Paused", "Scheduled")

	fresh := c.put(world.PriorityClass("fresh", 3))
	c.source.Delete(goes)
	w.Delete(brokenCopy)
	world.Holds(t, "nothing is written", 2*time.Second, func() bool {
		return w.Alive(goesCopy) && len(c.namesakes(fresh))+len(c.namesakes(broken)) == 0
	})

	w.Create(world.ConfigMap(world.Home, c.Name))
	c.copyOf(fresh)
	c.copyOf(broken)
	w.AwaitGone(goesCopy)
}
