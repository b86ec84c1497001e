package speed

import (
	"fmt"
	"strings"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// shape creates n objects for a cluster as its system, and returns them.
type shape func(r *rig, cluster string, n int) []*world.Object

func marked(cluster string, o *world.Object) *world.Object {
	o.SetLabels(map[string]string{world.Marker: cluster})
	return o
}

// tenantMix is what a tenant leaves: small objects, one in ten cluster-scoped.
func tenantMix(cluster, namespace string, n int) []*world.Object {
	objects := make([]*world.Object, n)
	for i := range objects {
		name := fmt.Sprintf("%s-%06d", cluster, i)
		var o *world.Object
		switch slot := i * 37 % 50; {
		case slot < 25:
			o = world.Make("v1", "ConfigMap", namespace, name)
			o.Object["data"] = map[string]any{"k": strings.Repeat("x", 1024)}
		case slot < 35:
			o = world.Make("v1", "Secret", namespace, name)
			o.Object["stringData"] = map[string]any{"k": strings.Repeat("x", 256)}
		case slot < 40:
			o = world.Make("v1", "ServiceAccount", namespace, name)
		case slot < 45:
			o = world.RBAC("Role", namespace, name)
		case slot < 49:
			o = world.RBAC("ClusterRole", "", name)
		default:
			o = world.PriorityClass(name, i)
		}
		objects[i] = marked(cluster, o)
	}
	return objects
}

func mixed(r *rig, cluster string, n int) []*world.Object {
	return r.createAll(world.Manager, tenantMix(cluster, r.NewNamespace(), n))
}

func manyNamespaces(r *rig, cluster string, n int) []*world.Object {
	var namespaces, objects []*world.Object
	for i := range n / 10 {
		namespaces = append(namespaces, world.Namespace(fmt.Sprint(cluster, "-", i)))
		for j := range 10 {
			objects = append(objects, marked(cluster, world.ConfigMap(namespaces[i].GetName(), fmt.Sprint("o", j))))
		}
	}
	for _, ns := range r.createAll(world.Stranger, namespaces) {
		r.Await(world.ConfigMap(ns.GetName(), "kube-root-ca.crt"))
		r.Await(world.Make("v1", "ServiceAccount", ns.GetName(), "default"))
	}
	return r.createAll(world.Manager, objects)
}

func customResources(r *rig, cluster string, n int) (objects []*world.Object) {
	namespace, crd := r.NewNamespace(), world.CRD("example.com", "v1", "Widget", "Namespaced")
	if r.Get(crd) == nil {
		r.Create(crd)
		r.Create(world.Make("example.com/v1", "Widget", namespace, "foreign"))
	}
	for i := range n {
		objects = append(objects, marked(cluster, world.Make("example.com/v1", "Widget", namespace, fmt.Sprint("o", i)).With("spec: {size: 1}")))
	}
	return r.createAll(world.Manager, objects)
}

// owners has one object in ten own nine that a controller made.
func owners(r *rig, cluster string, n int) []*world.Object {
	namespace := r.NewNamespace()
	var parents, children []*world.Object
	for i := range n / 10 {
		parents = append(parents, marked(cluster, world.ConfigMap(namespace, fmt.Sprint("parent", i))))
	}
	for _, parent := range r.createAll(world.Manager, parents) {
		for j := range 9 {
			children = append(children, world.ConfigMap(namespace, fmt.Sprint(parent.GetName(), "-", j)).OwnedBy(parent))
		}
	}
	return append(parents, r.createAll("a-controller", children)...)
}
