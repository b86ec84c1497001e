// Package removal tests, through the built daemon, what goes and what stays.
package removal

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestMain(m *testing.M) { world.Main(m) }

// start runs a test beside others, with a cluster and a stranger's namespace of its own.
func start(t *testing.T, spec string, args ...any) (c *world.Cluster, namespace string) {
	t.Parallel()
	return alone(t, spec, args...)
}

// alone is start for a test that disturbs the daemon or the whole control plane.
func alone(t *testing.T, spec string, args ...any) (c *world.Cluster, namespace string) {
	w := world.New(t)
	return w.Cluster(spec, args...), w.NewNamespace()
}

// assertLeft checks that an object is alive, and what the receipt says of it.
func assertLeft(c *world.Cluster, o *world.Object, reason model.Reason, cause string) {
	c.T.Helper()
	row, outcome := c.Row("receipt", o), model.OutcomeKept
	if reason.Leak() {
		outcome = model.OutcomeLeaked
	}
	assert.Equal(c.T, [2]string{string(outcome), string(reason)}, [2]string{row.Outcome, row.Reason}, "%s: %s", o, row.Detail)
	assert.Contains(c.T, row.Detail, cause, o.String())
	live := c.Target.Get(o)
	assert.True(c.T, live != nil && live.UID() == o.UID() && (reason == model.ReasonStuck || live.GetDeletionTimestamp() == nil), "%s was deleted", o)
}

func awaitRow(c *world.Cluster, list string, o *world.Object, test func(world.Row) bool) {
	c.T.Helper()
	world.Until(c.T, "the line of "+o.String()+" in "+list, func() bool { return test(c.Row(list, o)) })
}

func awaitOrigin(c *world.Cluster, origin model.Origin, objects ...*world.Object) {
	c.T.Helper()
	for _, o := range objects {
		awaitRow(c, "objects", o, func(r world.Row) bool { return r.Origin == string(origin) })
	}
}

// widgets installs a CRD as a stranger, and returns it with a maker of its instances.
func widgets(c *world.Cluster, namespace string) (*world.Object, func(name string) *world.Object) {
	group := world.Name() + ".example.com"
	crd := c.Target.Create(world.CRD(group, "v1", "Widget", "Namespaced"))
	return crd, func(name string) *world.Object {
		return world.Make(group+"/v1", "Widget", namespace, name).With("spec: {size: 1}")
	}
}

const finalizer = "metadata: {finalizers: [example.com/cleanup]}"

func letGo(c *world.Cluster, o *world.Object) {
	c.Target.Patch(world.Stranger, o, "metadata: {finalizers: null}")
}

func awaitTerminating(c *world.Cluster, o *world.Object) {
	c.T.Helper()
	world.Until(c.T, o.String()+" to be terminating", func() bool { return c.Target.Get(o).GetDeletionTimestamp() != nil })
}

// deadWebhook refuses every DELETE of the objects of a namespace that have the label refuse.
func deadWebhook(namespace string) *world.Object {
	return world.Make("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", world.Name()).With(`
webhooks:
- name: dead.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig: {service: {namespace: %[1]s, name: missing}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  objectSelector: {matchLabels: {refuse: "true"}}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: ["*"]}]`, namespace)
}

const refuse = `metadata: {labels: {refuse: "true"}}`
