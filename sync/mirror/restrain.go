package mirror

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// highestPriority is the most that Kubernetes lets a user's class have.
const highestPriority int64 = 1_000_000_000

// restrain takes from a copy what would reach beyond the copy itself.
func restrain(kind model.GroupKind, o *object) {
	editMetadata(o, o, func(_ section, values map[string]string) {
		// Storage, ingress and snapshot classes, and their beta spellings.
		maps.DeleteFunc(values, func(key, _ string) bool { return strings.HasSuffix(key, "/is-default-class") })
	})
	switch kind {
	case model.PriorityClass:
		graph.Drop(o.Object, "globalDefault")
		if value, _ := o.Object["value"].(int64); value > highestPriority {
			o.Object["value"] = highestPriority
		}
	case model.RoleBinding, model.ClusterRoleBinding:
		graph.Drop(o.Object, "subjects") // on the target, those names are other people's
	case model.Service:
		graph.Drop(o.Object, "spec.externalIPs")
	case model.Secret, model.ConfigMap:
		editMetadata(o, o, func(s section, values map[string]string) {
			if s == labels && values["owner"] == "helm" { // Helm finds its records by label alone
				delete(values, "owner")
			}
		})
	}
	for _, spec := range podSpecs(kind, o) {
		if class, _ := spec["priorityClassName"].(string); reservedClass(class) {
			graph.Drop(spec, "priorityClassName")
		}
	}
}

func reservedClass(name string) bool { return strings.HasPrefix(name, "system-") }

var systemNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

// shipped tells whether Kubernetes puts such an object in every cluster. Under
// its own name it is the target's, and no conflict that anyone could resolve.
func shipped(kind model.GroupKind, o *object) bool {
	name, namespace := o.GetName(), o.GetNamespace()
	if _, bootstrapped := o.GetLabels()[bootstrapLabel]; bootstrapped || slices.Contains(systemNamespaces, namespace) {
		return true
	}
	switch kind {
	case model.PriorityClass:
		return reservedClass(name)
	case model.Namespace:
		return name == metav1.NamespaceDefault || slices.Contains(systemNamespaces, name)
	case model.ConfigMap:
		return name == rootCA
	case model.ServiceAccount:
		return name == defaultAccount
	case model.Service, model.Endpoints, endpointSlice:
		return namespace == metav1.NamespaceDefault && name == "kubernetes"
	}
	return false
}

// Helm keeps each release's manifest in a Secret or ConfigMap, and acts on what it finds there.
const (
	helmRecordType   = "helm.sh/release.v1"
	helmRecordPrefix = "sh.helm.release.v1."
)

// passesOver tells whether a source has no copy, and nothing is wrong with that.
func (l *layout) passesOver(kind model.GroupKind, source *object) bool {
	return isCopy(source) || (l.same && shipped(kind, source)) || (kind == model.Secret && source.Object["type"] == helmRecordType)
}

// refusal says why a source may have no copy at all, or returns nil.
func (l *layout) refusal(kind model.GroupKind, source *object) *problem {
	secretType, _ := source.Object["type"].(string)
	switch {
	case kind == model.Secret && slices.Contains([]corev1.SecretType{corev1.SecretTypeServiceAccountToken, corev1.SecretTypeBootstrapToken}, corev1.SecretType(secretType)):
		return problemf(unsafe, "a Secret of type %s would be a credential of the target", secretType)
	case l.same && (kind == model.Secret || kind == model.ConfigMap) && strings.HasPrefix(source.GetName(), helmRecordPrefix):
		return problemf(unsafe, "Helm would take it for a record of a release on the target: use naming Translate")
	case !l.same || l.home == "":
	case kind == model.Namespace && source.GetName() == l.home,
		source.GetNamespace() == l.home && (l.cluster.Namespace != l.home || kind == model.Secret || kind == model.Lease):
		return problemf(unsafe, "%s is inventoryd's own namespace: use naming Translate", l.home)
	}
	return nil
}
