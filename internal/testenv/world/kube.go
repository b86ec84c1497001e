package world

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/model"
)

type plane struct {
	*controlplane.Plane
	// Conn is the admin's.
	Conn    *kube.Conn
	catalog *kube.Catalog
}

// Kube is a control plane, in one test's hands. A call that fails ends the test.
type Kube struct {
	t testing.TB
	*plane
}

func startPlane(t testing.TB, o controlplane.Options) *plane {
	t.Helper()
	p, err := controlplane.Start(context.Background(), o)
	require.NoError(t, err)
	conn, err := kube.Connect(p.Config)
	require.NoError(t, err)
	return &plane{Plane: p, Conn: conn}
}

// Shared returns the package's control plane of that name, started on first use.
func Shared(t testing.TB, name string) *Kube {
	t.Helper()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.planes[name] == nil {
		if shared.planes == nil {
			shared.planes = map[string]*plane{}
		}
		shared.planes[name] = startPlane(t, controlplane.Options{})
	}
	return &Kube{t, shared.planes[name]}
}

// Own returns a control plane that ends with the test.
func Own(t testing.TB, o controlplane.Options) *Kube {
	t.Helper()
	p := startPlane(t, o)
	t.Cleanup(p.Stop)
	return &Kube{t, p}
}

// HasPolicies tells whether ValidatingAdmissionPolicies are served, as from Kubernetes 1.30.
func (k *Kube) HasPolicies() bool {
	catalog, err := k.Conn.Discover(context.Background(), nil)
	require.NoError(k.t, err)
	return catalog.Kind(owned.Policy.GroupKind) != nil
}

// NoPolicies is why a test of them is skipped on a server without.
const NoPolicies = "this Kubernetes has no ValidatingAdmissionPolicy"

// Resource returns the admin's client for an object's kind, version and namespace.
func (k *Kube) Resource(o *Object) dynamic.ResourceInterface {
	k.t.Helper()
	gvk := o.GroupVersionKind()
	var kind *model.Kind
	Until(k.t, gvk.Kind+" to be served", func() bool {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		kind = k.catalog.Kind(model.GroupKind(gvk.GroupKind()))
		if kind == nil {
			k.catalog, _ = k.Conn.Discover(context.Background(), k.catalog)
		}
		return kind != nil
	})
	return k.Conn.Dynamic.Resource(gvk.GroupVersion().WithResource(kind.Resource)).Namespace(o.GetNamespace())
}

// Create makes an object as a stranger.
func (k *Kube) Create(o *Object) *Object {
	k.t.Helper()
	return k.CreateAs(Stranger, o)
}

// CreateAs makes an object under a field manager.
func (k *Kube) CreateAs(manager string, o *Object) *Object {
	k.t.Helper()
	// A new CRD's instances, and pods in a new namespace, are refused for a moment.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		made, err := k.Resource(o).Create(context.Background(), o.Unstructured, metav1.CreateOptions{FieldManager: manager})
		if err == nil {
			return &Object{made}
		}
		if (!apierrors.IsNotFound(err) && !apierrors.IsForbidden(err)) || time.Now().After(deadline) {
			require.NoError(k.t, err, "create %s", o)
		}
	}
}

// Patch merges fields, given as YAML, into an object under a field manager.
func (k *Kube) Patch(manager string, o *Object, format string, args ...any) *Object {
	k.t.Helper()
	patch, err := json.Marshal(parse(format, args...))
	require.NoError(k.t, err)
	patched, err := k.Resource(o).Patch(context.Background(), o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
	require.NoError(k.t, err, "patch %s", o)
	return &Object{patched}
}

// Apply is a forced server-side apply under a field manager.
func (k *Kube) Apply(manager string, o *Object) *Object {
	k.t.Helper()
	applied, err := k.Resource(o).Apply(context.Background(), o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: manager, Force: true})
	require.NoError(k.t, err, "apply %s", o)
	return &Object{applied}
}

