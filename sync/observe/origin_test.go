package observe

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

const (
	birth = 1_700_000_000

	marker = `"f:labels":{"f:cluster":{}}`
	ref    = `"f:ownerReferences":{"k:{\"uid\":\"owner\"}":{}}`
	note   = `"f:annotations":{"f:note":{}}`
)

var configMaps = &model.Kind{GroupKind: model.ConfigMap, Resource: "configmaps", Namespaced: true}

// wrote returns an entry from some seconds after the object's creation.
func wrote(manager string, after int64, metadata string, body bool) metav1.ManagedFieldsEntry {
	fields := fmt.Sprintf(`{"f:metadata":{%s}}`, metadata)
	if body {
		fields = `{"f:data":{},` + fields[1:]
	}
	entry := metav1.ManagedFieldsEntry{Manager: manager, Time: new(metav1.NewTime(time.Unix(birth+after, 0))), FieldsV1: &metav1.FieldsV1{}}
	entry.FieldsV1.SetRawString(fields)
	return entry
}

func ofStatus(entry metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	entry.Subresource = "status"
	return entry
}

type entries = []metav1.ManagedFieldsEntry

func object(marked bool, controller *bool, writers entries) *model.Meta {
	o := &metav1.ObjectMeta{Name: "o", Namespace: "ns", UID: "o", CreationTimestamp: metav1.NewTime(time.Unix(birth, 0)), ManagedFields: writers}
	if marked {
		o.Labels = map[string]string{"cluster": "dev"}
	}
	if controller != nil {
		o.OwnerReferences = []metav1.OwnerReference{{UID: "owner", Controller: controller}}
	}
	return MetaOf(configMaps, o)
}

func TestEvidence(t *testing.T) {
	labelled := v1alpha1.Rule{Labels: map[string]string{"cluster": "dev"}, Managers: []string{"system"}}
	neverAdopts, named := labelled, v1alpha1.Rule{Names: []string{"o"}, Managers: []string{"system"}, NeverAdopts: true}
	neverAdopts.NeverAdopts = true
	kcm := model.ControllerManager

	for name, tc := range map[string]struct {
		rule     *v1alpha1.Rule
		born     bool
		unmarked bool
		// controller is nil if it has no recorded owner. younger makes that owner so.
		controller *bool
		younger    bool
		writers    entries
		want       model.Origin
	}{
		"born of the system":                 {born: true, writers: entries{wrote("system", 0, marker, true)}, want: model.Created},
		"born as a copy":                     {born: true, writers: entries{wrote("replicator", 0, marker, true)}, want: model.Unproven},
		"born as a copy under neverAdopts":   {born: true, rule: &neverAdopts, writers: entries{wrote("velero", 0, "", true), wrote("system", 0, marker, false)}, want: model.Unproven},
		"born with no entries":               {born: true, rule: &named, want: model.Unproven},
		"born of a controller":               {born: true, controller: new(false), writers: entries{wrote(kcm, 0, marker+","+ref, true)}, want: model.Derived},
		"born of the system with an owner":   {born: true, unmarked: true, controller: new(true), writers: entries{wrote("system", 0, ref, true)}, want: model.Created},
		"listed, made by the system":         {writers: entries{wrote("system", 1, marker, true), wrote("other", 2, note, false)}, want: model.Created},
		"status and Kubernetes do not count": {writers: entries{wrote("system", 0, marker, true), wrote(kcm, 0, note, true), ofStatus(wrote("other", 0, "", true))}, want: model.Created},
		"listed, marked in the same second":  {writers: entries{wrote("system", 0, marker, false), wrote("other", 0, "", true)}, want: model.Adopted},
		"listed, marked later":               {writers: entries{wrote("system", 60, marker, false), wrote("other", 0, "", true)}, want: model.Adopted},
		"listed, its creator has moved on":   {writers: entries{wrote("system", 0, marker, false), wrote("other", 60, "", true)}, want: model.Unproven},
		"listed, the system has moved on":    {writers: entries{wrote("system", 60, marker, true)}, want: model.Unproven},
		"the same under neverAdopts":         {rule: &neverAdopts, writers: entries{wrote("system", 60, marker, true)}, want: model.Created},
		"a copy under neverAdopts":           {rule: &neverAdopts, writers: entries{wrote("replicator", 0, marker, true), wrote("system", 60, note, false)}, want: model.Unproven},
		"a restore with the old entries":     {rule: &neverAdopts, writers: entries{wrote("system", -3600, marker, true)}, want: model.Unproven},
		"a name that someone else had first": {rule: &named, writers: entries{wrote("other", 0, "", true), wrote("system", 60, note, false)}, want: model.Adopted},
		"listed under its controller":        {unmarked: true, controller: new(true), writers: entries{wrote(kcm, 60, ref, true), wrote("cni", 0, note, false)}, want: model.Derived},
		"listed under a younger controller":  {unmarked: true, controller: new(true), younger: true, writers: entries{wrote(kcm, 0, ref, true)}, want: model.Unproven},
		"listed under a mere owner":          {unmarked: true, controller: new(false), writers: entries{wrote("other", 0, ref, true)}, want: model.Unproven},
		"listed, taken over by a controller": {unmarked: true, controller: new(true), writers: entries{wrote("kubectl", 0, "", true), wrote(kcm, 60, ref, false)}, want: model.Adopted},
	} {
		t.Run(name, func(t *testing.T) {
			rule := labelled
			if tc.rule != nil {
				rule = *tc.rule
			}
			m := object(!tc.unmarked, tc.controller, tc.writers)
			var p *parent
			if m.Born = tc.born; tc.controller != nil {
				if p = (&parent{Record: &model.Record{Ref: model.Ref{UID: "owner"}, Facts: model.Facts{Created: birth}}}); tc.younger {
					p.Created++
				}
			}
			got, evidence := judge(m, match.Compile(model.Key{}, &v1alpha1.Spec{Match: []v1alpha1.Rule{rule}}, nil), p)
			assert.Equal(t, tc.want, got, evidence)
		})
	}
}

