package mirror

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/model"
)

func builtin(group, kind, resource string) *model.Kind {
	return &model.Kind{GroupKind: model.GroupKind{Group: group, Kind: kind}, Version: "v1", Resource: resource}
}

var (
	pods         = builtin("", "Pod", "pods")
	replicaSets  = builtin("apps", "ReplicaSet", "replicasets")
	statefulSets = builtin("apps", "StatefulSet", "statefulsets")
	daemonSets   = builtin("apps", "DaemonSet", "daemonsets")
)

// makers holds, for each kind, those from which Kubernetes makes it. Any other
// controller, such as the Deployment of a Secret, makes nothing on the target.
// A StatefulSet's claims are left out: it comes to control them when its
// retention policy changes, and that must not cost their copies.
var makers = map[model.GroupKind][]*model.Kind{
	model.Pod:             {replicaSets, statefulSets, daemonSets, builtin("batch", "Job", "jobs"), builtin("", "ReplicationController", "replicationcontrollers")},
	replicaSets.GroupKind: {builtin("apps", "Deployment", "deployments")},
	job:                   {builtin("batch", "CronJob", "cronjobs")},
	endpointSlice:         {builtin("", "Service", "services"), builtin("", "Endpoints", "endpoints")},

	model.PersistentVolumeClaim:                       {pods},
	{Group: "resource.k8s.io", Kind: "ResourceClaim"}: {pods},
	{Group: "apps", Kind: "ControllerRevision"}:       {statefulSets, daemonSets},
}

// lineage finds the sources that the target makes for itself, from an ancestor's copy.
type lineage struct {
	*layout
	// read returns the object that has a name in the source, or nil.
	read func(kind *model.Kind, namespace, name string) (metav1.Object, error)
	// known holds the answer for the children of each controller that was read.
	known map[types.UID]bool
}

// descends tells whether an object's chain of controllers reaches a synced kind.
func (l *lineage) descends(kind model.GroupKind, o metav1.Object) (bool, error) {
	ref := metav1.GetControllerOf(o)
	i := slices.IndexFunc(makers[kind], func(k *model.Kind) bool {
		return ref != nil && k.GroupKind == model.GroupKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	})
	if i < 0 || !l.leadsToCopy(makers[kind][i]) {
		return false, nil
	}
	maker := makers[kind][i]
	if l.kinds[maker.GroupKind] {
		return true, nil
	}
	if answer, known := l.known[ref.UID]; known {
		return answer, nil
	}
	parent, err := l.read(maker, o.GetNamespace(), ref.Name)
	answer := true // what has lost its controller is about to be collected
	if err == nil && parent != nil && parent.GetUID() == ref.UID {
		answer, err = l.descends(maker.GroupKind, parent)
	}
	if err == nil {
		l.known[ref.UID] = answer
	}
	return answer, err
}

// leadsToCopy tells whether a kind is synced, or can be made from one that is.
func (l *layout) leadsToCopy(kind *model.Kind) bool {
	return l.kinds[kind.GroupKind] || slices.ContainsFunc(makers[kind.GroupKind], l.leadsToCopy)
}
