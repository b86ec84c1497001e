package observe

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

func TestEachObjectIsInOneReadingThatWouldListIt(t *testing.T) {
	kind := &model.Kind{GroupKind: model.ConfigMap, Version: "v1", Resource: "configmaps", Namespaced: true, Builtin: true}
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		rules := &match.Rules{}
		for _, set := range []map[string]string{{"a": "1"}, {"a": "2"}, {"a": ""}, {"a": "3", "b": "1"}, {"a": "4", "b": "2"}} {
			rules.All = append(rules.All, &match.Rule{Rule: v1alpha1.Rule{Labels: set}})
		}
		view, labelsOf, share := graph.NewIndex(), map[string]labels.Set{}, 1+rng.IntN(40)
		var wanted []*model.Meta
		for i := range 300 {
			o := &metav1.ObjectMeta{UID: types.UID(fmt.Sprint(i)), Name: fmt.Sprint(i), Namespace: fmt.Sprint("n", rng.IntN(3)), ResourceVersion: fmt.Sprint(1 + rng.IntN(1000))}
			if rule := rng.IntN(20); rule < len(rules.All) {
				o.Labels = rules.All[rule].Labels
			}
			m := MetaOf(kind, o)
			view.Add(m)
			labelsOf[m.UID] = o.Labels
			if i == 0 || rng.IntN(share) == 0 || (o.Labels != nil && seed%2 == 0) {
				wanted = append(wanted, m)
			}
		}
		var covered []*model.Meta
		for _, r := range planReadings(view, wanted, markersOf(wanted, rules)) {
			selector, err := labels.Parse(r.options.LabelSelector)
			require.NoError(t, err)
			for _, m := range r.objects {
				listed := slices.Contains([]string{"", m.Namespace}, r.namespace) && slices.Contains([]string{"", kube.NameSelector(m.Name)}, r.options.FieldSelector)
				require.True(t, listed && selector.Matches(labelsOf[m.UID]) && !kube.Newer(m.ResourceVersion, r.options.ResourceVersion), "seed %d: %+v", seed, r.options)
			}
			covered = append(covered, r.objects...)
		}
		require.Len(t, covered, len(wanted), seed)
		require.Subset(t, covered, wanted[:1], seed)
	}
}
