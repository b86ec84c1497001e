package graph

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

func dependents(k Known, m *model.Meta) []*model.Meta { return k.Dependents(m.UID) }
func content(k Known, m *model.Meta) []*model.Meta    { return k.InNamespace(m.Name) }
func instances(k Known, m *model.Meta) []*model.Meta  { return k.Instances(m.Name) }
func mentioning(k Known, m *model.Meta) []*model.Meta { return k.Mentioning(m) }

func prunes(m *model.Meta) bool { return m.Pruner != nil && m.Pruner.Prunes && !m.Pruner.Remote }

func pruned(k Known, m *model.Meta) []*model.Meta {
	spares := preset.DeployerOf(m.Kind.GroupKind).Object.Spares
	return slices.DeleteFunc(k.Mentioning(m), func(o *model.Meta) bool {
		return slices.ContainsFunc(o.Keep, func(marker model.KeepMarker) bool { return marker.Exact && slices.Contains(spares, marker.Key) })
	})
}

// cascading adds all that Kubernetes deletes along with what another's hand does, since
// that orphans nothing. It stops at a namespace, whose own verdict covers its content.
func cascading(to func(Known, *model.Meta) []*model.Meta) func(Known, *model.Meta) []*model.Meta {
	return func(k Known, m *model.Meta) []*model.Meta {
		return closure(to(k, m), func(o *model.Meta) []*model.Meta {
			if o.Is(model.CRD) {
				return append(k.Dependents(o.UID), k.Instances(o.Name)...)
			}
			return k.Dependents(o.UID)
		})
	}
}

func reclaimedVolumes(k Known, claim *model.Meta) []*model.Meta {
	return slices.DeleteFunc(k.Mentioning(claim), func(volume *model.Meta) bool { return !volume.Reclaimed })
}

// othersEndpoints returns a Service's Endpoints, if someone other than Kubernetes has a stake in them.
// Kubernetes deletes the Endpoints of that name, whoever wrote them.
func othersEndpoints(k Known, service *model.Meta) []*model.Meta {
	return slices.DeleteFunc(endpointsOf(k, service), func(m *model.Meta) bool {
		if m == nil {
			return true
		}
		released := k.Records[m.UID] != nil && k.Records[m.UID].ReleasedBy != ""
		written := slices.ContainsFunc(m.Writers, func(w model.Writer) bool { return w.Counts() && w.Has(model.OwnsBody) })
		return !released && !written && len(m.Keep) == 0
	})
}

// isOperated leaves out a deployer's object, of which more is known, and
// snapshots, whose finalizers are storage's.
func isOperated(m *model.Meta) bool {
	return !m.Kind.Builtin && m.Pruner == nil && !m.Kind.IsVolume() && len(ThirdPartyFinalizers(m)) > 0
}

func volumesBelow(k Known, m *model.Meta) []*model.Meta {
	below := closure(append([]*model.Meta{m}, k.volumes[m.UID]...), k.Children)
	return slices.DeleteFunc(below, func(o *model.Meta) bool { return !o.Kind.IsVolume() })
}

// closure returns some objects and all that next leads to from them, each once.
func closure(start []*model.Meta, next func(*model.Meta) []*model.Meta) (found []*model.Meta) {
	seen := map[string]bool{}
	add := func(objects []*model.Meta) {
		for _, m := range objects {
			if !seen[m.UID] {
				seen[m.UID] = true
				found = append(found, m)
			}
		}
	}
	add(start)
	for i := 0; i < len(found); i++ {
		add(next(found[i]))
	}
	return found
}

// kubernetesFinalizers are those, or the domains of those, that are Kubernetes' own.
var kubernetesFinalizers = []string{
	"orphan", "foregroundDeletion", "kubernetes", "kubernetes.io", "batch.kubernetes.io",
	"service.kubernetes.io", "resource.kubernetes.io", "customresourcecleanup.apiextensions.k8s.io",
}

// loadBalancerFinalizer is Kubernetes' by name, but a cloud controller clears it.
const loadBalancerFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// ThirdPartyFinalizers returns those that neither Kubernetes nor inventoryd put on.
func ThirdPartyFinalizers(m *model.Meta) (found []string) {
	for _, finalizer := range m.Finalizers {
		domain, _, _ := strings.Cut(finalizer, "/")
		if !slices.Contains(kubernetesFinalizers, domain) && finalizer != v1alpha1.AnchorFinalizer {
			found = append(found, finalizer)
		}
	}
	return found
}

// AwaitsController tells whether an object has a finalizer that a running
// controller must clear. Those of storage wait for Pods to stop instead.
func AwaitsController(m *model.Meta) bool {
	storage := m.Is(model.PersistentVolumeClaim) || m.Is(model.PersistentVolume) || (m.Kind.Builtin && m.Kind.Group == model.StorageClass.Group)
	return !storage && (len(ThirdPartyFinalizers(m)) > 0 || slices.Contains(m.Finalizers, loadBalancerFinalizer))
}
