package match

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestTheIndexAgreesWithTheRules(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	word := func() string { return []string{"a", "ab", "b"}[rng.IntN(3)] }
	maybe := func(values ...string) []string { return values[:max(0, rng.IntN(3*len(values))-2*len(values)+1)] }
	kind := &model.Kind{GroupKind: model.ConfigMap, Resource: "configmaps", Namespaced: true}

	var index Index[int]
	all, hits := map[int]*Rules{}, 0
	for range 2000 {
		rule := v1alpha1.Rule{Names: maybe(word(), word()+"*"), Namespaces: maybe(word(), word()), OwnedByAnchor: rng.IntN(5) == 0, Labels: map[string]string{}}
		for _, key := range maybe("x", "y") {
			rule.Labels[key] = word()
		}
		owner := rng.IntN(12)
		all[owner] = Compile(model.Key{}, &v1alpha1.Spec{Match: []v1alpha1.Rule{rule}}, maybe(word()))
		if rng.IntN(5) == 0 {
			delete(all, owner)
		}
		index.Set(owner, all[owner])

		m := &model.Meta{Kind: kind, Name: word(), Namespace: word()}
		m.Fields, m.Owners = []model.Field{{Mark: model.Label("x", word())}, {Mark: model.Label("y", word())}}, []model.Owner{{UID: word()}}
		var want []int
		for owner, rules := range all {
			if rules.Matches(m) {
				want = append(want, owner)
			}
		}
		require.ElementsMatch(t, want, index.Matching(m))
		hits += len(want)
	}
	assert.Greater(t, hits, 1000)
}

func TestClustersThatShareALabelAreFiledApart(t *testing.T) {
	var index Index[int]
	for i := range 1000 {
		rule := v1alpha1.Rule{Labels: map[string]string{"managed": "true"}, Annotations: map[string]string{"cluster": fmt.Sprint(i)}}
		index.Set(i, Compile(model.Key{Name: fmt.Sprint(i)}, &v1alpha1.Spec{Match: []v1alpha1.Rule{rule}}, nil))
	}
	for _, bucket := range index.buckets {
		require.LessOrEqual(t, len(bucket), 2)
	}
}

func TestOnlyACopiedKeepMarkerIsIgnored(t *testing.T) {
	rule := v1alpha1.Rule{Names: []string{"o"}, Managers: []string{"syncer"}, CopiesKeepMarkers: true}
	rules := Compile(model.Key{}, &v1alpha1.Spec{Match: []v1alpha1.Rule{rule}}, nil)
	for writers, counts := range map[model.WriterSet]bool{0b01: false, 0b10: true, 0b11: true, 0: true} {
		m := &model.Meta{Kind: &model.Kind{}, Name: "o", Keep: []model.KeepMarker{{Key: model.KeepKey, Writers: writers}}}
		m.Writers = []model.Writer{{Manager: "syncer"}, {Manager: "kubectl"}}
		_, found := rules.KeepMarker(m)
		assert.Equal(t, counts, found, "owned by %b", writers)
	}
}
