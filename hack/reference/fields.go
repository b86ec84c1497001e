package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/deploy/crd"
)

// schema is as much of OpenAPI as the page shows.
type schema struct {
	Type, Format, Description   string
	Properties                  map[string]schema
	Items, AdditionalProperties *schema
	Required, Enum              []string
	Default                     any
	MaxItems                    int
	Validations                 []struct{ Message string } `json:"x-kubernetes-validations"`
}

func schemaOf(text []byte) (schema, error) {
	var definition struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	if err := yaml.Unmarshal(text, &definition); err != nil {
		return schema{}, err
	}
	return definition.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}

func fields(p *page) error {
	cluster, clusterErr := schemaOf(crd.TrackedClusters)
	policy, policyErr := schemaOf(crd.RemovalPolicies)
	if err := cmp.Or(clusterErr, policyErr); err != nil {
		return err
	}
	p.block("# %s fields", v1alpha1.Kind)
	p.block("%s Its `apiVersion` is `%s`. [The guide](../trackedcluster.md) has examples.", cluster.Description, v1alpha1.GroupVersion)
	for _, part := range []string{"spec", "status"} {
		p.block("## %s", part)
		if rules := cluster.Properties[part].rules(); rules != "" {
			p.block("%s", rules)
		}
		p.table("Field", "Type", "Meaning")
		p.fieldsOf("", cluster.Properties[part])
	}
	p.block("## %s", v1alpha1.PolicyKind)
	p.block("%s Its `spec` has these fields.", policy.Description)
	p.table("Field", "Type", "Meaning")
	removal := policy.Properties["spec"].Properties["removal"]
	removal.Properties = nil // they are listed above
	policy.Properties["spec"].Properties["removal"] = removal
	p.fieldsOf("", policy.Properties["spec"])
	return nil
}

func (p *page) fieldsOf(prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		kind := field.kind()
		if slices.Contains(parent.Required, name) {
			kind += ", required"
		}
		p.row(code(prefix+name), kind, field.Description+" "+field.rules())
		switch {
		case name == "conditions" || name == "namespaceSelector": // Kubernetes' own types
		case field.Items != nil:
			p.fieldsOf(prefix+name+"[].", *field.Items)
		default:
			p.fieldsOf(prefix+name+".", field)
		}
	}
}

func (s schema) kind() string {
	switch {
	case len(s.Enum) > 0:
		return "one of " + code(s.Enum...)
	case s.Items != nil && s.MaxItems > 0:
		return fmt.Sprintf("list of %s, at most %d", s.Items.kind(), s.MaxItems)
	case s.Items != nil:
		return "list of " + s.Items.kind()
	case s.AdditionalProperties != nil:
		return "map to " + s.AdditionalProperties.kind()
	case s.Format == "date-time":
		return "time"
	}
	return s.Type
}

func (s schema) rules() string {
	var sentences, refusals []string
	if s.Default != nil {
		sentences = append(sentences, fmt.Sprintf("The default is `%v`.", s.Default))
	}
	if s.Items != nil {
		s.Validations = slices.Concat(s.Validations, s.Items.Validations)
	}
	for _, v := range s.Validations {
		refusals = append(refusals, "“"+v.Message+"”")
	}
	if len(refusals) > 0 {
		sentences = append(sentences, "The schema may refuse it with "+strings.Join(refusals, " or ")+".")
	}
	return strings.Join(sentences, " ")
}
