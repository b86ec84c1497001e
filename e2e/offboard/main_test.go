// Package offboard tests, through the built daemon, how a cluster leaves:
// phases, protect, holds, the guard and uninstall.
package offboard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	admission "inventoryd.dev/inventoryd/gc/protect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

func TestMain(m *testing.M) { world.Main(m) }

// site is a daemon with a shard and a webhook of its own, so that tests can stop it and still share a control plane.
type site struct {
	*world.World
	shard, address string
}

func start(t *testing.T) *site {
	t.Parallel()
	return alone(t)
}

func alone(t testing.TB) *site {
	s := unstarted(t, world.Shared(t, "home"))
	s.restart()
	return s
}

func unstarted(t testing.TB, home *world.Kube) *site {
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	return &site{&world.World{T: t, Kube: home, Daemon: world.NewDaemon(t, home.Kubeconfig)}, world.Name(), address}
}

func (s *site) restart() {
	s.Daemon.Restart("--shard", s.shard, "--webhook-listen", s.address, "--webhook-url", "https://"+s.address)
}

// deleteOnceCalled sends a DELETE again until the API server has learnt the path of a daemon that has just started.
func (s *site) deleteOnceCalled(o *world.Object) (err error) {
	world.Until(s.T, "the webhook to be called", func() bool {
		err = s.TryDelete(o)
		return !apierrors.IsInternalError(err)
	})
	return err
}

// track creates a TrackedCluster of the site's shard, and waits for nothing.
func (s *site) track(namespace, name, spec string, args ...any) *world.Cluster {
	return s.Track(world.TrackedCluster(namespace, name).With("metadata: {labels: {%s: %s}}, spec: {%s}", v1alpha1.ShardLabel, s.shard, fmt.Sprintf(spec, args...)))
}

// cluster is anchored in a namespace of its own, and Ready.
func (s *site) cluster(spec string, args ...any) *world.Cluster {
	return s.anchoredBy([]*world.Object{s.Create(world.ConfigMap(s.NewNamespace(), world.Name()))}, spec, args...)
}

func (s *site) anchoredBy(anchors []*world.Object, spec string, args ...any) *world.Cluster {
	s.T.Helper()
	var list string
	for _, a := range anchors {
		list += fmt.Sprintf("{apiVersion: %s, kind: %s, namespace: %q, name: %q}, ", a.GetAPIVersion(), a.GetKind(), a.GetNamespace(), a.GetName())
	}
	c := s.track(world.Home, world.Name(), "anchors: [%s], %s", list, fmt.Sprintf(spec, args...))
	c.Anchor = anchors[0]
	c.AwaitReady()
	return c
}

func (s *site) registration() *world.Object {
	return world.Make("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", admission.RegistrationName(world.Home, s.shard))
}

// widget installs a CRD, and returns it with an instance.
func (s *site) widget() (crd, instance *world.Object) {
	group := world.Name() + ".example.com"
	crd = s.Create(world.CRD(group, "v1", "Widget", "Namespaced"))
	return crd, s.Create(world.Make(group+"/v1", "Widget", s.NewNamespace(), "w"))
}

// tenant returns an anchor, and a granted ServiceAccount beside it with a Role of those verbs on ConfigMaps.
func (s *site) tenant(verbs string) (anchor, account, role *world.Object) {
	namespace := s.NewNamespace()
	account = s.Create(world.Make("v1", "ServiceAccount", namespace, "cleaner").With(`metadata: {annotations: {%s: "true"}}`, v1alpha1.CredentialAnnotation))
	role = s.Create(world.RBAC("Role", namespace, "cleaner").With(configMapRules, verbs))
	s.Create(world.Binding(namespace, "cleaner", role, account))
	return s.Create(world.ConfigMap(namespace, world.Name())), account, role
}

const (
	configMapRules = `rules: [{apiGroups: [""], resources: [configmaps], verbs: [%s]}]`
	finalizer      = "metadata: {finalizers: [example.com/cleanup]}"
	hold           = "metadata: {annotations: {hold.inventoryd.dev/plugins: %s}}"
	protect        = "removal: {protect: true, gracePeriod: 1h}"
	protectBriefly = "removal: {protect: true, gracePeriod: 0s}"
)

