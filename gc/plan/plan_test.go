package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestAnObjectByItself(t *testing.T) {
	set := func(change func(*Object)) *Object { return configMap("o").with(change) }
	snapshot := model.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}
	for name, tc := range map[string]struct {
		object *Object
		policy Policy
		want   model.Reason
		term   Term
	}{
		"what the system created goes":           {object: configMap("o")},
		"adopted stays":                          {object: configMap("o").from(model.Adopted), want: model.ReasonAdopted},
		"unproven stays":                         {object: configMap("o").from(model.Unproven), want: model.ReasonUnproven},
		"an unset origin is unproven":            {object: configMap("o").from(""), want: model.ReasonUnproven},
		"released stays":                         {object: set(func(o *Object) { o.State = model.Released }), want: model.ReasonReleased},
		"the live object overrules the record":   {object: set(func(o *Object) { o.Untied = "no marker" }), want: model.ReasonReleased},
		"a keep marker holds":                    {object: configMap("o").marked(), want: model.ReasonKeepMarker},
		"a keep marker ends an unproven leak":    {object: configMap("o").from(model.Unproven).marked(), want: model.ReasonKeepMarker},
		"another cluster keeps it for now":       {object: set(func(o *Object) { o.OtherOwner.Name = "a/b" }), want: model.ReasonClaimedElsewhere, term: ForNow},
		"an unchecked owner's say is a leak":     {object: set(func(o *Object) { o.OtherOwner = OtherOwner{"a/b", true} }), want: model.ReasonUnverified, term: ForNow},
		"unknown never deletes":                  {object: configMap("o").unread(), want: model.ReasonUnreachable, term: Blocking},
		"adopted needs no read":                  {object: configMap("o").from(model.Adopted).unread(), want: model.ReasonAdopted},
		"a claim stays":                          {object: created(model.PersistentVolumeClaim, "ns", "o"), want: model.ReasonVolume},
		"a snapshot stays":                       {object: created(snapshot, "ns", "o"), want: model.ReasonVolume},
		"a volume goes with deleteVolumes":       {object: created(model.PersistentVolume, "", "o"), policy: Policy{DeleteVolumes: true}},
		"a CRD stays":                            {object: created(model.CRD, "", "o"), want: model.ReasonCRD},
		"an empty CRD goes with deleteCRDs":      {object: created(model.CRD, "", "o"), policy: Policy{DeleteCRDs: true}},
		"a built-in namespace stays":             {object: created(model.Namespace, "", "kube-system"), want: model.ReasonSystem},
		"a Node stays":                           {object: created(model.Node, "", "o"), want: model.ReasonSystem},
		"inventoryd's own stays":                 {object: set(func(o *Object) { o.Own = true }), want: model.ReasonSystem},
		"an anchor stays for now":                {object: set(func(o *Object) { o.Anchor = true }), want: model.ReasonSystem, term: ForNow},
		"a kind that is left to the system":      {object: created(widget, "ns", "o"), policy: Policy{Leave: model.ParseKindNames([]string{"*.example.com"})}, want: model.ReasonSystem},
		"a veto keeps everything":                {object: configMap("o"), policy: Policy{Veto: &Keep{Reason: model.ReasonSystem, Detail: "x"}}, want: model.ReasonSystem},
		"a veto that cannot be ruled out blocks": {object: configMap("o"), policy: Policy{Veto: &Keep{model.ReasonDenied, "x", Blocking}}, want: model.ReasonDenied, term: Blocking},
		"an exclusion keeps it":                  {object: set(func(o *Object) { o.Excluded = &Keep{Reason: model.ReasonLate} }), want: model.ReasonLate},
	} {
		t.Run(name, func(t *testing.T) {
			v := ordered(Input{Policy: tc.policy}, tc.object)[0]
			assert.Equal(t, tc.want, v.Reason)
			assert.Equal(t, tc.term, v.Term)
			assert.Equal(t, tc.want == "", v.Action == model.Delete)
		})
	}
}

func TestWhatIsGoneNeedsNothing(t *testing.T) {
	v := judge(Input{}, configMap("o").unread().with(func(o *Object) { o.Absent = true }))["o"]
	assert.Equal(t, model.None, v.Action)
}
