package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestANamespaceGoesOnlyIfAllInItDoes(t *testing.T) {
	foreign := func(kind model.GroupKind, name string) *Object { return foreign(kind, "ns", name) }
	terminating, markedLease := foreign(model.Secret, "leaving"), foreign(model.Lease, "l")
	terminating.Live.Terminating, markedLease.Live.Keep = true, []model.KeepMarker{{Key: model.KeepKey}}
	refused := Keep{Reason: model.ReasonUnverified, Detail: "forbidden"}

	for name, tc := range map[string]struct {
		recorded *Object
		foreign  []*Object
		fault    *Keep
		want     Keep
	}{
		"goes with its own content": {recorded: configMap("a")},
		"goes with what every namespace has": {foreign: []*Object{
			foreign(model.ServiceAccount, "default"), foreign(model.ConfigMap, "kube-root-ca.crt"), foreign(model.Lease, "l"),
		}},
		"stays for a foreign object, and names the first": {
			foreign: []*Object{foreign(model.Secret, "z"), foreign(model.Secret, "billing"), terminating},
			want:    Keep{Reason: model.ReasonSharedNamespace, Detail: "holds Secret/ns/billing"},
		},
		"goes with what the spec ignores": {foreign: []*Object{foreign(model.Secret, "pull-secret")}},
		"stays for a kept object":         {recorded: configMap("a").marked(), want: Keep{Reason: model.ReasonSharedNamespace, Detail: "holds ConfigMap/ns/a"}},
		"stays for a keep-marked Lease":   {foreign: []*Object{markedLease}, want: Keep{Reason: model.ReasonSharedNamespace, Detail: "holds Lease/ns/l"}},
		"stays for an adopted Lease": {
			recorded: created(model.Lease, "ns", "l").from(model.Adopted), want: Keep{Reason: model.ReasonSharedNamespace, Detail: "holds Lease/ns/l"},
		},
		"goes later if the foreign object is leaving": {foreign: []*Object{terminating}, want: Keep{model.ReasonSharedNamespace, "holds Secret/ns/leaving", ForNow}},
		"goes later if its object does": {
			recorded: configMap("a").with(func(o *Object) { o.OtherOwner.Name = "b" }), want: Keep{model.ReasonSharedNamespace, "holds ConfigMap/ns/a", ForNow},
		},
		"waits for an object whose delete was refused": {
			recorded: configMap("a").with(func(o *Object) { o.Excluded = &Keep{model.ReasonDenied, "no", Blocking} }),
			want:     Keep{model.ReasonStuck, "waits for ConfigMap/ns/a", Blocking},
		},
		"stays when content is unknown":        {fault: &Keep{}, want: Keep{Reason: model.ReasonUnverified, Detail: "its content was not listed"}},
		"stays when content may not be listed": {fault: &refused, want: refused},
		"is no leak if it is shared anyway": {
			fault: &refused, foreign: []*Object{foreign(model.Secret, "s")}, want: Keep{Reason: model.ReasonSharedNamespace, Detail: "holds Secret/ns/s"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ns := created(model.Namespace, "", "ns")
			objects := append([]*Object{ns}, tc.foreign...)
			if tc.recorded != nil {
				objects = append(objects, tc.recorded)
			}
			if tc.fault != nil {
				ns.Content.Complete, ns.Content.Fault = false, *tc.fault
			}
			assert.Equal(t, tc.want, judge(Input{Policy: Policy{IgnoreInNamespace: []NamedKind{{model.ParseKindName("secrets"), "pull-*"}}}}, objects...)["ns"].Keep)
		})
	}
}

func TestACRDGoesOnlyIfAllItsInstancesDo(t *testing.T) {
	in, ours, crd := Input{Policy: Policy{DeleteCRDs: true}}, created(widget, "ns", "ours"), created(model.CRD, "", widgets)
	assert.Equal(t, model.Delete, judge(in, ours, crd)[widgets].Action)
	v := judge(in, ours, crd, foreign(widget, "other", "theirs"))[widgets]
	assert.Equal(t, Keep{Reason: model.ReasonCRD, Detail: "has the instance Widget/other/theirs"}, v.Keep)
}

func TestANamespaceStaysForARecordThatNoListShows(t *testing.T) {
	unserved := created(widget, "ns", "w").unread()
	assert.Equal(t, Keep{model.ReasonStuck, "waits for Widget/ns/w", Blocking}, judge(Input{}, created(model.Namespace, "", "ns"), unserved)["ns"].Keep)
	assert.Equal(t, model.ReasonSharedNamespace, judge(Input{}, created(model.Namespace, "", "ns"), unserved.from(model.Adopted))["ns"].Reason)
}
