package scan

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// tracking says what the TrackedClusters cover. Their phase does not matter:
// only a daemon's store knows what was adopted, released or put on hold.
type tracking struct {
	roster roster.Roster
	// narrowed holds the TrackedCluster of each cluster whose preset's rules an operator has replaced, and so released the rest.
	narrowed map[string]model.Key
	phases   map[model.Key]model.Phase
}

// trackedClusters returns an empty tracking along with an error.
func (s *scanner) trackedClusters(ctx context.Context) (*tracking, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	clusters, err := roster.List(ctx, s.Conn, metav1.NamespaceAll)
	// The list is tried even if the kind was not served, in case a daemon has started since.
	if s.catalog.Kind(model.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.Kind}) == nil && s.catalog.Broken[v1alpha1.Group] == nil {
		err = nil
	}
	return newTracking(clusters, s.id), err
}

// newTracking takes the identity of the server that is scanned, or "".
func newTracking(clusters []*v1alpha1.TrackedCluster, server string) *tracking {
	t := &tracking{narrowed: map[string]model.Key{}, phases: map[model.Key]model.Phase{}}
	for _, tc := range clusters {
		spec, pinned := preset.ResolveOrOwn(tc), tc.Status.TargetID
		if spec.Remote() && server != "" && pinned != server && strings.HasPrefix(pinned, metav1.NamespaceSystem+"/") {
			continue // its objects are known to be on another server
		}
		t.roster.Set(tc)
		t.phases[roster.KeyOf(tc)] = model.Phase(tc.Status.Phase)
		if tc.Spec.Preset == nil || len(tc.Spec.Match) == 0 {
			continue
		}
		if p, err := preset.Get(tc.Spec.Preset.Name); err == nil {
			t.narrowed[p.Name+"/"+p.ClusterOf(tc).String()] = roster.KeyOf(tc)
		}
	}
	return t
}

// covering names a TrackedCluster that covers an object of a cluster, if one does.
func (t *tracking) covering(cluster string, m *model.Meta) (key model.Key, covered bool) {
	if matching := t.roster.Matching(m); len(matching) > 0 {
		return matching[0].Key, true
	}
	key, covered = t.narrowed[cluster]
	return key, covered
}
