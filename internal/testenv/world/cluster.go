package world

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// Cluster is a tracked cluster, and the system that creates objects for it.
type Cluster struct {
	*World
	Name string
	// Path is the cluster's in the API.
	Path string
	// Tracked is its TrackedCluster.
	Tracked, Anchor *Object
	// Target is where the system creates objects. It starts as the home control plane.
	Target *Kube
}

// TrackedCluster returns one, not yet created, whose anchor is the ConfigMap of
// its name, whose marker is Marker, and which has no grace period.
func TrackedCluster(namespace, name string) *Object {
	return Make(v1alpha1.GroupVersion.String(), v1alpha1.Kind, namespace, name).With(
		"spec: {anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %s, name: %[2]s}], match: [{labels: {%s: %[2]s}, managers: [%[4]s]}], removal: {gracePeriod: 0s}}",
		namespace, name, Marker, Manager)
}

// Cluster makes a new one in Home, and waits until it is Ready. spec is YAML to merge into the default.
func (w *World) Cluster(spec string, args ...any) *Cluster {
	w.T.Helper()
	name := Name()
	anchor := w.Create(ConfigMap(Home, name))
	c := w.Track(TrackedCluster(Home, name).With("spec: {%s}", fmt.Sprintf(spec, args...)))
	c.Anchor = anchor
	c.AwaitReady()
	return c
}

// Track creates a TrackedCluster, and waits for nothing.
func (w *World) Track(tc *Object) *Cluster {
	w.T.Helper()
	return &Cluster{World: w, Name: tc.GetName(), Path: "/clusters/" + tc.GetNamespace() + "/" + tc.GetName(), Tracked: w.Create(tc), Target: w.Kube}
}

// Status reads the TrackedCluster's.
func (c *Cluster) Status() v1alpha1.Status {
	c.T.Helper()
	var tc v1alpha1.TrackedCluster
	require.NoError(c.T, runtime.DefaultUnstructuredConverter.FromUnstructured(c.Get(c.Tracked).Object, &tc))
	return tc.Status
}

// Phase reads the TrackedCluster's.
func (c *Cluster) Phase() model.Phase { return model.Phase(c.Status().Phase) }

func (c *Cluster) await(what string, test func(v1alpha1.Status) bool) (status v1alpha1.Status) {
	c.T.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(25 * time.Millisecond) {
		status = c.Status()
		if test(status) {
			return status
		}
		require.True(c.T, time.Now().Before(deadline), "timed out waiting for %s to be %s: %+v", c.Name, what, status)
	}
}

// AwaitPhase waits for one.
func (c *Cluster) AwaitPhase(phase model.Phase) v1alpha1.Status {
	c.T.Helper()
	return c.await(string(phase), func(s v1alpha1.Status) bool { return s.Phase == string(phase) })
}

// AwaitCondition waits for a condition to be true or false, with a reason unless that is "".
func (c *Cluster) AwaitCondition(kind string, holds bool, reason string) metav1.Condition {
	c.T.Helper()
	status := c.await(fmt.Sprint(kind, "=", holds, " ", reason), func(s v1alpha1.Status) bool {
		found := meta.FindStatusCondition(s.Conditions, kind)
		return found != nil && (found.Status == metav1.ConditionTrue) == holds && (reason == "" || found.Reason == reason)
	})
	return *meta.FindStatusCondition(status.Conditions, kind)
}

// AwaitReady waits for Ready.
func (c *Cluster) AwaitReady() {
	c.T.Helper()
	c.AwaitCondition(v1alpha1.ConditionReady, true, "")
}

// Marker is the patch that marks an object as this cluster's.
func (c *Cluster) Marker() string { return fmt.Sprintf("metadata: {labels: {%s: %s}}", Marker, c.Name) }

// Spawn has the system create an object.
func (c *Cluster) Spawn(o *Object) *Object {
	c.T.Helper()
	return c.Target.CreateAs(Manager, o.With("%s", c.Marker()))
}

// Install is Spawn for several, and waits until they are recorded.
func (c *Cluster) Install(objects ...*Object) (made []*Object) {
	c.T.Helper()
	for _, o := range objects {
		made = append(made, c.Spawn(o))
	}
	c.AwaitRecorded(made...)
	return made
}

// One is Install for one.
func (c *Cluster) One(o *Object) *Object {
	c.T.Helper()
	return c.Install(o)[0]
}

// Adopt has the system take over an object that exists.
func (c *Cluster) Adopt(o *Object) *Object {
	c.T.Helper()
	return c.Target.Patch(Manager, o, "%s", c.Marker())
}

// AwaitRecorded waits until the inventory has the objects.
func (c *Cluster) AwaitRecorded(objects ...*Object) {
	c.T.Helper()
	Until(c.T, fmt.Sprintf("%.200s to be recorded", fmt.Sprint(objects)), func() bool {
		rows := c.ByUID("objects")
		return !slices.ContainsFunc(objects, func(o *Object) bool { return rows[o.UID()].UID == "" })
	})
}

// ByUID returns one of the cluster's lists: objects, plan or receipt.
func (c *Cluster) ByUID(list string) map[string]Row {
	c.T.Helper()
	rows := map[string]Row{}
	for _, row := range c.Daemon.Rows(c.Path + "/" + list) {
		rows[row.UID] = row
	}
	return rows
}

// Row returns an object's line in one of the cluster's lists, or an empty one.
func (c *Cluster) Row(list string, o *Object) Row {
	c.T.Helper()
	return c.ByUID(list)[o.UID()]
}

// Remove deletes the anchor, and waits for Removed.
func (c *Cluster) Remove() {
	c.T.Helper()
	c.Delete(c.Anchor)
	c.AwaitPhase(model.Removed)
}
