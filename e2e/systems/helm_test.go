package systems

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// release is the chart in testdata, in the hands of the real Helm.
type release struct {
	*world.Kube
	t                      *testing.T
	namespace, name, chart string
	env                    []string
}

func newRelease(t *testing.T, k *world.Kube, name string, env ...string) *release {
	return &release{k, t, k.NewNamespace(), name, "chart", append(env, "HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"))}
}

func (r *release) helm(verb string, flags ...string) {
	r.t.Helper()
	out, err := r.try(verb, flags...)
	require.NoError(r.t, err, "%s", out)
}

func (r *release) try(verb string, flags ...string) ([]byte, error) {
	r.t.Helper()
	helm, err := programs.Find(r.t.Context(), "helm")
	require.NoError(r.t, err)
	args := []string{verb, r.name, "--kubeconfig", r.Kubeconfig, "--namespace", r.namespace}
	if verb == "install" || verb == "upgrade" {
		args = append(args, filepath.Join("testdata", r.chart))
	}
	cmd := exec.CommandContext(r.t.Context(), helm, append(args, flags...)...)
	cmd.Env = r.env
	return cmd.CombinedOutput()
}

func (r *release) configMap(name string) *object { return r.Await(world.ConfigMap(r.namespace, name)) }
func (r *release) role() *object                 { return r.Await(everything(r.namespace + "-" + r.name)) }

func (r *release) records() []*object {
	return r.List(secret(r.namespace, ""), "owner=helm,name="+r.name)
}

// strand has Helm lose sight of an object, as when an upgrade fails half-way.
func (r *release) strand() *object {
	r.helm("upgrade", "--set", "extra=true")
	extra := r.Patch(world.Stranger, r.configMap("extra"), "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	r.helm("upgrade", "--set", "extra=false")
	return r.Patch(world.Stranger, extra, "metadata: {annotations: {helm.sh/resource-policy: null}}")
}

func (r *release) track(w *world.World) *world.Cluster {
	c := w.Track(presetCluster("helm", r.namespace, r.name, ""))
	c.AwaitReady()
	return c
}

func TestHelmReleaseOutlivesItsRecordsAndEndsWithItsHistoryKept(t *testing.T) {
	w := parallel(t)
	r := newRelease(t, w.Kube, "web")
	r.helm("install")
	c, first := r.track(w), r.records()
	stranded := r.strand()
	r.helm("rollback", "--history-max", "2", "1")
	w.AwaitGone(first...)
	assert.Equal(t, string(model.Created), c.Row("objects", r.role()).Origin)
	assert.Equal(t, 1, c.Status().Incarnation)
	assert.Equal(t, model.Active, c.Phase())
	w.AssertAlive(stranded, r.role())

	r.helm("uninstall", "--keep-history")
	c.AwaitPhase(model.Removed)
	w.AwaitGone(stranded)
	assertKept(c, model.ReasonKeepMarker, r.configMap("kept"))
}

func TestHelmReleaseWhoseRecordsAreLostWaitsForAnOperator(t *testing.T) {
	w := parallel(t)
	r, namesake := newRelease(t, w.Kube, "web"), newRelease(t, w.Kube, "web")
	taken := w.Create(world.ConfigMap(r.namespace, "settings"))
	r.helm("install", "--take-ownership")
	namesake.helm("install", "--server-side=false")
	c, other := r.track(w), namesake.track(w)
	role, theirs := r.role(), []*object{namesake.role(), namesake.configMap("settings")}

	w.Delete(r.records()...)
	c.AwaitCondition(v1alpha1.ConditionAnchored, false, "ReleaseForgotten")
	w.AssertAlive(role)
	w.Daemon.Post(c.Path+"/remove", nil)
	c.AwaitPhase(model.Removed)
	w.AwaitGone(role)
	assertKept(c, model.ReasonAdopted, taken)
	w.AssertAlive(theirs...)

	w.Delete(world.Namespace(namesake.namespace))
	other.AwaitPhase(model.Removed)
	w.AwaitGone(theirs...)
}

func TestHelmHooksGoWithTheirRelease(t *testing.T) {
	w := parallel(t)
	r := newRelease(t, w.Kube, "web")
	theirs := w.Create(world.ConfigMap(r.namespace, "other").With("metadata: {annotations: {helm.sh/hook: pre-install}}"))
	r.helm("install", "--set", "hook=true")
	c, hook := r.track(w), r.configMap("hook")
	c.AwaitRecorded(hook)
	r.helm("uninstall")
	c.AwaitPhase(model.Removed)
	w.AwaitGone(hook)
	w.AssertAlive(theirs)
}
