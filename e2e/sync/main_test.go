// Package sync tests the built-in syncer between real control planes.
package sync

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

func TestMain(m *testing.M) { world.Main(m) }

// tenant is a synced cluster. A syncer copies all that its source has, so the
// tests take turns, and each takes away what it put there.
type tenant struct {
	*world.Cluster
	source *world.Kube
	secret *world.Object
	key    model.Key
}

func source(t testing.TB) *world.Kube     { return world.Shared(t, "source") }
func redeployed(t testing.TB) *world.Kube { return world.Shared(t, "redeployed") }

// newTenant tracks a cluster. sync and spec are YAML, to merge into spec.sync and spec.
func newTenant(w *world.World, from *world.Kube, sync, spec string) *tenant {
	w.T.Helper()
	return tenantVia(w, from, from.Config, sync, spec)
}

func tenantVia(w *world.World, from *world.Kube, config *rest.Config, sync, spec string) *tenant {
	w.T.Helper()
	secret := w.Create(w.KubeconfigSecret(world.Name(), config))
	c := w.Cluster("sync: {source: {kubeconfigSecretRef: {name: %s}}, %s}, %s", secret.GetName(), sync, spec)
	w.T.Cleanup(func() { _ = w.TryDelete(c.Tracked) })
	return &tenant{c, from, secret, model.Key{Namespace: world.Home, Name: c.Name}}
}

// put creates an object that ends with the test.
func put(t testing.TB, k *world.Kube, o *world.Object) *world.Object {
	t.Helper()
	made := k.Create(o)
	t.Cleanup(func() {
		if live := k.Get(made); live != nil && slices.Contains(live.GetFinalizers(), "example.com/hold") {
			k.Patch(world.Stranger, made, "metadata: {finalizers: null}")
		}
		_ = k.TryDelete(made)
	})
	return made
}

func (c *tenant) put(o *world.Object) *world.Object {
	c.T.Helper()
	return put(c.T, c.source, o)
}

// moveTo points the cluster's Secret at another source.
func (c *tenant) moveTo(other *world.Kube) {
	c.T.Helper()
	kubeconfig, err := controlplane.KubeconfigFor(other.Config)
	require.NoError(c.T, err)
	c.Patch(world.Stranger, c.secret, "stringData: {value: %q}", kubeconfig)
	c.source = other
}

// loseStore restarts the daemon on an empty folder, and waits until it serves the cluster.
func (c *tenant) loseStore(meanwhile func()) {
	c.T.Helper()
	lost := c.Status().StoreID
	c.Daemon.Kill()
	require.NoError(c.T, os.RemoveAll(c.Daemon.Dir))
	meanwhile()
	c.Daemon.Start()
	world.Until(c.T, "a new store", func() bool { return c.Status().StoreID != lost })
}

// copies returns the cluster's copies of an example's kind.
func (c *tenant) copies(example *world.Object) []*world.Object {
	return c.Target.List(world.Make(example.GetAPIVersion(), example.GetKind(), "", ""), v1alpha1.CopyLabel+"="+match.CopyID(c.key))
}

// namesakes returns the copies of whatever has had an original's name.
func (c *tenant) namesakes(original *world.Object) []*world.Object {
	return slices.DeleteFunc(c.copies(original), func(o *world.Object) bool {
		notes := o.GetAnnotations()
		return notes[v1alpha1.SourceNameAnnotation] != original.GetName() || notes["inventoryd.dev/source-namespace"] != original.GetNamespace()
	})
}

// copyOf waits until an original has exactly one copy, which passes the tests.
func (c *tenant) copyOf(original *world.Object, tests ...func(*world.Object) bool) (found *world.Object) {
	c.T.Helper()
	world.Until(c.T, "one right copy of "+original.String(), func() bool {
		all := c.namesakes(original)
		if len(all) != 1 || all[0].GetAnnotations()[v1alpha1.SourceUIDAnnotation] != original.UID() {
			return false
		}
		found = all[0]
		return !slices.ContainsFunc(tests, func(test func(*world.Object) bool) bool { return !test(found) })
	})
	return found
}

// has tests the value at a path. Nil asks for none.
func has(want any, path ...string) func(*world.Object) bool {
	return func(o *world.Object) bool { return fmt.Sprint(o.Field(path...)) == fmt.Sprint(want) }
}

