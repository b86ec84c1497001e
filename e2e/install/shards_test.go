package install

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// beside returns another daemon's site in the same namespace.
func (s *site) beside(shard string) *site { return newSite(s.t, s.Kube, s.namespace, shard) }

func (s *site) lease() *world.Object {
	return s.Get(world.Make("coordination.k8s.io/v1", "Lease", s.namespace, s.name()))
}

// view returns a cluster as this site's daemon has it.
func (s *site) view(c *world.Cluster) *world.Cluster {
	seen := *c
	seen.World = s.World
	return &seen
}

// take moves a cluster to the site's shard, and waits until its daemon has written the status.
func (s *site) take(c *world.Cluster) *world.Cluster {
	s.t.Helper()
	before := c.Status().StoreID
	s.Patch(world.Stranger, c.Tracked, "metadata: {labels: {%s: %s}}", v1alpha1.ShardLabel, s.shard)
	world.Until(s.t, "the other store to serve it", func() bool { return c.Status().StoreID != before })
	return s.view(c)
}

func (s *site) deletes() (n int) {
	s.t.Helper()
	for _, cluster := range s.Daemon.Rows("/clusters") {
		for _, event := range s.Daemon.Rows("/clusters/" + cluster.Namespace + "/" + cluster.Name + "/events") {
			if event.Type == string(model.EventDeleteIntended) {
				n++
			}
		}
	}
	return n
}

func (s *site) scrape() string {
	_, text := probe(s.metrics, "/metrics")
	return text
}

func twoShards(t *testing.T) (east, west *site) {
	east = sharedSite(t).serve()
	return east, east.beside(world.Name()).serve()
}

// sharing is the spec of a cluster whose rule matches another's objects.
const sharing = "match: [{labels: {" + world.Marker + ": %s}, managers: [" + world.Manager + "]}]"

func TestTwoReleasesAreTwoShardsAndASharedObjectGoesWithTheLast(t *testing.T) {
	t.Parallel()
	east := sharedSite(t)
	west := east.beside(world.Name())
	for _, s := range []*site{east, west} {
		s.install()
		s.runPod()
		s.Await(s.claim())
	}
	assert.NotEqual(t, east.lease().Field("spec", "holderIdentity"), west.lease().Field("spec", "holderIdentity"))

	first := east.cluster("")
	last := west.cluster(sharing, first.Name)
	shared := first.One(world.ConfigMap("default", world.Name()))
	last.AwaitRecorded(shared)
	assert.Len(t, east.Daemon.Rows("/clusters"), 1)
	assert.Len(t, west.Daemon.Rows("/clusters"), 1)

	first.Remove()
	assert.Equal(t, string(model.ReasonClaimedElsewhere), first.Row("receipt", shared).Reason)
	east.AssertAlive(shared)

	// The claim stands while its own shard is gone, and the other shard works on.
	west.uninstall(west.Kubeconfig)
	doesItsJob(east.cluster(""), "default")
	east.AssertAlive(shared)

	west.install()
	west.runPod()
	last.Remove()
	west.AwaitGone(shared)
}

func TestAMovedClusterIsCollectedByItsNewShardAlone(t *testing.T) {
	t.Parallel()
	east, west := twoShards(t)
	c := east.cluster("")
	before := c.One(world.ConfigMap("default", world.Name()))
	adopted := c.Adopt(east.Create(world.ConfigMap("default", world.Name())))
	c.AwaitRecorded(adopted)

	c = west.take(c)
	c.AwaitReady()
	after := c.One(world.ConfigMap("default", world.Name()))
	world.Until(t, "the old shard's series to go", func() bool { return !strings.Contains(east.scrape(), `"`+c.Name+`"`) })
	c.Remove()
	west.AwaitGone(before, after)
	west.AssertAlive(adopted)
	assert.Zero(t, east.deletes())
}

func TestAClusterThatMovesBackCatchesUp(t *testing.T) {
	t.Parallel()
	east, west := twoShards(t)
	c := east.cluster("")
	made := c.Install(world.ConfigMap("default", world.Name()), world.ConfigMap("default", world.Name()))
	c = west.take(c)
	c.AwaitReady()
	meanwhile := c.One(world.ConfigMap("default", world.Name()))
	east.Patch(world.Stranger, made[1], "metadata: {labels: null}")

	c = east.take(c)
	c.AwaitReady()
	c.Remove()
	east.AwaitGone(made[0], meanwhile)
	east.AssertAlive(made[1])
	assert.Zero(t, west.deletes())
}

func TestAMoveNeverUndoesAnOperatorsRelease(t *testing.T) {
	t.Parallel()
	east, west := twoShards(t)
	c := east.cluster("")
	released := c.One(world.ConfigMap("default", world.Name()))
	east.Daemon.Post(c.Path+"/objects/"+released.UID()+"/release", nil)
	world.Until(t, "the status to count it", func() bool { return c.Status().Releases == 1 })

	c = west.take(c)
	c.AwaitReady()
	west.Delete(c.Anchor)
	c.AwaitPhase(model.Blocked)
	west.AssertAlive(released)
}

func TestAClusterMovedInItsGracePeriodWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	east, west := twoShards(t)
	c := east.cluster("removal: {gracePeriod: 10h}")
	made := c.One(world.ConfigMap("default", world.Name()))
	east.Delete(c.Anchor)
	c.AwaitPhase(model.Scheduled)

	c = west.take(c)
	west.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 0s}}")
	c.AwaitRecorded(made)
	world.Holds(t, "it stays Pending", time.Second, func() bool { return c.Phase() == model.Pending && west.Alive(made) })
	status, _ := east.Daemon.Call(http.MethodPost, c.Path+"/remove", nil, nil)
	assert.Equal(t, http.StatusConflict, status, "the old shard takes no orders for it")
	west.Daemon.Post(c.Path+"/remove", nil)
	west.AwaitGone(made)
	assert.Zero(t, east.deletes())
}

func TestWhatAMovedClusterLeftInItsOldStoreClaimsAndLeaksNothing(t *testing.T) {
	t.Parallel()
	east, west := twoShards(t)
	member := world.Shared(t, "member")
	secret := east.KubeconfigSecret(world.Name(), member.Config)
	secret.SetNamespace(east.namespace)
	east.Create(secret)
	const remote = "target: {kubeconfigSecretRef: {name: %s, key: value}}"
	mover := east.cluster(remote, secret.GetName())
	mover.Target = member
	stayer := east.cluster(remote+", "+sharing, secret.GetName(), mover.Name)
	shared := mover.One(world.ConfigMap("default", world.Name()))
	stayer.AwaitRecorded(shared)

	mover = west.take(mover)
	mover.AwaitReady()
	mover.Remove()
	member.AssertAlive(shared)
	west.Delete(mover.Tracked)
	stayer.Remove()
	member.AwaitGone(shared)
	world.Holds(t, "the old shard reports no leak", time.Second, func() bool { return !strings.Contains(east.scrape(), "inventoryd_leaked_objects{") })
}