// TryDelete sends a DELETE by name, and returns the answer.
func (k *Kube) TryDelete(o *Object) error {
	return k.Resource(o).Delete(context.Background(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// Delete deletes objects by name.
func (k *Kube) Delete(objects ...*Object) {
	k.t.Helper()
	for _, o := range objects {
		require.NoError(k.t, k.TryDelete(o), "delete %s", o)
	}
}

// Get returns whatever has the object's name now, or nil.
func (k *Kube) Get(o *Object) *Object {
	k.t.Helper()
	live, err := k.Resource(o).Get(context.Background(), o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(k.t, err, "get %s", o)
	return &Object{live}
}

// List returns the objects of the example's kind and namespace that a label selector chooses.
func (k *Kube) List(example *Object, selector string) (objects []*Object) {
	k.t.Helper()
	list, err := k.Resource(example).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(k.t, err)
	for i := range list.Items {
		objects = append(objects, &Object{&list.Items[i]})
	}
	return objects
}

// Await returns an object once something has made it.
func (k *Kube) Await(o *Object) (live *Object) {
	k.t.Helper()
	Until(k.t, o.String()+" to exist", func() bool { live = k.Get(o); return live != nil })
	return live
}

// NewNamespace makes a namespace as a stranger, and returns its name.
func (k *Kube) NewNamespace() string {
	k.t.Helper()
	return k.Create(Namespace(Name())).GetName()
}

// Alive tells whether an object still has its UID and is not terminating.
func (k *Kube) Alive(o *Object) bool {
	k.t.Helper()
	live := k.Get(o)
	return live != nil && live.GetUID() == o.GetUID() && live.GetDeletionTimestamp() == nil
}

// AwaitGone waits until no object has any of these UIDs.
func (k *Kube) AwaitGone(objects ...*Object) {
	k.t.Helper()
	require.NotEmpty(k.t, objects)
	for _, o := range objects {
		Until(k.t, o.String()+" to go", func() bool { live := k.Get(o); return live == nil || live.GetUID() != o.GetUID() })
	}
}

// AssertAlive checks that the objects stay, once Kubernetes' own collector has
// had its turn: it has dealt with an orphan that is made now.
func (k *Kube) AssertAlive(objects ...*Object) {
	k.t.Helper()
	require.NotEmpty(k.t, objects)
	for range 2 {
		k.AwaitGone(k.Create(ConfigMap(metav1.NamespaceDefault, Name()).With(
			"metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: none, uid: %s}]}", Name())))
	}
	for _, o := range objects {
		assert.True(k.t, k.Alive(o), "%s was deleted", o)
	}
}

// KubeconfigSecret returns a Secret in Home, not yet created, with a kubeconfig under "value".
func (k *Kube) KubeconfigSecret(name string, config *rest.Config) *Object {
	k.t.Helper()
	kubeconfig, err := controlplane.KubeconfigFor(config)
	require.NoError(k.t, err)
	secret := Make("v1", "Secret", Home, name)
	require.NoError(k.t, unstructured.SetNestedField(secret.Object, string(kubeconfig), "stringData", "value"))
	return secret
}

// ConfigFor returns the configuration of a ServiceAccount, with a token that ends with the account.
func (k *Kube) ConfigFor(account *Object) *rest.Config {
	k.t.Helper()
	request := Make("authentication.k8s.io/v1", "TokenRequest", account.GetNamespace(), account.GetName())
	reply, err := k.Resource(account).Create(context.Background(), request.Unstructured, metav1.CreateOptions{}, "token")
	require.NoError(k.t, err)
	config := rest.AnonymousClientConfig(k.Config)
	config.BearerToken = fmt.Sprint((&Object{reply}).Field("status", "token"))
	return config
}

// WriteKubeconfig returns the path of a kubeconfig that lasts as long as the test.
func WriteKubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	kubeconfig, err := controlplane.KubeconfigFor(config)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, kubeconfig, 0o600))
	return path
}
