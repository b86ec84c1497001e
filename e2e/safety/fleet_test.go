package safety

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func (s *site) policy(name, spec string, args ...any) *world.Object {
	return s.Create(world.Make(v1alpha1.GroupVersion.String(), v1alpha1.PolicyKind, s.namespace, name).With("spec: {"+spec+"}", args...))
}

// anchoredIn makes a cluster with no removal settings of its own.
func (s *site) anchoredIn(namespace string) *world.Cluster {
	anchor := s.Create(world.ConfigMap(namespace, "anchor"))
	c := s.cluster("removal: null, anchors: [{apiVersion: v1, kind: ConfigMap, name: anchor, namespace: " + namespace + "}]")
	c.Anchor = anchor
	return c
}

func awaitPolicy(c *world.Cluster, name string) {
	c.T.Helper()
	world.Until(c.T, "the policy "+name, func() bool { return c.Status().Policy == name })
}

func TestAPolicyGovernsItsClustersEvenAfterTheirNamespaceHasGone(t *testing.T) {
	s := newSite(t)
	preview, production, objects := s.NewNamespace(), s.NewNamespace(), s.NewNamespace()
	a, b := s.anchoredIn(preview), s.anchoredIn(production)
	claims := []*world.Object{a.One(world.Claim(objects, "a")), b.One(world.Claim(objects, "b"))}
	left := a.One(world.Make("v1", "Secret", objects, "left"))
	spared := b.One(world.Make("v1", "Secret", objects, "spared"))
	all := s.policy("all", "removal: {gracePeriod: 2d, leave: [secrets]}")
	previews := s.policy("previews", "priority: 1, clusters: {namespaceSelector: {matchLabels: {tier: preview}}}, removal: {gracePeriod: 1h, deleteVolumes: true}")
	awaitPolicy(a, "all")
	s.Patch(world.Stranger, world.Namespace(preview), "metadata: {labels: {tier: preview}}")
	awaitPolicy(a, "previews")
	assert.Contains(t, exits(t, 0, s.Daemon.Run("plan", nameOf(a))), "The RemovalPolicy previews applies.")
	assert.Regexp(t, b.Name+" .* all\n", exits(t, 0, s.Daemon.Run("clusters", "-n", s.namespace)))

	s.Daemon.Stop()
	s.Delete(a.Anchor, b.Anchor)
	s.Delete(s.Get(world.Namespace(preview)))
	world.Until(t, "the namespace to go", func() bool { return s.Get(world.Namespace(preview)) == nil })
	s.restart()
	a.AwaitPhase(model.Scheduled)
	b.AwaitPhase(model.Scheduled)
	s.policy("latecomer", "priority: 9, removal: {gracePeriod: 0s}")
	s.Patch(world.Stranger, a.Tracked, "spec: {removal: {leave: [pods]}}")
	s.Patch(world.Stranger, previews, "spec: {removal: {gracePeriod: 0s, leave: [secrets]}}")
	a.AwaitPhase(model.Removed)
	s.AwaitGone(claims[0])
	s.AssertAlive(left)
	assert.Equal(t, [2]string{"Scheduled", "all"}, [2]string{b.Status().Phase, b.Status().Policy})

	s.Delete(all)
	b.AwaitCondition(v1alpha1.ConditionPolicyUnresolved, true, "")
	s.Patch(world.Stranger, b.Tracked, "spec: {removal: {gracePeriod: 0s}}")
	b.AwaitCondition(v1alpha1.ConditionBlocked, true, "PolicyUnresolved")
	exits(t, 0, s.Daemon.Run("remove", nameOf(b), "--yes", "--wait"))
	s.AssertAlive(claims[1], spared)
}

func TestAPolicyThatCannotBeResolvedHoldsWhatItMightGovern(t *testing.T) {
	s := newSite(t)
	held, free := s.cluster(""), s.anchoredIn(s.NewNamespace())
	made := held.One(world.ConfigMap(s.namespace, "made"))
	broken := s.policy("broken", "clusters: {namespaces: [%s], namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}}", s.namespace)
	assert.Contains(t, held.AwaitCondition(v1alpha1.ConditionReady, false, "PolicyUnresolved").Message, "broken")
	s.Delete(held.Anchor)
	held.AwaitCondition(v1alpha1.ConditionBlocked, true, "PolicyUnresolved")
	free.AwaitReady()
	s.AssertAlive(made)
	s.Delete(broken)
	s.AwaitGone(made)
}

