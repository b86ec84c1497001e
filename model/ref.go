// Package model holds the values that the rest of inventoryd passes around. It
// uses no network or disk.
package model

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Key names a cluster by its TrackedCluster.
type Key struct {
	Namespace string `json:"namespace" cbor:"1,keyasint"`
	Name      string `json:"name" cbor:"2,keyasint"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// GroupKind names a kind in any of its versions.
type GroupKind struct{ Group, Kind string }

func (g GroupKind) String() string { return qualified(g.Kind, g.Group) }

// Kind is a kind as an API server serves it.
type Kind struct {
	GroupKind
	Version    string
	Resource   string
	Namespaced bool
	// Builtin kinds are part of Kubernetes. Aggregated ones have a server of
	// their own. Any other has a CRD.
	Builtin, Aggregated bool
	// Aliases are its singular and short names.
	Aliases []string
	// Shadowed are those of its names that mean a built-in kind unless a group is given.
	Shadowed []string
}

// Plural is the name that rules use, and that of the kind's CRD if it has one.
func (k *Kind) Plural() string { return qualified(k.Resource, k.Group) }

func qualified(name, group string) string {
	if group == "" {
		return name
	}
	return name + "." + group
}

// Ref names one object. Without a UID it names whatever has that name.
type Ref struct {
	UID       string `json:"uid" cbor:"1,keyasint,omitempty"`
	Group     string `json:"group" cbor:"2,keyasint,omitempty"`
	Kind      string `json:"kind" cbor:"3,keyasint,omitempty"`
	Namespace string `json:"namespace" cbor:"4,keyasint,omitempty"`
	Name      string `json:"name" cbor:"5,keyasint,omitempty"`
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() GroupKind { return GroupKind{r.Group, r.Kind} }

// Named drops the UID.
func (r Ref) Named() Ref {
	r.UID = ""
	return r
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// Compare orders objects by kind, namespace and name.
func (r Ref) Compare(o Ref) int {
	if c := cmp.Or(strings.Compare(r.Kind, o.Kind), strings.Compare(r.Group, o.Group)); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(r.Namespace, o.Namespace), strings.Compare(r.Name, o.Name), strings.Compare(r.UID, o.UID))
}

// Instant is a time in Unix nanoseconds. Zero means never.
type Instant int64

// At converts a time.
func At(t time.Time) Instant { return Instant(t.UnixNano()) }

// Time converts back, in UTC.
func (i Instant) Time() time.Time { return time.Unix(0, int64(i)).UTC() }

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Kinds that inventoryd has rules about.
var (
	APIService            = GroupKind{"apiregistration.k8s.io", "APIService"}
	ClusterRole           = GroupKind{"rbac.authorization.k8s.io", "ClusterRole"}
	ClusterRoleBinding    = GroupKind{"rbac.authorization.k8s.io", "ClusterRoleBinding"}
	ConfigMap             = GroupKind{"", "ConfigMap"}
	CRD                   = GroupKind{"apiextensions.k8s.io", "CustomResourceDefinition"}
	Endpoints             = GroupKind{"", "Endpoints"}
	Ingress               = GroupKind{"networking.k8s.io", "Ingress"}
	IngressClass          = GroupKind{"networking.k8s.io", "IngressClass"}
	Lease                 = GroupKind{"coordination.k8s.io", "Lease"}
	MutatingWebhooks      = GroupKind{"admissionregistration.k8s.io", "MutatingWebhookConfiguration"}
	Namespace             = GroupKind{"", "Namespace"}
	Node                  = GroupKind{"", "Node"}
	PersistentVolume      = GroupKind{"", "PersistentVolume"}
	PersistentVolumeClaim = GroupKind{"", "PersistentVolumeClaim"}
	Pod                   = GroupKind{"", "Pod"}
	PriorityClass         = GroupKind{"scheduling.k8s.io", "PriorityClass"}
	Role                  = GroupKind{"rbac.authorization.k8s.io", "Role"}
	RoleBinding           = GroupKind{"rbac.authorization.k8s.io", "RoleBinding"}
	RuntimeClass          = GroupKind{"node.k8s.io", "RuntimeClass"}
	Secret                = GroupKind{"", "Secret"}
	Service               = GroupKind{"", "Service"}
	ServiceAccount        = GroupKind{"", "ServiceAccount"}
	StatefulSet           = GroupKind{"apps", "StatefulSet"}
	StorageClass          = GroupKind{"storage.k8s.io", "StorageClass"}
	ValidatingWebhooks    = GroupKind{"admissionregistration.k8s.io", "ValidatingWebhookConfiguration"}
)

// Named returns a reference to whichever object of the kind has that name.
func (g GroupKind) Named(namespace, name string) Ref {
	return Ref{Group: g.Group, Kind: g.Kind, Namespace: namespace, Name: name}
}

// Workloads are the kinds that run pods.
var Workloads = []GroupKind{
	Pod, StatefulSet, {"", "ReplicationController"}, {"batch", "Job"}, {"batch", "CronJob"},
	{"apps", "DaemonSet"}, {"apps", "Deployment"}, {"apps", "ReplicaSet"},
}

// IsWorkload tells whether the kind runs pods.
func (g GroupKind) IsWorkload() bool { return slices.Contains(Workloads, g) }

// IsVolume tells whether deleting an object of the kind may destroy data.
func (g GroupKind) IsVolume() bool {
	snapshots := strings.HasSuffix(g.Group, "snapshot.storage.k8s.io") && !strings.HasSuffix(g.Kind, "Class")
	return snapshots || g == PersistentVolumeClaim || g == PersistentVolume
}

// IsContainer tells whether an object of the kind holds others: it is a namespace or a CRD.
func (g GroupKind) IsContainer() bool { return g == Namespace || g == CRD }
