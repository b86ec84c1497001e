package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatCannotBeCutKeepsItsTaker(t *testing.T) {
	claim := func() *Object { return created(model.PersistentVolumeClaim, "ns", "taken") }
	for name, tc := range map[string]struct {
		taker, taken *Object
		tie          func(taker, taken *Object)
		want         Keep
	}{
		"a deployer would prune a foreign claim": {
			pruning(created(kustomization, "ns", "taker")), foreign(model.PersistentVolumeClaim, "ns", "taken"),
			func(a, b *Object) { mention(b.Live, a.Live) }, Keep{Reason: model.ReasonTakesAlong, Detail: "would prune PersistentVolumeClaim/ns/taken"},
		},
		"a deployer prunes only what goes anyway": {
			pruning(created(kustomization, "ns", "taker")), configMap("taken"), func(a, b *Object) { mention(b.Live, a.Live) }, Keep{},
		},
		"a deployer would prune another cluster": {
			pruning(created(kustomization, "ns", "taker")), configMap("taken"), func(a, _ *Object) { a.Live.Pruner.Remote = true },
			Keep{Reason: model.ReasonTakesAlong, Detail: "its finalizer would prune another cluster"},
		},
		"an operator may delete a kept claim": {
			finalized(created(widget, "ns", "taker"), "example.com/cleanup"), claim(), func(a, b *Object) { b.derivedFrom(a) },
			Keep{Reason: model.ReasonTakesAlong, Detail: "has a finalizer whose operator may delete PersistentVolumeClaim/ns/taken"},
		},
		"with no finalizer the claim is orphaned": {created(widget, "ns", "taker"), claim(), func(a, b *Object) { b.derivedFrom(a) }, Keep{}},
		"a kept token needs its account": {
			created(model.ServiceAccount, "ns", "taker"), created(model.Secret, "ns", "taken").marked(),
			func(a, b *Object) { mention(b.Live, a.Live) }, Keep{model.ReasonInUse, "by Secret/ns/taken", ForNow},
		},
	} {
		tc.tie(tc.taker, tc.taken)
		assert.Equal(t, tc.want, judge(Input{}, tc.taker, tc.taken)["taker"].Keep, name)
	}
}

func TestWhatAnotherDeployerTookOverStaysUnlessThatGoesToo(t *testing.T) {
	takenBy := func(deployer *Object) *Object {
		return configMap("o").with(func(o *Object) { o.TakeOvers = []TakeOver{{Deployers: []*model.Meta{deployer.Live}}} })
	}
	theirs, ours := foreign(kustomization, "ns", "theirs"), created(kustomization, "ns", "ours")
	assert.Equal(t, Keep{Reason: model.ReasonClaimedElsewhere, Detail: "taken over by Kustomization/ns/theirs"}, judge(Input{}, takenBy(theirs), theirs)["o"].Keep)
	assert.Equal(t, model.Delete, judge(Input{}, takenBy(ours), ours)["o"].Action)
}

func TestANamespaceOfUnknownContentKeepsWhatWouldPruneIt(t *testing.T) {
	deployer := pruning(created(kustomization, "other", "deployer"))
	namespace := created(model.Namespace, "", "ns").with(func(o *Object) { o.Content = Content{} })
	mention(namespace.Live, deployer.Live)
	assert.Equal(t, model.ReasonTakesAlong, judge(Input{}, deployer, namespace)["deployer"].Reason)
}

func TestOnlyAMarkerThatTheDeployerHonoursStopsItsPruning(t *testing.T) {
	for exact, want := range map[bool]model.Reason{true: "", false: model.ReasonTakesAlong} {
		deployer, kept := pruning(created(kustomization, "ns", "deployer")), configMap("kept").marked()
		kept.Live.Keep = []model.KeepMarker{{Key: "kustomize.toolkit.fluxcd.io/prune", Exact: exact}}
		mention(kept.Live, deployer.Live)
		assert.Equal(t, want, judge(Input{}, deployer, kept)["deployer"].Reason)
	}
}

func TestAServiceStaysForEndpointsThatAPersonWrote(t *testing.T) {
	for byKubernetes, want := range map[bool]model.Reason{true: "", false: model.ReasonTakesAlong} {
		endpoints := foreign(model.Endpoints, "ns", "web")
		endpoints.Live.UID, endpoints.Live.Writers = "endpoints", []model.Writer{{Owns: model.OwnsBody, Kubernetes: byKubernetes}}
		assert.Equal(t, want, judge(Input{}, created(model.Service, "ns", "web"), endpoints)["web"].Reason)
	}
}
