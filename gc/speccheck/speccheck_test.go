package speccheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

func TestWhichFieldsCanMatchNothing(t *testing.T) {
	catalog := &kube.Catalog{Kinds: map[model.GroupKind]kube.Served{}}
	for _, kind := range []*model.Kind{
		{GroupKind: model.GroupKind{Group: "apps", Kind: "Deployment"}, Resource: "deployments", Namespaced: true, Aliases: []string{"deploy"}},
		{GroupKind: model.Pod, Resource: "pods", Namespaced: true}, {GroupKind: model.Namespace, Resource: "namespaces"},
	} {
		catalog.Kinds[kind.GroupKind] = kube.Served{Kind: kind}
	}
	for text, want := range map[string]Fault{
		"removal: {leave: [deploy, Deployment, ' deployments.apps', '*.cluster.x-k8s.io']}":       {},
		"removal: {unless: [{kind: namespaces, name: a}, {kind: deploy, namespace: a, name: b}]}": {},
		"removal: {waitFor: [{apiVersion: v1, kind: pods, labels: {app: web}}]}":                  {},
		"removal: {leave: ['*.absent.com']}":                                                      {Field: "removal.leave[0]", Safeguard: true},
		"removal: {leave: [pods, deploymnets]}":                                                   {Field: "removal.leave[1]", Safeguard: true},
		"removal: {unless: [{group: batch, kind: Deployment, name: a}]}":                          {Field: "removal.unless[0].kind", Safeguard: true},
		"removal: {unless: [{kind: Pod, name: a}]}":                                               {Field: "removal.unless[0].namespace", Safeguard: true},
		"removal: {waitFor: [{apiVersion: v1, kind: Deployment, name: a}]}":                       {Field: "removal.waitFor[0].kind", Safeguard: true},
		"removal: {waitFor: [{apiVersion: v1, kind: Pod, labels: {a: 'b '}}]}":                    {Field: "removal.waitFor[0].labels", Safeguard: true},
		"removal: {ignoreInNamespace: [{kind: Secrte, name: a}]}":                                 {Field: "removal.ignoreInNamespace[0].kind"},
		"match: [{resources: [pods, pdos]}]":                                                      {Field: "match[0].resources[1]"},
		"match: [{labels: {a: 'two words'}}]":                                                     {Field: "match[0].labels"},
		"anchors: [{apiVersion: v1, kind: Pod, labels: {'a b': c}}]":                              {Field: "anchors[0].labels"},
	} {
		var spec v1alpha1.Spec
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &spec))
		var got Fault
		for _, fault := range Check(&spec, catalog, catalog) {
			assert.Zero(t, got, text)
			got = Fault{Field: fault.Field, Safeguard: fault.Safeguard}
		}
		assert.Equal(t, want, got, text)
	}
}
