package mirror

import (
	discoveryv1 "k8s.io/api/discovery/v1"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// csiDriver objects are named after the driver itself, which is the target's.
var csiDriver = model.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}

// redirect points the names in a translated copy at other copies. One in a namespace
// is translated even if its kind is not synced: left as it is, it would name one
// of the target's own Secrets or accounts. A class that is not synced is the target's.
func (l *layout) redirect(kind model.GroupKind, namespace string, o *object) {
	graph.Redirect(kind, namespace, o.Object, func(name model.Ref) model.Ref {
		switch named := name.GroupKind(); {
		case name.Namespace == "" && (!l.kinds[named] || named == csiDriver):
			return name
		case (named == model.ConfigMap && name.Name == rootCA) || (named == model.ServiceAccount && name.Name == defaultAccount):
			return named.Named(l.cluster.Namespace, name.Name)
		default:
			return l.place(named, name.Namespace, name.Name)
		}
	})
	if values := labels.of(o); kind == endpointSlice && values[discoveryv1.LabelServiceName] != "" {
		values[discoveryv1.LabelServiceName] = translated(l.cluster, namespace, values[discoveryv1.LabelServiceName])
		labels.set(o, values)
	}
}
