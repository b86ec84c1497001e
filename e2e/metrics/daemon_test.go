package metrics

import (
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/metrics"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestGaugesFollowAClusterAndSurviveACrash(t *testing.T) {
	e := newExporter(t)
	waiting := e.Cluster("removal: {gracePeriod: 10h}")
	waiting.Install(world.ConfigMap("default", world.Name()), world.ConfigMap("default", world.Name()))
	waiting.AwaitRecorded(waiting.Adopt(e.Create(world.ConfigMap("default", world.Name()))))
	e.await(of(waiting, "cluster_ready", ""), 1)
	assert.EqualValues(t, absent, e.value(of(waiting, "time_until_removal_seconds", "")))
	waiting.Delete(waiting.Anchor)
	waiting.AwaitPhase(model.Scheduled)

	leaking, held, fix := e.leak()
	leak, age := of(leaking, "leaked_objects", `,kind="ConfigMap",reason="stuck"`), of(leaking, "oldest_leak_age_seconds", "")
	assert.Positive(t, e.value(`inventoryd_deletes_total{outcome="accepted"}`))
	assert.Positive(t, e.value("inventoryd_store_commit_duration_seconds_count"))
	assert.Positive(t, e.value(`inventoryd_watches{state="healthy"}`))

	keeping := e.Cluster("")
	adopted := keeping.Adopt(e.Create(world.ConfigMap("default", world.Name())))
	keeping.Remove()
	kept := of(keeping, "kept_objects", `,kind="ConfigMap",reason="adopted"`)
	e.await(kept, 1)

	text := e.text()
	for _, d := range metrics.Catalog {
		if !strings.HasPrefix(d.Name, "inventoryd_sync_") { // no cluster here has a syncer
			assert.Contains(t, text, "# TYPE "+d.Name+" "+string(d.Type)+"\n")
		}
	}
	assert.NotContains(t, text, held.GetName())
	assert.NotContains(t, text, held.UID())
	lint := exec.CommandContext(t.Context(), program(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(text)
	out, err := lint.CombinedOutput()
	assert.NoError(t, err, "%s", out)

	before := e.value(age)
	e.restart()
	assert.EqualValues(t, 1, e.value(leak))
	assert.Greater(t, e.value(age), before)
	assert.EqualValues(t, 2, e.value(of(waiting, "objects", `,origin="created"`)))
	assert.EqualValues(t, 1, e.value(of(waiting, "objects", `,origin="adopted"`)))
	assert.EqualValues(t, 1, e.value(of(waiting, "cluster_phase", `,phase="Scheduled"`)))
	assert.InDelta(t, 10*3600, e.value(of(waiting, "time_until_removal_seconds", "")), 900)
	assert.Positive(t, e.value(`inventoryd_clusters{phase="Scheduled"}`))
	assert.Positive(t, e.value("inventoryd_store_size_bytes"))

	assert.EqualValues(t, 1, e.value(kept))
	e.Delete(adopted)
	e.await(kept, absent)

	fix()
	leaking.AwaitPhase(model.Removed)
	assert.EqualValues(t, absent, e.value(leak))
	assert.EqualValues(t, absent, e.value(age))
	assert.EqualValues(t, 1, e.value("inventoryd_removal_duration_seconds_count"))

	e.Delete(leaking.Tracked)
	world.Until(t, "the cluster's series to go", func() bool { return !strings.Contains(e.text(), `cluster_name="`+leaking.Name+`"`) })
}

func TestADaemonThatWaitsForItsLeaseIsAliveAndUnready(t *testing.T) {
	e := newExporter(t)
	address := freeAddress(t)
	world.NewDaemon(t, e.Kubeconfig).Start("--metrics-listen", address)
	status, _ := get("http://" + address + "/healthz")
	assert.Equal(t, http.StatusOK, status)
	status, text := get("http://" + address + "/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, text, "Lease")
	_, text = get("http://" + address + "/metrics")
	assert.Contains(t, text, "\ninventoryd_leading 0\n")
	status, _ = get("http://" + address + "/v1/clusters")
	assert.Equal(t, http.StatusNotFound, status, "the API needs authorization")
}

func TestATakenPortIsNamed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	out := world.Run(t, "", "serve", "--kubeconfig", world.Shared(t, "home").Kubeconfig, "--data-dir", t.TempDir(), "--metrics-listen", taken.Addr().String())
	assert.NotZero(t, out.Code)
	assert.Contains(t, out.Stderr, "--metrics-listen: listen tcp "+taken.Addr().String())
}
