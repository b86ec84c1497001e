package preset

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

const anchorUID = "anchor-uid"

// tracked returns a TrackedCluster for team-a/dev with the preset, over the given spec.
func tracked(name string, spec v1alpha1.Spec) *v1alpha1.TrackedCluster {
	spec.Preset = &v1alpha1.Preset{Name: name, Cluster: "dev", Namespace: "team-a"}
	return &v1alpha1.TrackedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "inventoryd-system", Name: "tc"}, Spec: spec}
}

func resolved(t *testing.T, name string, over v1alpha1.Spec) v1alpha1.Spec {
	t.Helper()
	spec, err := Resolve(tracked(name, over))
	require.NoError(t, err)
	return spec
}

// object takes its labels as key, value, key, value.
func object(kind model.GroupKind, namespace, name string, labels ...string) Object {
	o := Object{GroupKind: kind, Namespace: namespace, Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	for pair := range slices.Chunk(labels, 2) {
		o.Labels[pair[0]] = pair[1]
	}
	return o
}

func (o Object) annotated(key, value string) Object {
	o.Annotations[key] = value
	return o
}

func (o Object) ownedBy(owner metav1.OwnerReference) Object {
	o.Owners = append(o.Owners, owner)
	return o
}

// verdict is the strongest thing that a spec's rules say about an object and its maker.
type verdict int

const (
	unmatched verdict = iota
	otherMaker
	mayBeAdopted
	neverAdopted
)

func judge(spec v1alpha1.Spec, o Object, manager string) verdict {
	plural := strings.ToLower(o.Kind)
	if strings.HasSuffix(plural, "ss") {
		plural += "e"
	}
	m := &model.Meta{
		Kind:      &model.Kind{GroupKind: o.GroupKind, Resource: plural + "s", Namespaced: o.Namespace != ""},
		Namespace: o.Namespace, Name: o.Name,
	}
	for k, v := range o.Labels {
		m.Fields = append(m.Fields, model.Field{Mark: model.Label(k, v)})
	}
	for k, v := range o.Annotations {
		m.Fields = append(m.Fields, model.Field{Mark: model.Annotation(k, v)})
	}
	for _, owner := range o.Owners {
		m.Owners = append(m.Owners, model.Owner{UID: string(owner.UID)})
	}
	best := unmatched
	for _, rule := range match.Compile(model.Key{}, &spec, []string{anchorUID}).All {
		switch {
		case !rule.Matches(m, &m.Sight):
		case !match.Name(rule.Managers, manager):
			best = max(best, otherMaker)
		case rule.NeverAdopts:
			best = neverAdopted
		default:
			best = max(best, mayBeAdopted)
		}
	}
	return best
}

type ruleCases map[string]struct {
	object  Object
	manager string
	want    verdict
}

func (cases ruleCases) run(t *testing.T, preset string) {
	spec := resolved(t, preset, v1alpha1.Spec{})
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tc.want, judge(spec, tc.object, tc.manager)) })
	}
}

// alive tells whether a scan that sees these objects takes o's cluster for alive.
func alive(t *testing.T, p Preset, o Object, seen ...Object) bool {
	t.Helper()
	attribution, ok := p.Attribution(o)
	require.True(t, ok, "%s makes no attribution", o.Name)
	census := p.Census()
	for _, s := range seen {
		census.Add(s)
	}
	return census.Alive(attribution)
}

func attributions(p Preset, o Object) bool {
	_, ok := p.Attribution(o)
	return ok
}

func identifies(p Preset, o Object) bool {
	_, ok := p.Identify(o)
	return ok
}
