package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestDerivedObjectsShareTheirRootsFate(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*Object)
		want   model.Reason
		// gone is the reason once the root itself has gone.
		gone model.Reason
	}{
		"created":     {func(*Object) {}, "", ""},
		"adopted":     {func(o *Object) { o.from(model.Adopted) }, model.ReasonAdopted, model.ReasonAdopted},
		"unproven":    {func(o *Object) { o.from(model.Unproven) }, model.ReasonUnproven, model.ReasonUnproven},
		"released":    {func(o *Object) { o.State, o.Disowned = model.Released, true }, model.ReasonReleased, model.ReasonReleased},
		"keep-marked": {func(o *Object) { o.marked() }, model.ReasonKeepMarker, ""},
	} {
		t.Run(name, func(t *testing.T) {
			root := created(deployment, "ns", "root").with(tc.change)
			set := created(replicaSet, "ns", "set").derivedFrom(root)
			pod := created(model.Pod, "ns", "pod").derivedFrom(set)
			assert.Equal(t, tc.want, judge(Input{}, pod, set, root)["pod"].Reason)

			root.State = model.Gone
			assert.Equal(t, tc.gone, judge(Input{Ancestors: map[string]*model.Record{"root": root.Record}}, pod, set)["pod"].Reason)
		})
	}
}

func TestDerivedWithNoRootIsUnproven(t *testing.T) {
	a, b := configMap("a"), configMap("b")
	a.derivedFrom(b.derivedFrom(a))
	lost := configMap("lost").derivedFrom(configMap("never recorded"))
	for _, v := range ordered(Input{}, a, b, lost) {
		assert.Equal(t, model.ReasonUnproven, v.Reason, v.UID)
	}
}

func TestASecondOwnerKeepsADerivedObject(t *testing.T) {
	parent := configMap("parent")
	child := configMap("child").derivedFrom(parent)
	verdicts := judge(Input{}, parent, child, foreign(model.Secret, "ns", "theirs").owns(child))
	assert.Equal(t, Keep{model.ReasonInUse, "also owned by Secret/ns/theirs", ForNow}, verdicts["child"].Keep)
	assert.True(t, verdicts["parent"].Orphan)
}

func TestAnUnmarkedChildOfTheSystemsIsReleasedWithItsOwner(t *testing.T) {
	owner := configMap("owner").from(model.Adopted)
	child := func(name string, marked bool) *Object {
		return configMap(name).with(func(o *Object) { o.Parent, o.Marked = "owner", marked })
	}
	assert.Equal(t, model.Delete, judge(Input{}, owner, child("unmarked", false))["unmarked"].Action)

	owner.State, owner.Disowned = model.Released, true
	verdicts := judge(Input{}, owner, child("unmarked", false), child("marked", true))
	assert.Equal(t, model.ReasonReleased, verdicts["unmarked"].Reason)
	assert.Equal(t, model.Delete, verdicts["marked"].Action)
}

func TestWhatAnAnchorMadeDoesNotStayForItsSake(t *testing.T) {
	set := created(model.StatefulSet, "ns", "set").with(func(o *Object) { o.Anchor = true })
	claim := created(model.PersistentVolumeClaim, "ns", "data").with(func(o *Object) { o.Origin, o.Parent, o.ByName = model.Derived, "set", true })
	policy := Policy{DeleteVolumes: true}
	assert.Equal(t, model.Delete, judge(Input{Policy: policy, Anchors: []*model.Meta{set.Live}}, set, claim)["data"].Action)
	assert.Equal(t, model.Keep, judge(Input{Policy: policy}, set, claim)["data"].Action, "in a plan for a cluster that lives on")
	set.Live.Terminating = true
	assert.Equal(t, ForNow, judge(Input{Policy: policy, Anchors: []*model.Meta{set.Live}}, set, claim)["data"].Term, "while the anchor lingers")
}
