package plan

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

func TestChooseGuarded(t *testing.T) {
	crd, namespace := func() *Object { return created(model.CRD, "", widgets) }, func() *Object { return created(model.Namespace, "", "ns") }
	owning := func(owner, other *Object) []*Object { return []*Object{owner.owns(other), other} }
	takes, owns := Guard{Reason: model.ReasonTakesAlong}, Guard{Reason: model.ReasonTakesAlong, UnlessOrphaning: true}
	shared := Guard{Reason: model.ReasonSharedNamespace}
	for name, tc := range map[string]struct {
		// The first object is the one in question.
		objects func() []*Object
		want    Guard
	}{
		"a CRD with a member's own instance": {func() []*Object { return []*Object{crd(), foreign(widget, "ns", "w")} }, takes},
		"a CRD with the system's instances":  {func() []*Object { return []*Object{crd(), created(widget, "ns", "w")} }, Guard{}},
		"the owner of an adopted object":     {func() []*Object { return owning(configMap("a"), configMap("b").from(model.Adopted)) }, owns},
		"the owner of a marked one":          {func() []*Object { return owning(configMap("a"), configMap("b").marked()) }, owns},
		"the owner of what it made": {func() []*Object {
			a := configMap("a").marked()
			return []*Object{a, configMap("b").derivedFrom(a).marked()}
		}, Guard{}},
		"an owner at any depth": {func() []*Object {
			a := configMap("a")
			return append([]*Object{a}, owning(configMap("b").derivedFrom(a), configMap("c").from(model.Adopted))...)
		}, owns},
		"one of two owners, the other foreign": {func() []*Object {
			b := configMap("b").from(model.Adopted)
			return append(owning(configMap("a"), b), foreign(model.ConfigMap, "ns", "c").owns(b))
		}, Guard{}},
		"an account with another's token": {func() []*Object {
			account, token := created(model.ServiceAccount, "ns", "a"), foreign(model.Secret, "ns", "token")
			mention(token.Live, account.Live)
			return []*Object{account, token}
		}, takes},
		"a namespace with foreign content":     {func() []*Object { return []*Object{namespace(), foreign(model.Secret, "ns", "s")} }, shared},
		"a namespace with the system's volume": {func() []*Object { return []*Object{namespace(), created(model.PersistentVolumeClaim, "ns", "c")} }, shared},
		"a namespace whose foreign content is already going": {func() []*Object {
			return []*Object{namespace(), foreign(model.Secret, "ns", "s").with(func(o *Object) { o.Live.Terminating = true })}
		}, Guard{}},
		"a namespace with an adopted object that is already going": {func() []*Object {
			return []*Object{namespace(), configMap("a").from(model.Adopted).with(func(o *Object) { o.Live.Terminating = true })}
		}, Guard{}},
		"a namespace with the cluster's anchor": {func() []*Object {
			return []*Object{namespace(), configMap("a").with(func(o *Object) { o.Anchor = true })}
		}, Guard{}},
	} {
		t.Run(name, func(t *testing.T) {
			objects := tc.objects()
			got := judge(Input{Policy: Policy{Guarded: true}}, objects...)[objects[0].UID].Guard
			assert.Equal(t, tc.want.Reason != "", got.Detail != "", "it names what would go")
			got.Detail = ""
			assert.Equal(t, tc.want, got)
			assert.Zero(t, judge(Input{}, objects...)[objects[0].UID].Guard, "a cluster with no guard")
		})
	}
}

// In a forest of owners, an object is guarded exactly if it, or something below it, is adopted.
func TestTheGuardCoversExactlyWhatLeadsToAnAdoptedObject(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var objects []*Object
		for i := range 20 {
			o := configMap(strconv.Itoa(i))
			if random.IntN(8) == 0 {
				o.Origin = model.Adopted
			}
			if i > 0 && random.IntN(4) > 0 {
				objects[random.IntN(i)].owns(o)
			}
			objects = append(objects, o)
		}
		verdicts := judge(Input{Policy: Policy{Guarded: true}}, objects...)
		var harmful func(Verdict) bool
		harmful = func(v Verdict) bool {
			for e := range v.Graph.From(v.UID, graph.Takes) {
				if harmful(verdicts[e.To.UID]) {
					return true
				}
			}
			return v.Origin == model.Adopted
		}
		for _, v := range verdicts {
			require.Equal(t, harmful(v), v.Guard.Reason != "", v.Name)
		}
	}
}
