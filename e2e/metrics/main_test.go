package metrics

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestMain(m *testing.M) { world.Main(m) }

func program(t *testing.T, name string) string {
	path, err := programs.Find(t.Context(), name)
	require.NoError(t, err)
	return path
}

func freeAddress(t *testing.T) string {
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	return address
}

// get returns the status 0 if nothing answers.
func get(url string) (status int, body string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// exporter is a daemon that serves metrics.
type exporter struct {
	*world.World
	address string
}

func newExporter(t *testing.T) *exporter {
	e := &exporter{world.New(t), freeAddress(t)}
	e.restart()
	return e
}

func (e *exporter) restart() {
	e.Daemon.Restart("--metrics-listen", e.address)
	world.Until(e.T, "/readyz", func() bool { status, _ := get("http://" + e.address + "/readyz"); return status == http.StatusOK })
}

func (e *exporter) text() string {
	status, text := get("http://" + e.address + "/metrics")
	require.Equal(e.T, http.StatusOK, status, text)
	return text
}

// absent is the value of a series that is not there.
const absent = -1

func (e *exporter) value(series string) float64 {
	_, after, found := strings.Cut(e.text(), "\n"+series+" ")
	if !found {
		return absent
	}
	line, _, _ := strings.Cut(after, "\n")
	value, err := strconv.ParseFloat(line, 64)
	require.NoError(e.T, err)
	return value
}

func (e *exporter) await(series string, want float64) {
	e.T.Helper()
	world.Until(e.T, series, func() bool { return e.value(series) == want })
}

// of spells a cluster's series. more are its other labels, each after a comma.
func of(c *world.Cluster, name, more string) string {
	return `inventoryd_` + name + `{cluster_name="` + c.Name + `",cluster_namespace="` + world.Home + `"` + more + `}`
}

// leak returns a cluster whose removal is blocked by one ConfigMap, and the function that lets it go.
func (e *exporter) leak() (c *world.Cluster, held *world.Object, fix func()) {
	c = e.Cluster("removal: {stuckAfter: 1s}")
	held = c.One(world.ConfigMap("default", "held-"+world.Name()).With("metadata: {finalizers: [example.com/hold]}"))
	c.Delete(c.Anchor)
	e.await(of(c, "leaked_objects", `,kind="ConfigMap",reason="stuck"`), 1)
	return c, held, func() { c.Patch(world.Stranger, held, "metadata: {finalizers: null}") }
}