func TestAFinishedClusterExpiresComesToRestAndIsForgotten(t *testing.T) {
	s := newSite(t)
	s.policy("brief", "removal: {expireAfter: 0s}")
	ns := s.NewNamespace()
	discovered := func() *world.Cluster {
		name := world.Name()
		anchor := s.Create(world.ConfigMap(s.namespace, name))
		tc := s.CreateAs(v1alpha1.DiscoverManager, world.TrackedCluster(s.namespace, name).With("metadata: {labels: {inventoryd.dev/shard: %s}}", s.shard))
		c := &world.Cluster{World: s.World, Name: name, Path: "/clusters/" + s.namespace + "/" + name, Tracked: tc, Anchor: anchor, Target: s.Kube}
		c.AwaitReady()
		return c
	}
	clean, keeping, leaking, releasing, written := discovered(), discovered(), discovered(), discovered(), s.cluster("")
	clean.One(world.ConfigMap(ns, "clean"))
	written.One(world.ConfigMap(ns, "written"))
	claim, released := keeping.One(world.Claim(ns, "data")), releasing.One(world.ConfigMap(ns, "released"))
	unproven := s.Create(world.ConfigMap(ns, "unproven").With("%s", leaking.Marker()))
	leaking.AwaitRecorded(unproven)
	s.Daemon.Post(releasing.Path+"/objects/"+released.UID()+"/release", nil)
	assert.Contains(t, exits(t, 4, s.Daemon.Run("forget", nameOf(clean), "--yes")), "still has 1 objects")
	for _, c := range []*world.Cluster{leaking, releasing, written} {
		c.Remove()
	}
	s.Delete(clean.Anchor, keeping.Anchor)
	s.AwaitGone(clean.Tracked, keeping.Tracked)
	s.AssertAlive(leaking.Tracked, releasing.Tracked, written.Tracked)
	assert.Contains(t, exits(t, 0, s.Daemon.Run("receipt", nameOf(clean))), "inventoryd undo")

	s.Delete(unproven, released)
	s.AwaitGone(leaking.Tracked, releasing.Tracked)
	exits(t, 0, s.Daemon.Run("forget", nameOf(written), "--yes"))
	exits(t, 3, undo(written, "--yes"))
	assert.Equal(t, model.Removed, written.Phase())
	s.Delete(written.Tracked)
	world.Until(t, "the watches to end", func() bool { return strings.Contains(s.scrape(), `inventoryd_watches{state="healthy"} 0`) })
	assert.NotContains(t, s.scrape(), `cluster_name="`+clean.Name+`"`)
	assert.Equal(t, "volume", keeping.Row("receipt", claim).Reason)

	assert.Contains(t, exits(t, 0, s.Daemon.Run("forget", "--removed-before", "1d", "--yes")), "No cluster to forget")
	out := exits(t, 0, s.Daemon.Run("forget", "--removed-before", "0s", "--yes"))
	assert.Contains(t, out, "Forgot 4 clusters")
	assert.Contains(t, out, "Passed over: "+nameOf(keeping))
	s.Delete(claim)
	world.Until(t, "the kept claim to be seen gone", func() bool { return keeping.Row("receipt", claim).Outcome == "gone" })
	exits(t, 0, s.Daemon.Run("forget", nameOf(keeping), "--yes"))
	status, _ := s.Daemon.Call(http.MethodGet, keeping.Path, nil, nil)
	assert.Equal(t, http.StatusNotFound, status)

	s.Daemon.Stop()
	summary, err := store.Verify(store.Path(s.Daemon.Dir), func(fault error) { assert.NoError(t, fault) })
	require.NoError(t, err)
	assert.Equal(t, [3]int{}, [3]int{summary.Clusters, summary.Objects, summary.Events})
}
