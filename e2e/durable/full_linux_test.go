package durable

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// fillDisk has each of the daemon's writes to a file fail, until the function that it returns is called.
func fillDisk(w *world.World) (makeRoom func()) {
	var usual unix.Rlimit
	pid := w.Daemon.PID()
	require.NoError(w.T, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	require.NoError(w.T, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: usual.Max}, nil))
	w.T.Cleanup(w.Daemon.Kill)
	return func() { require.NoError(w.T, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil)) }
}

func TestAFullDiskStopsDeletesAndAcknowledgements(t *testing.T) {
	w := world.New(t)
	metrics, err := controlplane.FreeAddress()
	require.NoError(t, err)
	w.Daemon.Restart("--metrics-listen", metrics)
	awaitReadyz := func(want int) {
		world.Until(t, "/readyz to say "+http.StatusText(want), func() bool {
			response, err := http.Get("http://" + metrics + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == want
		})
	}
	active, leaving, collecting := w.Cluster(""), w.Cluster(""), w.Cluster("")
	recorded, churned, doomed := active.One(configMap()), active.One(configMap()), leaving.Install(configMap(), configMap())
	// The finalizer holds this removal between two tiers, so that it goes on while the disk is full.
	held, nextTier := collecting.One(configMap().With("metadata: {finalizers: [example.com/hold]}")), collecting.One(configMap())
	w.Delete(collecting.Anchor)
	world.Until(t, "the first tier's DELETE", func() bool { return !w.Alive(held) })
	awaitReadyz(http.StatusOK)

	makeRoom := fillDisk(w)
	w.Patch(world.Stranger, held, "metadata: {finalizers: null}")
	w.Delete(leaving.Anchor, churned)
	meanwhile, adopted, unmarked := active.Spawn(configMap()), active.Adopt(w.Create(configMap())), w.Create(configMap())
	doomed = append(doomed, nextTier, leaving.Spawn(configMap()))
	for path, body := range map[string]any{
		"/objects/" + recorded.UID() + "/release": nil,
		"/objects": map[string]string{"uid": unmarked.UID(), "kind": "ConfigMap", "namespace": "default", "name": unmarked.GetName()},
	} {
		status, text := w.Daemon.Call(http.MethodPost, active.Path+path, body, nil)
		assert.Equal(t, http.StatusServiceUnavailable, status, text)
	}
	awaitReadyz(http.StatusServiceUnavailable)
	for _, c := range []*world.Cluster{active, leaving} {
		c.AwaitCondition(v1alpha1.ConditionReady, false, "StoreUnavailable")
	}
	assert.Equal(t, string(model.Live), active.Row("objects", recorded).State)
	assert.Empty(t, active.Row("objects", meanwhile))
	assert.Zero(t, world.Run(t, "", "verify", backUp(w)).Code, "a backup needs no room")
	w.AssertAlive(doomed...)

	makeRoom()
	awaitReadyz(http.StatusOK)
	active.AwaitReady()
	active.AwaitRecorded(meanwhile, adopted)
	world.Until(t, "the missed delete to be recorded", func() bool { return active.Row("objects", churned).State == string(model.Gone) })
	leaving.AwaitPhase(model.Removed)
	collecting.AwaitPhase(model.Removed)
	active.Remove()
	w.AwaitGone(append(doomed, recorded, meanwhile)...)
	w.AssertAlive(adopted, unmarked)
	w.Daemon.Stop()
	succeed(w, "verify")
}