func isNot(old *world.Object) func(*world.Object) bool {
	return func(o *world.Object) bool { return o.UID() != old.UID() }
}

// awaitSynced waits for the condition's reason, and for its message to hold some words.
func (c *tenant) awaitSynced(reason string, words ...string) (synced metav1.Condition) {
	c.T.Helper()
	defer func() {
		if c.T.Failed() {
			c.T.Logf("the condition: %s", synced.Message)
		}
	}()
	world.Until(c.T, fmt.Sprint("Synced to say ", words), func() bool {
		synced = c.AwaitCondition(v1alpha1.ConditionSynced, reason == "Synced", reason)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(synced.Message, word) })
	})
	return synced
}

type event struct {
	Type            model.EventType
	UID, Kind, Name string
	SourceUID       string
}

// events returns those of every object that has had a copy's name.
func (c *tenant) events(o *world.Object) (found []event) {
	c.T.Helper()
	var page struct{ Items []event }
	status, text := c.Daemon.Call(http.MethodGet, c.Path+"/events?limit=1000", nil, &page)
	require.Equal(c.T, http.StatusOK, status, text)
	return slices.DeleteFunc(page.Items, func(e event) bool { return o != nil && (e.Kind != o.GetKind() || e.Name != o.GetName()) })
}

func (c *tenant) awaitEvent(kind model.EventType, o, original *world.Object) {
	c.T.Helper()
	want := event{kind, o.UID(), o.GetKind(), o.GetName(), original.UID()}
	world.Until(c.T, fmt.Sprint(want), func() bool { return slices.Contains(c.events(o), want) })
}

// withMetrics restarts the daemon, and returns the function that waits for a line of its metrics.
func withMetrics(w *world.World) (await func(c *tenant, name, labels string, value int)) {
	address, err := controlplane.FreeAddress()
	require.NoError(w.T, err)
	w.Daemon.Restart("--metrics-listen", address)
	return func(c *tenant, name, labels string, value int) {
		w.T.Helper()
		line := fmt.Sprintf("\ninventoryd_sync_%s{cluster_name=%q,cluster_namespace=%q%s} %d\n", name, c.Name, world.Home, labels, value)
		world.Until(w.T, line, func() bool {
			response, err := http.Get("http://" + address + "/metrics")
			require.NoError(w.T, err)
			defer response.Body.Close()
			text, err := io.ReadAll(response.Body)
			return err == nil && strings.Contains(string(text), line)
		})
	}
}

// writes is the server's own count of the requests that write to some resources,
// with those that changed nothing and the dry runs.
func writes(t testing.TB, k *world.Kube, resources ...string) (total float64) {
	text, err := k.Conn.Typed().CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(context.Background())
	require.NoError(t, err)
	series := regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="(?:` + strings.Join(resources, "|") + `)",.*subresource="",verb="(?:POST|PUT|PATCH|APPLY|DELETE)".* (\S+)$`)
	for _, found := range series.FindAllSubmatch(text, -1) {
		n, err := strconv.ParseFloat(string(found[1]), 64)
		require.NoError(t, err)
		total += n
	}
	require.Positive(t, total, "the server's metrics have changed their shape")
	return total
}

func pod(namespace, name string) *world.Object {
	return world.Make("v1", "Pod", namespace, name).With("spec: {containers: [{name: c, image: none}]}")
}

// refuse has the target's admission refuse an operation on what a CEL expression chooses.
// It returns the binding, once a dry run with probe shows that it is in force.
func refuse(w *world.World, operation, expression string, probe func() error) *world.Object {
	if !w.HasPolicies() {
		w.T.Skip(world.NoPolicies)
	}
	name := world.Name()
	put(w.T, w.Kube, world.Make("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "", name).With(
		`spec: {matchConstraints: {resourceRules: [{apiGroups: [scheduling.k8s.io], apiVersions: [v1], operations: [%s], resources: [priorityclasses]}]}, `+
			`validations: [{expression: %q, message: the host says no}]}`, operation, "!("+expression+")"))
	binding := put(w.T, w.Kube, world.Make("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", name).With("spec: {policyName: %s, validationActions: [Deny]}", name))
	world.Until(w.T, "the policy", func() bool { err := probe(); return err != nil && strings.Contains(err.Error(), "the host says no") })
	return binding
}
