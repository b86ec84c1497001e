package mirror

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

const defaultResource = "priorityclasses.scheduling.k8s.io"

// resolve looks sync.resources up on the target. wide is false if the target is
// limited to some namespaces.
func (l *layout) resolve(catalog *kube.Catalog, wide bool) (kinds map[*model.Kind]bool, faults []*problem) {
	kinds = map[*model.Kind]bool{}
	for _, pattern := range l.resources {
		found := lookUp(catalog, pattern)
		if len(found) == 0 {
			faults = append(faults, problemf(kindUnavailable, "the target does not serve %q", pattern))
		} else if len(found) > 1 && !strings.HasPrefix(pattern, "*") {
			faults = append(faults, problemf(kindUnavailable, "%q may be %s or %s: add its group", pattern, found[0].Plural(), found[1].Plural()))
			continue
		}
		for _, served := range found {
			if why := whyNot(served, wide); why != "" {
				faults = append(faults, problemf(kindUnavailable, "%s cannot be copied: %s", served.Plural(), why))
			} else {
				kinds[served.Kind] = true
			}
		}
	}
	return kinds, faults
}

// lookUp prefers a rule's exact spelling, and then Kubernetes' own kinds.
func lookUp(catalog *kube.Catalog, pattern string) []kube.Served {
	var ranked [3][]kube.Served
	for _, served := range catalog.Kinds {
		switch {
		case match.Resource([]string{pattern}, served.Resource, served.Group):
			ranked[0] = append(ranked[0], served)
		case !spells(pattern, served.Kind):
		case served.Builtin:
			ranked[1] = append(ranked[1], served)
		default:
			ranked[2] = append(ranked[2], served)
		}
	}
	for _, found := range ranked {
		if len(found) > 0 {
			return slices.SortedFunc(slices.Values(found), func(a, b kube.Served) int { return strings.Compare(a.Plural(), b.Plural()) })
		}
	}
	return nil
}

// spells accepts what kubectl does, but for short names, and GROUP/VERSION/PLURAL.
func spells(pattern string, k *model.Kind) bool {
	pattern = strings.ToLower(strings.TrimSpace(pattern))
	for _, name := range []string{k.Resource, strings.ToLower(k.Kind)} {
		versioned := strings.TrimPrefix(k.Group+"/"+k.Version+"/"+name, "/")
		if slices.Contains([]string{name, name + "." + k.Group, strings.TrimSuffix(name+"."+k.Version+"."+k.Group, "."), versioned, k.Group + "/" + name}, pattern) {
			return true
		}
	}
	return false
}

// ruling holds the groups, and the kinds, whose objects act on the whole
// target whatever they are called. An empty Kind stands for all of its group.
var ruling = []model.GroupKind{
	{Group: v1alpha1.Group}, {Group: model.ValidatingWebhooks.Group}, {Group: model.APIService.Group},
	{Group: "flowcontrol.apiserver.k8s.io"}, {Group: "certificates.k8s.io"}, model.Node,
	{Group: "networking.k8s.io", Kind: "ServiceCIDR"}, {Group: "networking.k8s.io", Kind: "IPAddress"},
	{Group: "storage.k8s.io", Kind: "VolumeAttachment"},
}

func whyNot(served kube.Served, wide bool) string {
	switch {
	case slices.Contains(ruling, served.GroupKind) || slices.Contains(ruling, model.GroupKind{Group: served.Group}):
		return "a copy would give the source a say over the whole target"
	case served.Builtin && served.Kind.Kind == "Event":
		return "the inventory does not record Events"
	case !served.Creatable || !served.Deletable:
		return "the target does not let them be created and deleted"
	case !served.Namespaced && !wide:
		return "they have no namespace, and the target is limited to target.namespaces"
	}
	return ""
}

// copies tells whether sync.resources names one of Kubernetes' own kinds.
func (l *layout) copies(k *model.Kind) bool {
	return match.Resource(l.resources, k.Resource, k.Group) || slices.ContainsFunc(l.resources, func(p string) bool { return spells(p, k) })
}
