// Package roster knows the rules and anchors of every TrackedCluster, of whatever
// shard, and so which clusters have a say in an object. It only reads.
package roster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Entry is one TrackedCluster. It never changes once shared.
type Entry struct {
	*v1alpha1.TrackedCluster
	Key model.Key
	// InForce is its spec, with the preset's fields filled in.
	InForce v1alpha1.Spec
	Rules   *match.Rules
	// signs are its anchors, and what its removal waits for.
	signs anchor.Selectors
}

// Roster is safe on any goroutine. Its zero value is empty.
type Roster struct {
	mu           sync.RWMutex
	entries      map[model.Key]*Entry
	rules, signs match.Index[model.Key]
}

// KeyOf names a TrackedCluster's cluster.
func KeyOf(tc *v1alpha1.TrackedCluster) model.Key {
	return model.Key{Namespace: tc.Namespace, Name: tc.Name}
}

// Set adds a TrackedCluster, or replaces an earlier version.
func (r *Roster) Set(tc *v1alpha1.TrackedCluster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[model.Key]*Entry{}
	}
	key := KeyOf(tc)
	if old := r.entries[key]; old != nil && old.UID == tc.UID && old.Generation == tc.Generation && slices.Equal(old.Status.AnchorUIDs, tc.Status.AnchorUIDs) {
		same := *old
		same.TrackedCluster, r.entries[key] = tc, &same
		return
	}
	e := &Entry{TrackedCluster: tc, Key: key, InForce: preset.ResolveOrOwn(tc)}
	signs := slices.Concat(e.InForce.Anchors, e.InForce.Policy().WaitFor)
	e.Rules, e.signs = match.Compile(key, &e.InForce, tc.Status.AnchorUIDs), anchor.SelectorsOf(signs, tc.Namespace)
	r.entries[key] = e
	r.rules.Set(key, e.Rules)

	// The index narrows the search by name and labels, and the selectors have the last word.
	var sieve match.Rules
	for _, sign := range signs {
		sieve.All = append(sieve.All, &match.Rule{Rule: v1alpha1.Rule{Names: strings.Fields(sign.Name)}, Marks: match.Labels(sign.Labels)})
	}
	r.signs.Set(key, &sieve)
}

// Remove forgets a cluster.
func (r *Roster) Remove(key model.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rules.Set(key, nil)
	r.signs.Set(key, nil)
	delete(r.entries, key)
}

// Matching returns the clusters whose rules match an object, wherever their targets are.
func (r *Roster) Matching(m *model.Meta) (found []*Entry) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, key := range r.rules.Matching(m) {
		e := r.entries[key]
		if t := e.InForce.Target; t == nil || len(t.Namespaces) == 0 || slices.Contains(t.Namespaces, m.Namespace) {
			found = append(found, e)
		}
	}
	return found
}

// IsSignOfLife tells whether an object on inventoryd's own API server is, or
// would be, any cluster's anchor, or something that its removal waits for.
func (r *Roster) IsSignOfLife(m *model.Meta) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.ContainsFunc(r.signs.Matching(m), func(key model.Key) bool { return r.entries[key].signs.Selects(m) })
}

// List reads the TrackedClusters of one namespace or, given "", of all.
func List(ctx context.Context, conn *kube.Conn, namespace string) (clusters []*v1alpha1.TrackedCluster, err error) {
	client := conn.Dynamic.Resource(kube.TrackedClusters).Namespace(namespace)
	_, err = kube.EachPage(ctx, metav1.ListOptions{Limit: 500}, client.List, func(page *unstructured.UnstructuredList) error {
		for _, item := range page.Items {
			tc := &v1alpha1.TrackedCluster{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, tc); err != nil {
				return fmt.Errorf("read %s/%s: %w", item.GetNamespace(), item.GetName(), err)
			}
			clusters = append(clusters, tc)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the TrackedClusters: %w", err)
	}
	return clusters, nil
}

// All returns the TrackedClusters, in no order.
func (r *Roster) All() (clusters []*v1alpha1.TrackedCluster) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, e := range r.entries {
		clusters = append(clusters, e.TrackedCluster)
	}
	return clusters
}
