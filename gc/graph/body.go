package graph

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"inventoryd.dev/inventoryd/model"
)

// Body is the little that edges need of an object's body. It holds names, and digests of labels.
type Body struct {
	// Names are the objects that it needs, without UIDs.
	Names []model.Ref
	// Subjects are those of a binding.
	Subjects []rbacv1.Subject

	// labels are those of a workload's pods, or else its own.
	labels labelMarks
	// selectors choose a Service's pods, a role's parts, or a policy binding's parameters.
	selectors []selector
	// paramKind is a policy's, and paramRef its binding's.
	paramKind model.GroupKind
	paramRef  *model.Ref
}

// ReadBody reduces an object, given as JSON would decode it.
func ReadBody(kind model.GroupKind, object map[string]any) *Body {
	b, namespace := &Body{}, text(object, "metadata", "namespace")
	for _, r := range References[kind] {
		Visit(object, r.Path, func(parent map[string]any, key string) {
			if name := r.read(parent, key, namespace); name.Name != "" && !r.Optional && !slices.Contains(b.Names, name) {
				b.Names = append(b.Names, name)
			}
		})
	}
	switch {
	case kind.IsWorkload():
		b.labels = marksOf(at(object, strings.Split(strings.TrimSuffix(PodSpecs[kind], "spec")+"metadata.labels", ".")...))
	case kind == model.Service:
		if labels, _ := at(object, "spec", "selector").(map[string]any); len(labels) > 0 {
			b.selectors = []selector{selectorOf(map[string]any{"matchLabels": labels})}
		}
	case kind == model.ClusterRole:
		b.labels = marksOf(at(object, "metadata", "labels"))
		for _, item := range items(object, "aggregationRule", "clusterRoleSelectors") {
			b.selectors = append(b.selectors, selectorOf(item))
		}
	case kind == model.RoleBinding || kind == model.ClusterRoleBinding:
		for _, s := range items(object, "subjects") {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: text(s, "kind"), Namespace: text(s, "namespace"), Name: text(s, "name")})
		}
	case kind == model.StorageClass:
		b.Names = append(b.Names, classSecrets(object)...)
	case kind == validatingPolicy || kind == mutatingPolicy:
		param, _ := at(object, "spec", "paramKind").(map[string]any)
		b.paramKind = kindBeside(param)
	case slices.Contains(policyBindings, kind):
		param, _ := at(object, "spec", "paramRef").(map[string]any)
		if param != nil {
			b.paramRef = &model.Ref{Namespace: text(param, "namespace"), Name: text(param, "name")}
			b.selectors = []selector{selectorOf(param["selector"])}
		}
	}
	return b
}

// read returns the object that one field names. namespace is that of the object that has the field.
func (r Reference) read(parent map[string]any, key, namespace string) model.Ref {
	kind := r.To
	if kind == anyKind {
		kind = kindBeside(parent)
	}
	if slices.Contains(clusterScoped, kind) {
		return kind.Named("", text(parent, key))
	}
	return kind.Named(cmp.Or(text(parent, namespaceKey(parent)), namespace), text(parent, key))
}

// namespaceKey returns the field that gives a namespace for the name beside it, or "".
func namespaceKey(fields map[string]any) string {
	for _, key := range []string{"namespace", "secretNamespace", "endpointsNamespace"} {
		if text(fields, key) != "" {
			return key
		}
	}
	return ""
}

// Redirect replaces each name in the body of an object of some namespace with what move makes of it.
func Redirect(kind model.GroupKind, namespace string, object map[string]any, move func(model.Ref) model.Ref) {
	for _, r := range References[kind] {
		Visit(object, r.Path, func(parent map[string]any, key string) {
			name := r.read(parent, key, namespace)
			if name.Name == "" {
				return
			}
			moved := move(name)
			parent[key] = moved.Name
			if beside := namespaceKey(parent); beside != "" && moved.Namespace != "" {
				parent[beside] = moved.Namespace
			}
		})
	}
}

func kindBeside(fields map[string]any) model.GroupKind {
	version, _ := schema.ParseGroupVersion(text(fields, "apiVersion")) // what does not parse names the core group
	return model.GroupKind{Group: cmp.Or(text(fields, "apiGroup"), version.Group), Kind: text(fields, "kind")}
}

// classSecrets returns those that a StorageClass hands to its CSI driver. A templated name is no object's.
func classSecrets(class map[string]any) (secrets []model.Ref) {
	parameters, _ := class["parameters"].(map[string]any)
	for key := range parameters {
		if stem, ok := strings.CutSuffix(key, "-secret-name"); ok {
			secrets = append(secrets, model.Secret.Named(text(parameters, stem+"-secret-namespace"), text(parameters, key)))
		}
	}
	return secrets
}

func at(fields map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	return value
}

func text(fields map[string]any, path ...string) string {
	value, _ := at(fields, path...).(string)
	return value
}

func items(fields map[string]any, path ...string) (found []map[string]any) {
	list, _ := at(fields, path...).([]any)
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			found = append(found, item)
		}
	}
	return found
}
