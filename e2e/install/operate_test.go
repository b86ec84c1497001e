package install

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// halfOut returns a guarded cluster whose anchor is held by inventoryd's finalizer.
func (s *site) halfOut() *world.Cluster {
	c := s.cluster("removal: {protect: true, guard: [syncer]}")
	held := c.One(world.ConfigMap("default", world.Name()).With("metadata: {finalizers: [example.com/hold]}"))
	require.Error(s.t, s.TryDelete(c.Anchor))
	world.Until(s.t, "the removal to start", func() bool { return !s.Alive(held) })
	return c
}

func TestTheHookSweepsWhatNoTrackedClusterAccountsFor(t *testing.T) {
	t.Parallel()
	k := world.Own(t, controlplane.Options{})
	home := k.NewNamespace()
	s, shard, foreign := newSite(t, k, home, ""), newSite(t, k, home, "east"), newSite(t, k, k.NewNamespace(), "west")
	var clusters []*world.Cluster
	for _, each := range []*site{s, shard, foreign} {
		each.install()
		each.runPod()
		clusters = append(clusters, each.halfOut())
		each.Daemon.Stop()
	}
	guarded := meta.IsStatusConditionTrue(clusters[0].Status().Conditions, v1alpha1.ConditionGuarded) // not before Kubernetes 1.30
	k.Delete(clusters[0].Tracked)

	// This one may not list every TrackedCluster, so it cannot tell whose a mark is.
	narrow := newSite(t, k, k.NewNamespace(), "narrow")
	narrow.install("--set=namespaces={" + home + "," + foreign.namespace + "}")
	narrow.runPod()
	narrow.uninstall(k.Kubeconfig)
	assert.NotNil(t, k.Get(clusters[0].Anchor))

	s.uninstall(k.Kubeconfig)
	k.AwaitGone(clusters[0].Anchor)
	for _, c := range clusters[1:] {
		require.NotNil(t, k.Get(c.Anchor))
		assert.Contains(t, k.Get(c.Anchor).GetLabels(), v1alpha1.MarkedForRemovalLabel)
	}
	if guarded {
		assert.Len(t, k.List(world.Make("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", ""), ""), 2)
	}
}

func TestTheDocumentedPodRestoresAPipedBackup(t *testing.T) {
	t.Parallel()
	s := sharedSite(t).serve()
	c := s.cluster("")
	made := c.One(world.ConfigMap("default", world.Name()))
	backup := s.Daemon.Run("backup")
	require.Zero(t, backup.Code, backup.Stderr)
	s.Daemon.Stop()

	page, err := os.ReadFile(checkout + "/docs/operations.md")
	require.NoError(t, err)
	recipe := regexp.MustCompile(`(?s)kubectl run offline .*?(--override-type=\w+) --overrides='(.*?)' -- (.*?) <`).FindStringSubmatch(string(page))
	require.NotNil(t, recipe)
	s.Patch(world.Stranger, s.Get(world.Namespace(s.namespace)), restricted)
	s.Await(world.Make("v1", "ServiceAccount", s.namespace, "default"))
	var pod corev1.Pod
	require.NoError(t, yaml.Unmarshal([]byte(succeed(t, tool(t, "kubectl", s.Kubeconfig, append([]string{
		"run", "offline", "-n", s.namespace, "-i", "--attach=false", "--restart=Never", "--image=inventoryd:dev", "-o", "json", recipe[1], "--overrides=" + recipe[2], "--",
	}, strings.Fields(recipe[3])...)...))), &pod))
	container := pod.Spec.Containers[0]
	assert.True(t, container.Stdin && container.StdinOnce && !container.TTY)

	require.NoError(t, os.RemoveAll(s.Daemon.Dir))
	args := strings.Fields(strings.Replace(strings.Join(container.Args, " "), container.VolumeMounts[0].MountPath, s.Daemon.Dir, 1))
	out := world.Run(t, backup.Stdout, args...)
	require.Zero(t, out.Code, out.Stderr)
	s.serve()
	assert.Equal(t, 1, strings.Count(s.Daemon.Log(), "the store is new"), "only the first start made one")
	c.Remove()
	s.AwaitGone(made)
}

func TestKubectlShowsAClustersState(t *testing.T) {
	t.Parallel()
	s := sharedSite(t).serve()
	c := s.cluster("removal: {gracePeriod: 1h}")
	get := func() string { return succeed(t, tool(t, "kubectl", s.Kubeconfig, "get", "tc", "-n", s.namespace)) }
	assert.Regexp(t, `^NAME +PHASE +READY +REASON +INCARNATION +REMOVE AT +AGE\n`+c.Name+` +Active +True +\w+ +1 +\w+\n$`, get())
	s.Delete(c.Anchor)
	c.AwaitPhase("Scheduled")
	assert.Regexp(t, c.Name+` +Scheduled +False +\w+ +1 +\d{4}-\S+Z +\w+\n$`, get())
}
