package plan

import (
	"cmp"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// Stage is a tier of a removal. Each is gone before the next starts.
type Stage int

// The stages, in order.
const (
	// StageAggregated holds the objects of an aggregated API, which cannot be reached once its APIService has gone.
	StageAggregated Stage = iota
	// StageAdmission holds what could refuse the later deletes, or fail them once its server has gone.
	StageAdmission
	// StageFinalized holds custom resources and whatever has a third party's finalizer, while their controllers still run.
	StageFinalized
	// StageWorkloads goes before the Secrets, volumes and rights that pods use as they stop.
	StageWorkloads
	StageRest
	// StageNamespaces and StageCRDs take their content along, so they wait until there is none.
	StageNamespaces
	StageCRDs
	// StageAccess holds what grants the identity in use. It goes in one step.
	StageAccess
)

func (s Stage) String() string {
	return [...]string{"aggregated", "admission", "finalized", "workloads", "rest", "namespaces", "crds", "access"}[s]
}

// Wave is a set of deletes that run at once. Within a stage, a derived object
// follows its parent, whose controller would only make it again.
type Wave struct {
	Stage Stage
	Depth int
}

// Compare orders waves.
func (w Wave) Compare(o Wave) int { return cmp.Or(int(w.Stage-o.Stage), w.Depth-o.Depth) }

func isWorkload(m *model.Meta) bool { return slices.Contains(model.Workloads, m.Kind.GroupKind) }

// ThirdPartyFinalizers returns the finalizers that Kubernetes itself does not remove.
func ThirdPartyFinalizers(m *model.Meta) (found []string) {
	for _, finalizer := range m.Finalizers {
		domain, _, _ := strings.Cut(finalizer, "/")
		builtin := slices.Contains([]string{
			"orphan", "foregroundDeletion", "kubernetes", "kubernetes.io", "batch.kubernetes.io",
			"service.kubernetes.io", "resource.kubernetes.io", "customresourcecleanup.apiextensions.k8s.io",
		}, domain)
		if !builtin {
			found = append(found, finalizer)
		}
	}
	return found
}

func stageOf(v *Verdict) Stage {
	m := v.Live
	switch {
	case m.Kind.Aggregated:
		return StageAggregated
	case m.Is(model.APIService) || m.Kind.Group == model.ValidatingWebhooks.Group:
		return StageAdmission
	case m.Is(model.Namespace):
		return StageNamespaces
	case m.Is(model.CRD):
		return StageCRDs
	case m.Is(model.PersistentVolumeClaim) || m.Is(model.PersistentVolume):
		return StageRest // whatever else holds them, a pod does too
	case len(ThirdPartyFinalizers(m)) > 0:
		return StageFinalized
	case isWorkload(m) || (!m.Kind.Builtin && slices.ContainsFunc(v.Dependents, isWorkload)):
		return StageWorkloads // deleting a workload's owner stops the workload
	case !m.Kind.Builtin:
		return StageFinalized
	}
	return StageRest
}

func (j *judging) order() {
	for v := range j.deleting {
		v.Wave.Stage = stageOf(v)
	}
	j.orderAccess()

	// leader is the parent that has to go before v.
	leader := func(v *Verdict) *Verdict {
		if v.Wave.Stage <= StageAdmission || v.Wave.Stage >= StageNamespaces {
			return nil
		}
		parent := j.parentOf(v)
		switch {
		case parent == nil || parent.Action != model.Delete:
			return nil
		case parent.Wave.Stage >= StageNamespaces && len(ThirdPartyFinalizers(v.Live)) > 0:
			return nil // its controller would be gone by then
		case parent.Wave.Stage >= StageNamespaces && parent.Wave.Stage != StageAccess && len(v.Dependents) > 0:
			return nil // a namespace would take it along, and orphan nothing
		}
		return parent
	}
	// A parent moves up to its child's stage, unless it may be the controller that the child waits for.
	movable := func(v *Verdict) bool { return v != nil && v.Wave.Stage < StageNamespaces && !isWorkload(v.Live) }
	for v := range j.deleting {
		for child, parent := v, leader(v); movable(parent) && parent.Wave.Stage > child.Wave.Stage; {
			parent.Wave.Stage = child.Wave.Stage
			child, parent = parent, leader(parent)
		}
	}
	placed := map[*Verdict]bool{}
	var place func(v *Verdict)
	place = func(v *Verdict) {
		if parent := leader(v); parent != nil && !placed[v] {
			placed[v] = true
			if place(parent); parent.Wave.Stage == StageAccess {
				v.Wave = parent.Wave
			} else if parent.Wave.Stage >= v.Wave.Stage {
				v.Wave = Wave{parent.Wave.Stage, parent.Wave.Depth + 1}
			}
		}
	}
	for v := range j.deleting {
		place(v)
	}
	j.orderAccess() // for the namespaces of the children that have joined it
}

// orderAccess puts last what grants the identity, and whatever would take that along.
func (j *judging) orderAccess() {
	namespaces, done := j.namespaces(), map[*Verdict]bool{}
	var last func(v *Verdict)
	last = func(v *Verdict) {
		if v == nil || v.Action != model.Delete || done[v] {
			return
		}
		v.Wave, done[v] = Wave{Stage: StageAccess}, true
		last(namespaces[v.Namespace])
		for _, owner := range v.Live.Owners {
			last(j.byUID[owner.UID])
		}
	}
	for v := range j.deleting {
		if v.Access || v.Wave.Stage == StageAccess {
			last(v)
		}
	}
}
