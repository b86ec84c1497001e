package guard

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
)

// The labels that tell whose a policy is. Several inventoryds may guard one target.
const (
	// HomeLabel holds the Digest of the identity of inventoryd's own API server.
	HomeLabel = "inventoryd.dev/home"
	// ClusterLabel holds the Digest of the cluster's namespace and name.
	ClusterLabel = "inventoryd.dev/guard-of"
)

// Digest makes any text fit a label.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Name is that of a cluster's policy, and of its binding. It leaves the shard
// out, so that the policy passes from one to the next.
func Name(homeID string, key model.Key) string {
	readable := fmt.Sprintf("%.200s", v1alpha1.AppName+"-guard."+key.Namespace+"."+key.Name)
	return strings.TrimRight(readable, ".-") + "." + Digest(homeID+" "+key.String())
}

const (
	// perList keeps an expression under CEL's 100,000 characters, even with the longest names.
	perList = 300
	// mostGuarded keeps a policy under etcd's 1.5 MiB.
	mostGuarded = 25_000
)

// list is one of a policy's variables, and the refusal for what it names.
type list struct {
	name, refused, because string
	values                 []string
}

// spec returns the policy that refuses the users' DELETE of the guarded objects, and of
// the namespaces and CRDs that would take one along.
func spec(key model.Key, removal v1alpha1.Removal, guardedObjects []guardedObject) admissionv1.ValidatingAdmissionPolicySpec {
	const uid = "oldObject.metadata.uid in %s"
	const named = `request.resource.group == %q && request.resource.resource == %q && oldObject.metadata.name in %%s`
	byCause := map[cause]*list{
		adopted:  {name: string(adopted), refused: uid, because: "it is adopted: it was there before the system took it over"},
		released: {name: string(released), refused: uid, because: "an operator released it"},
		shared:   {name: string(shared), refused: uid, because: "it is a shared-namespace: it holds something that has to stay"},
		takes:    {name: string(takes), refused: uid, because: "it takes-along something that has to stay, which `inventoryd plan` names"},
		owns: {
			name: string(owns), refused: uid + ` && request.?options.?propagationPolicy.orValue("") != "Orphan"`,
			because: "it owns something that has to stay, which `inventoryd plan` names, and the DELETE does not orphan that",
		},
		unproven: {
			name: string(unproven), refused: uid,
			because: "it is unproven: it may have been there before the system took it over, and `inventoryd claim` says that it was not",
		},
	}
	namespaces := &list{name: "namespaces", refused: fmt.Sprintf(named, "", kube.Namespaces.Resource), because: "it holds an adopted, released or otherwise guarded object"}
	crds := &list{name: "crds", refused: fmt.Sprintf(named, kube.CRDs.Group, kube.CRDs.Resource), because: "one of its instances is adopted, released or otherwise guarded"}
	resources := []string{"/" + kube.Namespaces.Resource}
	for _, w := range guardedObjects {
		byCause[w.cause].values = append(byCause[w.cause].values, w.UID)
		resources = append(resources, w.Group+"/"+w.Resource)
		if w.Namespace != "" {
			namespaces.values = append(namespaces.values, w.Namespace)
		}
		if !kube.Builtin(w.Group) {
			crds.values = append(crds.values, w.Resource+"."+w.Group)
			resources = append(resources, kube.CRDs.Group+"/"+kube.CRDs.Resource)
		}
	}

	s := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}, MatchPolicy: new(admissionv1.Equivalent),
		},
		MatchConditions: []admissionv1.MatchCondition{{Name: "the-system", Expression: "oldObject != null && (" + isUser(removal.Guard) + ")"}},
	}
	for _, name := range distinct(resources) {
		group, resource, _ := strings.Cut(name, "/")
		s.MatchConstraints.ResourceRules = append(s.MatchConstraints.ResourceRules,
			admissionv1.NamedRuleWithOperations{RuleWithOperations: owned.Rule(group, resource, admissionv1.Delete)})
	}
	var lists []*list
	for _, c := range causes {
		lists = append(lists, byCause[c])
	}
	for _, l := range append(lists, namespaces, crds) {
		for values := range slices.Chunk(distinct(l.values), perList) {
			name := fmt.Sprint(l.name, len(s.Variables))
			s.Variables = append(s.Variables, admissionv1.Variable{Name: name, Expression: owned.Literal(values)})
			s.Validations = append(s.Validations, admissionv1.Validation{
				Expression: "!(" + fmt.Sprintf(l.refused, "variables."+name) + ")",
				Message:    refusal(key, l.because, removal.GuardHint), Reason: new(metav1.StatusReasonForbidden),
			})
		}
	}
	if len(s.Validations) == 0 {
		s.Validations = []admissionv1.Validation{{Expression: "true"}} // a policy needs one
	}
	return s
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func isUser(users []string) string {
	var terms []string
	for _, user := range users {
		if prefix, ok := strings.CutSuffix(user, "*"); ok {
			terms = append(terms, "request.userInfo.username.startsWith("+owned.Literal(prefix)+")")
		} else {
			terms = append(terms, "request.userInfo.username == "+owned.Literal(user))
		}
	}
	return strings.Join(terms, " || ")
}

// refusal is one line, as a policy's message has to be.
func refusal(key model.Key, because, hint string) string {
	hint = cmp.Or(strings.TrimSpace(hint), "To let the system move on, remove its marker from this object, or tell it to leave the object alone.")
	return strings.Join(strings.Fields(fmt.Sprintf(
		"inventoryd guards this object against the system of the cluster %s, because %s. %s If it may go, delete it as another user.", key, because, hint)), " ")
}

// guardedBy adds, by UID, what a policy guards.
func guardedBy(s *admissionv1.ValidatingAdmissionPolicySpec, into map[string]cause) {
	for _, v := range s.Variables {
		var uids []string
		why := cause(strings.TrimRight(v.Name, "0123456789"))
		if slices.Contains(causes, why) && json.Unmarshal([]byte(v.Expression), &uids) == nil {
			for _, uid := range uids {
				into[uid] = why
			}
		}
	}
}
