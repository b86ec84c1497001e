package mirror

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

var widget = model.GroupKind{Group: "example.com", Kind: "Widget"}

func TestMerge(t *testing.T) {
	const (
		ab    = `{"f:spec": {"f:a": {}, "f:b": {}}}`
		items = `{"f:items": {'k:{"port":1}': {".": {}, "f:port": {}, "f:v": {}}}}`
	)
	for name, tc := range map[string]struct {
		want, live, result string
		owners             map[string]string
		stale, adopted     bool
	}{
		"a default stays": {
			want: "spec: {a: 1}", live: "spec: {a: 1, b: 2}", result: "spec: {a: 1, b: 2}", owners: map[string]string{v1alpha1.SyncManager: ab},
		},
		"what admission changed stays": {
			want: "spec: {a: 1}", live: "spec: {a: 9}", result: "spec: {a: 9}", owners: map[string]string{v1alpha1.SyncManager: ab},
		},
		"what the source dropped goes, and what the server allocated stays": {
			want: "spec: {a: 1}", live: "spec: {a: 9, b: 2, ip: 3}", result: "spec: {a: 1, ip: 3}", owners: map[string]string{v1alpha1.SyncManager: ab}, stale: true,
		},
		"an edit is undone": {
			want: "spec: {a: 1, c: 3}", live: "spec: {a: 9, b: 2}, status: {s: 1}", result: "spec: {a: 1, c: 3}, status: {s: 1}", owners: map[string]string{"kubectl-edit": ab},
		},
		"Kubernetes' own controllers make no edits": {
			want: "spec: {a: 1}", live: "spec: {a: 9, b: 2}", result: "spec: {a: 9, b: 2}", owners: map[string]string{"kube-controller-manager": ab},
		},
		"an adopted object keeps its maker's other fields": {
			want: "spec: {a: 1}", live: "spec: {a: 9, b: 2}", result: "spec: {a: 1, b: 2}", owners: map[string]string{"helm": ab}, stale: true, adopted: true,
		},
		"an atomic map is replaced whole": {
			want: "selector: {a: 1}", live: "selector: {b: 2}", result: "selector: {a: 1}", owners: map[string]string{"helm": `{"f:selector": {}}`}, stale: true, adopted: true,
		},
		"an injected item keeps its place, and an added one goes": {
			want: "items: [{port: 1, v: 2}, {port: 4}]", live: "items: [{port: 0}, {port: 1, v: 1, node: 7}, {port: 2}]", result: "items: [{port: 0}, {port: 1, v: 2, node: 7}, {port: 4}]",
			owners: map[string]string{v1alpha1.SyncManager: items, "kubectl-edit": `{"f:items": {'k:{"port":2}': {".": {}}}}`}, stale: true,
		},
		"with no owners known, the source's is all there is": {want: "spec: {a: 1}", live: "spec: {a: 1, b: 2}", result: "spec: {a: 1}"},
	} {
		t.Run(name, func(t *testing.T) {
			want, live := parse(t, "%s", tc.want), parse(t, "%s", tc.live)
			var entries []any
			for manager, fields := range tc.owners {
				entries = append(entries, parse(t, "manager: %s, fieldsV1: %s", manager, fields).Object)
			}
			live.Object["metadata"] = map[string]any{"managedFields": entries}
			annotate(want, digestAnnotation, "new")
			annotate(live, digestAnnotation, map[bool]string{true: "old", false: "new"}[tc.stale])
			merged := merge(widget, want, live, tc.adopted)
			delete(merged.Object, "metadata")
			assert.Equal(t, parse(t, "%s", tc.result), merged)
		})
	}
}

func TestAKeepMarkerOnTheTargetOutranksTheSourcesValue(t *testing.T) {
	const key = "argocd.argoproj.io/sync-options"
	live := map[string]string{key: "Delete=false"}
	mergeMetadata(map[string]string{key: "Validate=false"}, live, nil)
	assert.Equal(t, "Delete=false", live[key])
}

// The API server's own field manager keeps the books, while the source and an editor change things at random.
func TestOneMergeRepairsAnyHistoryAndASecondChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var tree func(depth int) map[string]any
	tree = func(depth int) map[string]any {
		fields := map[string]any{"always": int64(random.IntN(2))}
		for range random.IntN(4) {
			switch n := random.IntN(3); {
			case depth > 0 && random.IntN(2) == 0:
				fields[fmt.Sprint("map", n)] = tree(depth - 1)
			case random.IntN(2) == 0:
				fields[fmt.Sprint("list", n)] = []any{int64(random.IntN(2)), "x"}[:1+random.IntN(2)]
			default:
				fields[fmt.Sprint("value", n)] = int64(random.IntN(2))
			}
		}
		return fields
	}
	gvk := schema.GroupVersionKind{Group: widget.Group, Version: "v1", Kind: widget.Kind}
	books := managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), gvk)
	write := func(live, next *object, manager string) *object {
		written, err := books.Update(live, next.DeepCopy(), manager)
		require.NoError(t, err)
		return written.(*object)
	}
	l := layoutOf(dev, &v1alpha1.Sync{}, "")
	translation := func() *object {
		source := &object{Object: map[string]any{"spec": tree(2)}}
		source.SetGroupVersionKind(gvk)
		source.SetName("one")
		want := l.translate(widget, source)
		l.stamp(want, source, "id")
		return want
	}
	for range 100 {
		want, empty := translation(), &object{}
		empty.SetGroupVersionKind(gvk)
		live := write(empty, want, v1alpha1.SyncManager)
		for range 5 {
			if random.IntN(2) == 0 {
				want = translation()
			}
			if random.IntN(2) == 0 {
				edited := live.DeepCopy()
				edited.Object["spec"] = runtime.DeepCopyJSON(tree(2))
				live = write(live, edited, "kubectl-edit")
			}
			live = write(live, merge(widget, want, live, false), v1alpha1.SyncManager)
			require.Equal(t, bodyOf(want), bodyOf(live))
			require.Equal(t, live, merge(widget, want, live, false))
		}
	}
}
