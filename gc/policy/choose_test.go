package policy

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
)

func TestWhichPolicyApplies(t *testing.T) {
	const (
		previews = "clusters: {namespaceSelector: {matchLabels: {tier: preview}}}"
		broken   = "namespaceSelector: {matchExpressions: [{key: tier, operator: Is}]}"
	)
	with := func(err error) Cluster {
		return Cluster{Preset: "vcluster", Namespace: "pr-7", Selects: func(s labels.Selector) (bool, error) { return s.Matches(labels.Set{"tier": "preview"}), err }}
	}
	preview, unread := with(nil), with(errors.New("it cannot be read"))
	for name, tc := range map[string]struct {
		a, b    string
		cluster Cluster
		// want is a policy's name, or a part of the error.
		want string
	}{
		"the first by name":            {"", "", preview, "a"},
		"the highest priority":         {"", "priority: 1", preview, "b"},
		"every field must match":       {"clusters: {presets: [vcluster], namespaces: [prod]}", "clusters: {namespaces: ['pr-*']}", preview, "b"},
		"none":                         {"clusters: {presets: [helm]}", "clusters: {namespaces: ['*-x']}", preview, ""},
		"labels":                       {"clusters: {namespaceSelector: {matchLabels: {tier: prod}}}", previews, preview, "b"},
		"a cluster with no namespace":  {"clusters: {namespaces: ['*']}", previews, Cluster{}, ""},
		"it cannot be read":            {previews, "", unread, "cannot be read"},
		"and need not be":              {"", previews, unread, "a"},
		"a misspelt preset":            {"clusters: {presets: [vclustr]}", "", preview, "presets is wrong"},
		"a broken selector":            {"clusters: {" + broken + "}", "", preview, "namespaceSelector is wrong"},
		"that is for other namespaces": {"clusters: {namespaces: [prod], " + broken + "}", "", preview, "b"},
	} {
		var policies []*v1alpha1.RemovalPolicy
		for policy, spec := range map[string]string{"a": tc.a, "b": tc.b} {
			policies = append(policies, &v1alpha1.RemovalPolicy{})
			require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: "+policy+"}, spec: {"+spec+"}}"), policies[len(policies)-1]))
		}
		switch chosen, err := Choose(policies, tc.cluster); {
		case len(tc.want) > 1:
			assert.ErrorContains(t, err, tc.want, name)
		case tc.want == "":
			assert.True(t, chosen == nil && err == nil, name)
		default:
			assert.True(t, err == nil && chosen.Name == tc.want, name)
		}
	}
}
