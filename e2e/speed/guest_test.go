package speed

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/store"
)

func TestAGoodGuest(t *testing.T) {
	r := newRig(t)
	first, namespace := r.Cluster(""), r.NewNamespace()

	t.Run("clusters share their watches", func(t *testing.T) {
		before := watches(t, r.Kube)
		r.fleet(30, plain)
		assert.LessOrEqual(t, watches(t, r.Kube), before+5, "the controller manager may start a few meanwhile")
	})

	t.Run("an idle daemon writes nothing", func(t *testing.T) {
		first.Install(world.ConfigMap(namespace, "a"))
		removed := r.Cluster("")
		removed.AwaitRecorded(removed.Adopt(r.Create(world.ConfigMap(namespace, "adopted"))))
		removed.Remove()
		activity := func() (writes float64, stored time.Time) {
			info, err := os.Stat(store.Path(r.Daemon.Dir))
			require.NoError(t, err)
			return sum(t, serverMetrics(t, r.Kube), "apiserver_request_total", func(labels map[string]string) bool {
				return !slices.Contains([]string{"GET", "LIST", "WATCH"}, labels["verb"]) && labels["resource"] != "leases"
			}), info.ModTime()
		}
		world.Until(t, "the last Events to be written", func() bool {
			before, _ := activity()
			time.Sleep(time.Second)
			after, _ := activity()
			return before == after
		})
		writes, stored := activity()
		time.Sleep(12 * time.Second) // longer than the daemon's retries and its pruning
		writesAfter, storedAfter := activity()
		assert.InDelta(t, writes, writesAfter, 0)
		assert.Equal(t, stored, storedAfter)
	})

	t.Run("a removal backs off under a tight priority level", func(t *testing.T) {
		const flowcontrol = "flowcontrol.apiserver.k8s.io/v1"
		account := r.Create(world.Make("v1", "ServiceAccount", world.Home, "throttled"))
		r.Create(world.Binding("", "throttled", world.RBAC("ClusterRole", "", "cluster-admin"), account))
		c := r.Cluster("serviceAccountName: throttled")
		objects := mixed(r, c.Name, 400)
		c.AwaitRecorded(objects...)
		r.Create(world.Make(flowcontrol, "PriorityLevelConfiguration", "", "tight").With(
			"spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}"))
		r.Create(world.Make(flowcontrol, "FlowSchema", "", "tight").With(
			`spec: {matchingPrecedence: 2, priorityLevelConfiguration: {name: tight}, rules: [{subjects: [{kind: ServiceAccount, serviceAccount: {namespace: %s, name: throttled}}],`+
				`resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], clusterScope: true, namespaces: ["*"]}]}]}`, world.Home))
		tight := func(name string) float64 {
			return sum(t, serverMetrics(t, r.Kube), name, func(labels map[string]string) bool { return labels["priority_level"] == "tight" })
		}
		world.Until(t, "the priority level to be in force", func() bool {
			c.ByUID("plan")
			return tight("apiserver_flowcontrol_dispatched_requests_total") > 0
		})

		before := tight("apiserver_flowcontrol_rejected_requests_total")
		var others []time.Duration
		stop := r.readMeanwhile(&others)
		c.Remove()
		stop()
		assert.Empty(t, r.List(objects[0], world.Marker+"="+c.Name))
		rejected := tight("apiserver_flowcontrol_rejected_requests_total") - before
		assert.Positive(t, rejected)
		assert.Less(t, rejected, float64(len(objects)), "without backing off, each delete is rejected many times")
	})
}
