package systems

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

const vclusterMarker = "vcluster.loft.sh/managed-by"

// replay takes a host through the states that a real vcluster left on one. It
// writes what Helm and the syncer wrote, and Kubernetes' controllers do the rest.
type replay struct {
	*world.Kube
	t *testing.T
	// namespace takes the place of team-a.
	namespace string
	// made holds the objects by their UID in the recording.
	made map[types.UID]*object
}

func newReplay(t *testing.T, k *world.Kube) *replay {
	return &replay{k, t, world.Name(), map[types.UID]*object{}}
}

func (r *replay) load(state string) (objects []*object) {
	data, err := os.ReadFile("testdata/vcluster/" + state + ".json")
	require.NoError(r.t, err)
	var list struct{ Items []map[string]any }
	text := strings.NewReplacer("team-a", r.namespace, "705a51d6ab", r.namespace).Replace(string(data))
	require.NoError(r.t, json.Unmarshal([]byte(text), &list))
	for _, item := range list.Items {
		objects = append(objects, &object{Unstructured: &unstructured.Unstructured{Object: item}})
	}
	return objects
}

// maker is empty for what Kubernetes itself made.
func maker(o *object) string {
	for _, entry := range o.GetManagedFields() {
		if entry.Manager != "kube-controller-manager" && entry.Manager != "kube-apiserver" {
			return entry.Manager
		}
	}
	return ""
}

// reach deletes and creates objects until the host is in a recorded state.
func (r *replay) reach(state string) {
	r.t.Helper()
	recorded := r.load(state)
	var leaving []*object
	for uid, o := range r.made {
		if !slices.ContainsFunc(recorded, func(next *object) bool { return next.GetUID() == uid }) {
			leaving = append(leaving, o)
			delete(r.made, uid)
		}
	}
	for _, o := range leaving {
		if len(o.GetOwnerReferences()) == 0 && r.Alive(o) {
			r.Delete(o)
		}
	}
	if len(leaving) > 0 {
		r.AwaitGone(leaving...)
	}
	for _, manager := range []string{"helm", "Helm", "vcluster"} {
		// The namespace comes first, as the cluster-scoped kinds do in a recording.
		for _, o := range recorded {
			if maker(o) == manager && r.made[o.GetUID()] == nil {
				r.made[o.GetUID()] = r.CreateAs(manager, r.rebuild(o))
			}
		}
	}
}

// rebuild gives recorded metadata a body.
func (r *replay) rebuild(recorded *object) *object {
	namespace, name := recorded.GetNamespace(), recorded.GetName()
	o := world.Make(recorded.GetAPIVersion(), recorded.GetKind(), namespace, name)
	switch recorded.GetKind() {
	case "PriorityClass":
		o = world.PriorityClass(name, 1000)
	case "StorageClass":
		o = o.With("provisioner: example.com/none")
	case "PersistentVolume":
		o = o.With("spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /none}, storageClassName: %s}", r.namespace)
	case "PersistentVolumeClaim":
		o = world.Claim(namespace, name).With("spec: {storageClassName: %s}", r.namespace)
	case "Service":
		o = service(namespace, name)
	case "Pod":
		o = o.With("spec: {containers: [{name: c, image: none}]}")
	case "StatefulSet":
		o = statefulSet(namespace, name, 1).With("spec: {template: {metadata: {labels: {release: dev}}}, volumeClaimTemplates: " +
			"[{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}")
	case "RoleBinding", "ClusterRoleBinding":
		o = o.With("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}", strings.TrimSuffix(o.GetKind(), "Binding"), name)
	}
	annotations := recorded.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "pv.kubernetes.io/") })
	owners := recorded.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = r.made[owners[i].UID].GetUID()
	}
	o.SetLabels(recorded.GetLabels())
	o.SetAnnotations(annotations)
	o.SetOwnerReferences(owners)
	return o
}

// copies returns what the syncer has copied, of the given kinds or of all.
func (r *replay) copies(kinds ...string) (copies []*object) {
	for _, o := range r.made {
		if o.GetLabels()[vclusterMarker] != "" && (len(kinds) == 0 || slices.Contains(kinds, o.GetKind())) {
			copies = append(copies, o)
		}
	}
	return copies
}
