package origin_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/origin"
)

const birth = 1_700_000_000

// What a manager may own, as managedFields say it.
const (
	// These go below metadata.
	marker          = `"f:labels":{".":{},"f:cluster":{}}`
	markerInto      = `"f:labels":{"f:cluster":{}}`
	ref             = `"f:ownerReferences":{"k:{\"uid\":\"owner\"}":{}}`
	note            = `"f:annotations":{".":{},"f:note":{}}`
	finalizer       = `"f:finalizers":{".":{},"v:\"example.com/x\"":{}}`
	namespaceLabels = `"f:labels":{".":{},"f:cluster":{},"f:kubernetes.io/metadata.name":{}}`
	// These are bodies.
	data     = `"f:data":{".":{},"f:key":{}}`
	someKey  = `"f:data":{"f:other":{}}`
	selector = `"f:spec":{"f:selector":{},"f:replicas":{}}`
	replicas = `"f:spec":{"f:replicas":{}}`
	rules    = `"f:rules":{}`

	kcm = "kube-controller-manager"
)

var (
	configMaps   = &model.Kind{GroupKind: model.ConfigMap, Resource: "configmaps", Namespaced: true, Builtin: true}
	deployments  = &model.Kind{GroupKind: model.GroupKind{Group: "apps", Kind: "Deployment"}, Resource: "deployments", Namespaced: true, Builtin: true}
	clusterRoles = &model.Kind{GroupKind: model.ClusterRole, Resource: "clusterroles", Builtin: true}
	namespaces   = &model.Kind{GroupKind: model.Namespace, Resource: "namespaces", Builtin: true}
)

type entries = []metav1.ManagedFieldsEntry

// wrote returns an entry from some seconds after the object's creation.
func wrote(manager string, after int64, metadata, body string) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.NewTime(time.Unix(birth+after, 0))), FieldsV1: &metav1.FieldsV1{},
	}
	entry.FieldsV1.SetRawString("{" + strings.TrimPrefix(fmt.Sprintf(`%s,"f:metadata":{%s}}`, body, metadata), ","))
	return entry
}

func ofStatus(entry metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	entry.Subresource = "status"
	return entry
}

func applied(entry metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	entry.Operation = metav1.ManagedFieldsOperationApply
	return entry
}

// history is an object as it was first seen.
type history struct {
	kind     *model.Kind
	rule     *v1alpha1.Rule
	born     bool
	unmarked bool
	// controller is nil if it has no recorded owner. younger makes that owner so.
	controller *bool
	younger    bool
	ownerKind  string
	// clusterAfter is how many seconds after the object its cluster's anchor was created.
	clusterAfter int64
	writers      entries
}

func (h history) meta() *model.Meta {
	o := &metav1.ObjectMeta{Name: "o", UID: "o", Generation: 2, CreationTimestamp: metav1.NewTime(time.Unix(birth, 0)), ManagedFields: h.writers}
	if !h.unmarked {
		o.Labels = map[string]string{"cluster": "dev"}
	}
	if h.controller != nil {
		o.OwnerReferences = []metav1.OwnerReference{{UID: "owner", Controller: h.controller}}
	}
	m := observe.MetaOf(cmp.Or(h.kind, configMaps), o)
	m.Born = h.born
	return m
}

var labelled = v1alpha1.Rule{Labels: map[string]string{"cluster": "dev"}, Managers: []string{"system", "tool-*", "manager"}}

func (h history) judge(m *model.Meta) origin.Verdict {
	s := origin.Sighting{Meta: m, Rules: match.Compile(model.Key{}, &v1alpha1.Spec{Match: []v1alpha1.Rule{*cmp.Or(h.rule, &labelled)}}, nil)}
	s.Rules.ClusterCreated = birth + h.clusterAfter
	if h.controller != nil {
		s.Parent = &origin.Parent{Record: &model.Record{Ref: model.Ref{UID: "owner", Kind: h.ownerKind}, Facts: model.Facts{Created: birth}}}
	}
	if h.younger {
		s.Parent.Created += 60
	}
	return origin.Judge(s)
}