func TestFirstSightOutweighsAnyEntry(t *testing.T) {
	rule := v1alpha1.Rule{Labels: map[string]string{"cluster": "dev"}, Managers: []string{"system"}, NeverAdopts: true}
	m := object(true, nil, entries{wrote("system", 0, marker, true)})
	m.Born, m.Earlier = true, &object(false, nil, entries{wrote("system", 0, "", true)}).Sight
	got, _ := judge(m, match.Compile(model.Key{}, &v1alpha1.Spec{Match: []v1alpha1.Rule{rule}}, nil), nil)
	assert.Equal(t, model.Adopted, got)
}

func TestAuthorsOfAWrite(t *testing.T) {
	system := wrote("system", 0, marker, true)
	for name, tc := range map[string]struct {
		before, after entries
		want          []string
	}{
		"an entry's time moves":         {entries{system}, entries{wrote("system", 5, marker, true)}, []string{"system"}},
		"again within the second":       {entries{system}, entries{system}, []string{"system"}},
		"another manager takes a field": {entries{system}, entries{wrote("system", 0, marker, false), wrote("other", 0, "", true)}, []string{"other"}},
		"status is no write":            {entries{system}, entries{system, ofStatus(wrote("system", 5, "", true))}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, tc.want, authorsOf(object(true, nil, tc.before), object(true, nil, tc.after)))
		})
	}
}

func TestMetaKeepsNoValues(t *testing.T) {
	m := MetaOf(configMaps, &metav1.ObjectMeta{
		Labels:      map[string]string{"token": "hunter2"},
		Annotations: map[string]string{"token": "hunter2", "helm.sh/resource-policy": " Keep "},
	})
	assert.NotContains(t, fmt.Sprintf("%+v", m), "hunter2")
	assert.True(t, m.Has(model.Annotation("token", "hunter2")))
	assert.Equal(t, []model.KeepMarker{{Key: "helm.sh/resource-policy"}}, m.Keep)
}