// fresh returns an object that can be created again.
func fresh(o *world.Object) *world.Object {
	return o.With("metadata: {uid: null, resourceVersion: null, managedFields: null}, status: null")
}

func marked(k *world.Kube, o *world.Object) bool {
	_, ok := k.Get(o).GetLabels()[v1alpha1.MarkedForRemovalLabel]
	return ok
}

func awaitTerminating(k *world.Kube, t testing.TB, o *world.Object) {
	t.Helper()
	world.Until(t, o.String()+" to be terminating", func() bool { return k.Get(o).GetDeletionTimestamp() != nil })
}

func holdsPhase(c *world.Cluster, phase model.Phase) {
	c.T.Helper()
	world.Holds(c.T, "the phase "+string(phase), time.Second, func() bool { return c.Phase() == phase })
}

func assertRefusedCommand(c *world.Cluster, command, cause string) {
	c.T.Helper()
	status, text := c.Daemon.Call(http.MethodPost, c.Path+"/"+command, map[string]any{}, nil)
	assert.Equal(c.T, http.StatusConflict, status, text)
	assert.Contains(c.T, text, cause)
}

// user sends DELETEs to a control plane.
type user struct {
	t testing.TB
	*world.Kube
	conn *kube.Conn
}

func admin(t testing.TB, k *world.Kube) user { return user{t, k, k.Conn} }

// as returns a user of that name who may do anything.
func as(t testing.TB, k *world.Kube, name string) user {
	config := rest.CopyConfig(k.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: []string{"system:masters"}}
	conn, err := kube.Connect(config)
	require.NoError(t, err)
	return user{t, k, conn}
}

func (u user) meta(o *world.Object) *model.Meta {
	catalog, err := u.Conn.Discover(context.Background(), nil)
	require.NoError(u.t, err)
	live := u.Get(o)
	require.NotNil(u.t, live, "%s is gone", o)
	return observe.MetaOf(catalog.Kind(model.GroupKind(o.GroupVersionKind().GroupKind())), live)
}

func (u user) send(o *world.Object, send func(context.Context, *kube.Conn, *model.Meta) (collect.Answer, error)) error {
	for {
		if answer, err := send(context.Background(), u.conn, u.meta(o)); answer != collect.Conflict {
			return err
		}
	}
}

func (u user) dryRun(o *world.Object) error { return u.send(o, collect.DryRun) }
func (u user) delete(o *world.Object) error { return u.send(o, collect.DeleteOwn) }

// awaitRefused returns the refusal of a dry run.
func (u user) awaitRefused(o *world.Object) (err error) {
	u.t.Helper()
	world.Until(u.t, "a DELETE of "+o.String()+" to be refused", func() bool { err = u.dryRun(o); return err != nil })
	return err
}

func (u user) awaitAllowed(objects ...*world.Object) {
	u.t.Helper()
	for _, o := range objects {
		world.Until(u.t, "a DELETE of "+o.String()+" to be allowed", func() bool { return u.dryRun(o) == nil })
	}
}

// deleteAll sends a DeleteCollection for the ConfigMaps of a namespace.
func (u user) deleteAll(namespace, selector string) error {
	return u.conn.REST.Delete().AbsPath("/api/v1/namespaces", namespace, "configmaps").Param("labelSelector", selector).Do(context.Background()).Error()
}

// awaitEvents waits for Kubernetes Events with those reasons on the TrackedCluster.
func awaitEvents(c *world.Cluster, phases ...model.Phase) {
	c.T.Helper()
	world.Until(c.T, fmt.Sprint("the Events ", phases), func() bool {
		events, err := c.Conn.Typed().CoreV1().Events(c.Tracked.GetNamespace()).List(context.Background(), metav1.ListOptions{FieldSelector: "involvedObject.uid=" + c.Tracked.UID()})
		require.NoError(c.T, err)
		seen := map[model.Phase]bool{}
		for _, e := range events.Items {
			seen[model.Phase(e.Reason)] = e.Message != ""
		}
		return !slices.ContainsFunc(phases, func(p model.Phase) bool { return !seen[p] })
	})
}

// caBundle is the one in the registration, in base64.
func (s *site) caBundle() string {
	webhook := s.Get(s.registration()).Field("webhooks").([]any)[0].(map[string]any)
	return webhook["clientConfig"].(map[string]any)["caBundle"].(string)
}
