package scan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// tracking says what the TrackedClusters cover. Their phase does not matter:
// only a daemon's store knows what was adopted, released or put on hold.
type tracking struct {
	index match.Index[*trackedCluster]
	// clusters holds, for each cluster that a preset names, its TrackedCluster.
	clusters map[string]string
}

type trackedCluster struct {
	name       string
	namespaces []string
}

// trackedClusters returns an empty tracking along with an error.
func (s *scanner) trackedClusters(ctx context.Context) (*tracking, error) {
	t := &tracking{clusters: map[string]string{}}
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	list, err := s.Conn.Dynamic.Resource(kube.TrackedClusters).List(ctx, metav1.ListOptions{})
	if err != nil {
		// The list is tried even so, in case a daemon has started since.
		if s.catalog.Kind(model.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.Kind}) == nil && s.catalog.Broken[v1alpha1.Group] == nil {
			return t, nil
		}
		return t, fmt.Errorf("list the TrackedClusters: %w", err)
	}
	for _, item := range list.Items {
		var tc v1alpha1.TrackedCluster
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &tc); err != nil {
			return t, fmt.Errorf("read the TrackedCluster %s/%s: %w", item.GetNamespace(), item.GetName(), err)
		}
		t.add(&tc, s.id)
	}
	return t, nil
}

func (t *tracking) add(tc *v1alpha1.TrackedCluster, server string) {
	spec, err := preset.Resolve(tc)
	if err != nil {
		spec = tc.Spec
	}
	pinned := tc.Status.TargetID
	if spec.Remote() && server != "" && pinned != server && strings.HasPrefix(pinned, metav1.NamespaceSystem+"/") {
		return // its objects are known to be on another server
	}
	key := model.Key{Namespace: tc.Namespace, Name: tc.Name}
	entry := &trackedCluster{"the TrackedCluster " + key.String(), spec.Namespaces()}
	t.index.Set(entry, match.Compile(key, &spec, tc.Status.AnchorUIDs))
	if tc.Spec.Preset == nil {
		return
	}
	// An operator who narrows a preset's rules has released the rest.
	if p, err := preset.Get(tc.Spec.Preset.Name); err == nil && len(tc.Spec.Match) > 0 {
		t.clusters[p.Name+"/"+p.ClusterOf(tc).String()] = entry.name
	}
}

// covering names a TrackedCluster that covers an object of a cluster, or returns "".
func (t *tracking) covering(cluster string, m *model.Meta) string {
	for _, tc := range t.index.Matching(m) {
		if len(tc.namespaces) == 0 || slices.Contains(tc.namespaces, m.Namespace) {
			return tc.name
		}
	}
	return t.clusters[cluster]
}
