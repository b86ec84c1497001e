package world

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Object is a Kubernetes object of any kind.
type Object struct{ *unstructured.Unstructured }

func (o *Object) String() string { return o.GetKind() + "/" + o.GetNamespace() + "/" + o.GetName() }

// UID returns the object's as a string.
func (o *Object) UID() string { return string(o.GetUID()) }

// Field returns the value at a path, or nil.
func (o *Object) Field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// Make returns an object with no fields of its own.
func Make(apiVersion, kind, namespace, name string) *Object {
	o := &Object{&unstructured.Unstructured{}}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

func parse(format string, args ...any) (fields map[string]any) {
	text := fmt.Sprintf(format, args...)
	if !strings.Contains(text, "\n") && !strings.HasPrefix(text, "{") {
		text = "{" + text + "}"
	}
	if err := yaml.Unmarshal([]byte(text), &fields); err != nil {
		panic(fmt.Errorf("%s: %w", text, err))
	}
	return fields
}

// With returns a copy with fields, given as YAML, merged in. Null removes one.
func (o *Object) With(format string, args ...any) *Object {
	merged := &Object{o.DeepCopy()}
	merge(merged.Object, parse(format, args...))
	return merged
}

func merge(into, fields map[string]any) {
	for key, value := range fields {
		inner, both := into[key].(map[string]any)
		switch more, isMap := value.(map[string]any); {
		case both && isMap:
			merge(inner, more)
		case value == nil:
			delete(into, key)
		default:
			into[key] = value
		}
	}
}

// OwnedBy returns a copy with one more ownerReference.
func (o *Object) OwnedBy(owner *Object) *Object {
	owned := &Object{o.DeepCopy()}
	owned.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{
		APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID(), Controller: new(len(o.GetOwnerReferences()) == 0),
	}))
	return owned
}

// Owners is the patch that makes owner an object's only one.
func Owners(owner *Object) string {
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %q, uid: %q}]}", owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.UID())
}

// KeepMarker is the patch that asks for an object to be kept.
const KeepMarker = `metadata: {annotations: {inventoryd.dev/keep: "true"}}`

// ConfigMap returns one with a little data.
func ConfigMap(namespace, name string) *Object {
	return Make("v1", "ConfigMap", namespace, name).With("data: {key: value}")
}

// Namespace returns one.
func Namespace(name string) *Object { return Make("v1", "Namespace", "", name) }

// PriorityClass returns one.
func PriorityClass(name string, value int) *Object {
	return Make("scheduling.k8s.io/v1", "PriorityClass", "", name).With("value: %d", value)
}

// Deployment returns one whose pods have the label app: name.
func Deployment(namespace, name string, replicas int) *Object {
	return Make("apps/v1", "Deployment", namespace, name).With(
		"spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: c, image: none}]}}}", replicas, name)
}

// Claim returns a PersistentVolumeClaim.
func Claim(namespace, name string) *Object {
	return Make("v1", "PersistentVolumeClaim", namespace, name).With("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

// RBAC returns a Role, a ClusterRole or a binding, with no fields of its own.
func RBAC(kind, namespace, name string) *Object {
	return Make("rbac.authorization.k8s.io/v1", kind, namespace, name)
}

// Binding binds a role to a ServiceAccount: in a namespace or, given "", everywhere.
func Binding(namespace, name string, role, account *Object) *Object {
	kind := "RoleBinding"
	if namespace == "" {
		kind = "ClusterRoleBinding"
	}
	return RBAC(kind, namespace, name).With("roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %q}, subjects: [{kind: ServiceAccount, namespace: %s, name: %s}]",
		role.GetKind(), role.GetName(), account.GetNamespace(), account.GetName())
}

// CRD returns the definition of a kind that takes any fields. scope is Namespaced or Cluster.
func CRD(group, version, kind, scope string) *Object {
	plural := strings.ToLower(kind) + "s"
	return Make("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural+"."+group).With(
		"spec: {group: %s, scope: %s, names: {kind: %s, plural: %s}, versions: [{name: %s, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", group, scope, kind, plural, version)
}
