package protect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
)

// place is where a protection's objects are. It has no Name if labels choose them.
type place struct {
	Group     string `json:"group,omitempty"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// protection is a cluster's call to be asked about some DELETEs.
type protection struct {
	Cluster model.Key `json:"cluster"`
	place
	Labels map[string]string `json:"labels,omitempty"`
	// ForNamespace is true for a namespace that is protected for the anchor in it.
	ForNamespace bool `json:"holder,omitempty"`
	// Foreign is true if the kind may have a server of its own, which may ignore
	// a dry run. Its probe is an empty patch, which cannot delete even then.
	Foreign bool `json:"foreign,omitempty"`
}

func (c protection) equal(o protection) bool {
	return c.Cluster == o.Cluster && c.place == o.place && c.ForNamespace == o.ForNamespace && c.Foreign == o.Foreign && maps.Equal(c.Labels, o.Labels)
}

func (c protection) sameRule(o protection) bool {
	return c.Group == o.Group && c.Resource == o.Resource && c.ForNamespace == o.ForNamespace && c.Foreign == o.Foreign
}

const (
	// probeManager is the field manager by which the API server knows a probe's patch.
	probeManager = "inventoryd-probe"
	// chunkSize bounds the protections of one webhook, in bytes. A CEL expression may have 100,000 characters.
	chunkSize = 20_000
	// protectionsPrefix starts the comment from which the next run reads the protections back.
	protectionsPrefix = "// "
)

// render returns a webhook for each resource, and more where one has many
// protections. The API server filters by itself, so a stopped daemon blocks nothing else.
func render(protections []protection, client registrationv1.WebhookClientConfig) (webhooks []registrationv1.ValidatingWebhook) {
	rule := func(c protection) string { return fmt.Sprint(c.Group, "/", c.Resource, "/", c.ForNamespace, c.Foreign) }
	protections = slices.SortedStableFunc(slices.Values(protections), func(a, b protection) int {
		return cmp.Or(strings.Compare(rule(a), rule(b)), strings.Compare(a.Cluster.String(), b.Cluster.String()))
	})
	for len(protections) > 0 {
		n := 0
		for size := 0; n < len(protections) && size < chunkSize && protections[n].sameRule(protections[0]); n++ {
			size += len(owned.Literal(protections[n]))
		}
		webhook := webhookFor(protections[:n])
		webhook.Name, webhook.ClientConfig = fmt.Sprintf("%s-%d.protect.%s", protections[0].Resource, len(webhooks)+1, v1alpha1.Group), client
		webhooks, protections = append(webhooks, webhook), protections[n:]
	}
	return webhooks
}

func webhookFor(protections []protection) registrationv1.ValidatingWebhook {
	first := protections[0]
	w := registrationv1.ValidatingWebhook{
		Rules:         []registrationv1.RuleWithOperations{owned.Rule(first.Group, first.Resource, registrationv1.Delete)},
		FailurePolicy: new(registrationv1.Fail), MatchPolicy: new(registrationv1.Equivalent), SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun),
		TimeoutSeconds: new(int32(10)), AdmissionReviewVersions: []string{"v1"},
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		MatchConditions: []registrationv1.MatchCondition{
			{Name: "claimed", Expression: protectionsPrefix + owned.Literal(protections) + "\n" + selection(protections)},
			{Name: "alive", Expression: "oldObject != null && !has(oldObject.metadata.deletionTimestamp)"},
		},
	}
	if first.Namespace != "" {
		var namespaces []string
		for _, c := range protections {
			namespaces = append(namespaces, c.Namespace)
		}
		w.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(slices.Sorted(slices.Values(namespaces)))},
		}
	}
	if !first.ForNamespace {
		w.MatchConditions = append(w.MatchConditions, registrationv1.MatchCondition{Name: "not-moving", Expression: fmt.Sprintf(
			"!(%s || %s || %s)", hasKey("annotations", v1alpha1.MoveAnnotation), hasValue("annotations", model.KeepKey, "true"), hasValue("labels", model.KeepKey, "true"))})
	}
	if first.Foreign {
		w.Rules[0].Operations = append(w.Rules[0].Operations, registrationv1.Update)
		w.MatchConditions = append(w.MatchConditions, registrationv1.MatchCondition{Name: "delete-or-probe", Expression: fmt.Sprintf(
			`request.operation == "DELETE" || (has(request.options) && has(request.options.fieldManager) && request.options.fieldManager == %q)`, probeManager)})
	}
	return w
}

// selection reads the name from the object: the request of a DeleteCollection has none.
func selection(protections []protection) string {
	var names, terms []string
	for _, c := range protections {
		if c.Name != "" {
			names = append(names, strings.TrimPrefix(c.Namespace+"/"+c.Name, "/"))
			continue
		}
		var all []string
		if c.Namespace != "" {
			all = append(all, "oldObject.metadata.namespace == "+owned.Literal(c.Namespace))
		}
		for _, key := range slices.Sorted(maps.Keys(c.Labels)) {
			all = append(all, hasValue("labels", key, c.Labels[key]))
		}
		terms = append(terms, "("+strings.Join(all, " && ")+")")
	}
	if len(names) > 0 {
		name := "oldObject.metadata.name"
		if protections[0].Namespace != "" {
			name = `oldObject.metadata.namespace + "/" + ` + name
		}
		terms = append(terms, name+" in "+owned.Literal(slices.Compact(slices.Sorted(slices.Values(names)))))
	}
	return strings.Join(terms, " || ")
}

func hasKey(section, key string) string {
	return fmt.Sprintf("oldObject.metadata.?%s[?%s].hasValue()", section, owned.Literal(key))
}

func hasValue(section, key, value string) string {
	return fmt.Sprintf("oldObject.metadata.?%s[?%s] == optional.of(%s)", section, owned.Literal(key), owned.Literal(value))
}

// parse reads back, by cluster, the protections that render was given. It skips what someone has garbled.
func parse(webhooks []registrationv1.ValidatingWebhook) map[model.Key][]protection {
	byCluster := map[model.Key][]protection{}
	for _, w := range webhooks {
		for _, condition := range w.MatchConditions {
			line, _, _ := strings.Cut(condition.Expression, "\n")
			var protections []protection
			if text, ok := strings.CutPrefix(line, protectionsPrefix); ok && json.Unmarshal([]byte(text), &protections) == nil {
				for _, c := range protections {
					byCluster[c.Cluster] = append(byCluster[c.Cluster], c)
				}
			}
		}
	}
	return byCluster
}
