// Package systems tests the presets and `scan` through the built binary. Helm is
// the real one. Each other system is played by the test, which writes what that
// system writes under its field manager.
package systems

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestMain(m *testing.M) { world.Main(m) }

type object = world.Object

// parallel returns the world of a test that leaves the daemon alone.
func parallel(t *testing.T) *world.World {
	t.Helper()
	t.Parallel()
	return world.New(t)
}

// member returns a control plane that no daemon runs on.
func member(t *testing.T) *world.Kube { return world.Shared(t, "member") }

var ensuring sync.Mutex

// ensure makes an object that several tests need.
func ensure(k *world.Kube, o *object) {
	ensuring.Lock()
	defer ensuring.Unlock()
	if k.Get(o) == nil {
		k.Create(o)
	}
}

// custom installs a kind, and returns an instance that is not yet created.
func custom(k *world.Kube, group, version, kind, namespace, name string) *object {
	scope := "Namespaced"
	if namespace == "" {
		scope = "Cluster"
	}
	crd := world.CRD(group, version, kind, scope)
	ensure(k, crd)
	return world.Make(group+"/"+version, kind, namespace, name)
}

// presetCluster is all that a user has to write. more is YAML to merge into its spec.
func presetCluster(preset, namespace, name, more string) *object {
	return world.Make(v1alpha1.GroupVersion.String(), v1alpha1.Kind, world.Home, world.Name()).
		With("spec: {preset: {name: %s, namespace: %q, cluster: %s}, removal: {gracePeriod: 0s}}", preset, namespace, name).With("spec: {%s}", more)
}

// track follows the cluster of an anchor that exists, and waits until that is Ready.
func track(w *world.World, preset string, anchor *object, more string) *world.Cluster {
	w.T.Helper()
	c := w.Track(presetCluster(preset, anchor.GetNamespace(), anchor.GetName(), more))
	c.Anchor = anchor
	c.AwaitReady()
	return c
}

func createAll(k *world.Kube, manager string, objects ...*object) (made []*object) {
	for _, o := range objects {
		made = append(made, k.CreateAs(manager, o))
	}
	return made
}

func labelled(o *object, key, value string) *object {
	return o.With("metadata: {labels: {%q: %q}}", key, value)
}

func secret(namespace, name string) *object {
	return world.Make("v1", "Secret", namespace, name).With("stringData: {key: value}")
}

func service(namespace, name string) *object {
	return world.Make("v1", "Service", namespace, name).With("spec: {selector: {app: %s}, ports: [{port: 443}]}", name)
}

func statefulSet(namespace, name string, replicas int) *object {
	o := world.Deployment(namespace, name, replicas)
	o.SetKind("StatefulSet")
	return o
}

func everything(name string) *object {
	return world.RBAC("ClusterRole", "", name).With(`rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
}

// assertKept checks the receipt, and that the objects are still there.
func assertKept(c *world.Cluster, reason model.Reason, objects ...*object) {
	c.T.Helper()
	receipt := c.ByUID("receipt")
	for _, o := range objects {
		assert.Equal(c.T, string(reason), receipt[o.UID()].Reason, fmt.Sprint(o, ": ", receipt[o.UID()].Detail))
	}
	c.Target.AssertAlive(objects...)
}