func TestEvidence(t *testing.T) {
	neverAdopts, named := labelled, v1alpha1.Rule{Names: []string{"o"}, Managers: []string{"system"}}
	neverAdopts.NeverAdopts = true
	for want, cases := range map[model.Origin]map[string]history{
		model.Created: {
			"born of the system":               {born: true, writers: entries{wrote("system", 0, marker, data)}},
			"born of a manager with a prefix":  {born: true, writers: entries{wrote("tool-v2.1", 0, marker, data)}},
			"born of the system with an owner": {born: true, unmarked: true, controller: new(true), writers: entries{wrote("system", 0, ref, data)}},
			"listed, and annotated since":      {writers: entries{wrote("system", 1, marker, data), wrote("other", 2, note, "")}},
			"a quick finalizer makes no maker": {writers: entries{wrote("system", 0, marker, data), wrote("other", 0, finalizer, "")}},
			"status and Kubernetes do not count": {
				writers: entries{wrote("system", 0, marker, data), wrote("k3s", 0, note, someKey), ofStatus(wrote("other", 0, "", someKey))},
			},
			"updated since, and still the maker of its maps": {writers: entries{wrote("system", 60, marker, data)}},
			"updated since, and still owns the selector":     {kind: deployments, writers: entries{wrote("system", 60, marker, selector), wrote("hpa", 0, "", replicas)}},
			"only the marker, under neverAdopts":             {kind: clusterRoles, rule: &neverAdopts, writers: entries{wrote("system", 60, marker, rules)}},
			"a namespace has nothing but metadata":           {kind: namespaces, writers: entries{wrote("system", 60, namespaceLabels, "")}},
			"a name, shortly before its cluster":             {rule: &named, clusterAfter: 60, writers: entries{wrote("system", 0, "", data)}},
		},
		model.Derived: {
			"a plugin's object for a Pod": {unmarked: true, controller: new(false), ownerKind: "Pod", writers: entries{wrote("cni", 0, ref, data)}},
			"born of a controller":        {born: true, controller: new(false), writers: entries{wrote(kcm, 0, marker+","+ref, data)}},
			"listed under its controller": {unmarked: true, controller: new(true), writers: entries{wrote(kcm, 60, ref, data), wrote("cni", 0, note, "")}},
		},
		model.Adopted: {
			"marked in the same second":          {writers: entries{wrote("system", 0, marker, ""), wrote("other", 0, "", data)}},
			"marked later":                       {writers: entries{wrote("system", 60, marker, someKey), wrote("other", 0, "", data)}},
			"another still owns the selector":    {kind: deployments, writers: entries{wrote("system", 0, marker, replicas), wrote("other", 60, "", selector)}},
			"a name that someone else had first": {rule: &named, writers: entries{wrote("other", 0, "", data), wrote("system", 60, note, "")}},
			"taken over by a controller":         {unmarked: true, controller: new(true), writers: entries{wrote("kubectl", 0, "", data), wrote(kcm, 60, ref, "")}},
		},
		model.Unproven: {
			"a controller filled another's map":        {unmarked: true, controller: new(true), writers: entries{wrote("operator", 60, ref, someKey)}},
			"a controller's, with no entries":          {unmarked: true, controller: new(true)},
			"listed under a mere owner":                {unmarked: true, controller: new(false), writers: entries{wrote("other", 0, ref, data)}},
			"born as a copy":                           {born: true, writers: entries{wrote("replicator", 0, marker, data)}},
			"born as a copy under neverAdopts":         {born: true, rule: &neverAdopts, writers: entries{wrote("velero", 0, "", data), wrote("system", 0, marker, "")}},
			"born with no entries":                     {born: true, rule: &named},
			"overwritten, and nobody made its map":     {writers: entries{wrote("system", 60, marker, someKey)}},
			"the marker went into an older map":        {writers: entries{wrote("system", 0, markerInto, data)}},
			"an overwritten role looks like a new one": {kind: clusterRoles, writers: entries{wrote("system", 60, marker, rules)}},
			"an apply repeats fields":                  {writers: entries{applied(wrote("system", 60, markerInto, someKey))}},
			"a copy under neverAdopts":                 {rule: &neverAdopts, writers: entries{wrote("replicator", 0, marker, data), wrote("system", 60, note, "")}},
			"a restore with the old entries":           {rule: &neverAdopts, writers: entries{wrote("system", -3600, marker, data)}},
			"a name, long before its cluster":          {rule: &named, clusterAfter: 86400, writers: entries{wrote("system", 0, "", data)}},
			"a common manager, long before":            {clusterAfter: 86400, writers: entries{wrote("manager", 0, marker, data)}},
			"listed under a younger controller":        {unmarked: true, controller: new(true), younger: true, writers: entries{wrote(kcm, 0, ref, data)}},
		},
	} {
		for name, h := range cases {
			got := h.judge(h.meta())
			assert.Equal(t, want, got.Origin, "%s: %s", name, got.Evidence)
		}
	}
}

func TestEvidenceDiffersWhereWhatWasSeenDoes(t *testing.T) {
	texts := map[string]bool{}
	histories := []entries{
		nil, {wrote("system", 60, marker, rules)}, {wrote("system", 60, marker, rules), wrote("other", 0, note, "")},
		{wrote("system", 60, marker, rules), wrote("other", 30, note, "")}, {wrote("system", -3600, marker, rules)}, {wrote("other", 0, marker, rules)},
	}
	for _, writers := range histories {
		h := history{kind: clusterRoles, writers: writers}
		texts[h.judge(h.meta()).Evidence] = true
	}
	assert.Len(t, texts, len(histories))
}

func TestFirstSightOutweighsAnyEntry(t *testing.T) {
	h := history{born: true, writers: entries{wrote("system", 0, marker, data)}}
	m := h.meta()
	m.Earlier = &history{unmarked: true, writers: entries{wrote("system", 0, "", data)}}.meta().Sight
	assert.Equal(t, model.Adopted, h.judge(m).Origin)
}
