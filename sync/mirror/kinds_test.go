package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

func TestResolve(t *testing.T) {
	catalog := &kube.Catalog{Kinds: map[model.GroupKind]kube.Served{}}
	for _, k := range [][3]string{
		{"", "Service", "services"}, {"serving.example.com", "Service", "services"}, {"scheduling.k8s.io", "PriorityClass", "priorityclasses"},
		{"a.example.org", "Widget", "widgets"}, {"b.example.org", "Widget", "widgets"}, {"", "Node", "nodes"}, {v1alpha1.Group, v1alpha1.Kind, v1alpha1.Resource},
	} {
		kind := &model.Kind{GroupKind: model.GroupKind{Group: k[0], Kind: k[1]}, Version: "v1", Resource: k[2], Builtin: kube.Builtin(k[0])}
		if k[0] == "serving.example.com" {
			kind.Shadowed = []string{"service", "services"}
		}
		catalog.Kinds[kind.GroupKind] = kube.Served{Kind: kind, Creatable: true, Deletable: true}
	}
	classes := []string{defaultResource}
	for pattern, tc := range map[string]struct {
		kinds []string
		fault string
	}{
		defaultResource:                        {kinds: classes},
		"priorityclasses":                      {kinds: classes},
		" PriorityClass":                       {kinds: classes},
		"priorityclasses.v1.scheduling.k8s.io": {kinds: classes},
		"scheduling.k8s.io/v1/priorityclasses": {kinds: classes},
		"Service":                              {kinds: []string{"services"}},
		"*.example.org":                        {kinds: []string{"widgets.a.example.org", "widgets.b.example.org"}},
		"widgets":                              {fault: "add its group"},
		"":                                     {fault: "does not serve"},
		"nodes":                                {fault: "the whole target"},
		"trackedclusters":                      {fault: "the whole target"},
	} {
		l := layoutOf(dev, &v1alpha1.Sync{Resources: []string{pattern}}, "")
		_, kinds, faults := l.resolve(catalog, true)
		var found []string
		for kind := range kinds {
			found = append(found, kind.Plural())
		}
		assert.ElementsMatch(t, tc.kinds, found, pattern)
		if tc.fault == "" {
			assert.Empty(t, faults, pattern)
		} else if assert.Len(t, faults, 1, pattern) {
			assert.Contains(t, faults[0].message, tc.fault)
		}
	}
}
