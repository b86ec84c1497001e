package mirror

import (
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

const defaultResource = "priorityclasses.scheduling.k8s.io"

// resolve looks sync.resources up on the target, and returns the kinds that they name and those of
// them that can be copied. wide is false if the target is limited to some namespaces.
func (l *layout) resolve(catalog *kube.Catalog, wide bool) (named map[model.GroupKind]bool, copied map[*model.Kind]bool, faults []*problem) {
	named, copied = map[model.GroupKind]bool{}, map[*model.Kind]bool{}
	for _, text := range l.resources {
		name := model.ParseKindName(text)
		found := catalog.Resolve(name)
		if len(found) == 0 {
			faults = append(faults, problemf(kindUnavailable, "the target does not serve %q", text))
		} else if len(found) > 1 && !name.Wildcard() {
			faults = append(faults, problemf(kindUnavailable, "%q may be %s or %s: add its group", text, found[0].Plural(), found[1].Plural()))
			continue
		}
		for _, served := range found {
			named[served.GroupKind] = true
			if why := whyNot(served, wide); why != "" {
				faults = append(faults, problemf(kindUnavailable, "%s cannot be copied: %s", served.Plural(), why))
			} else {
				copied[served.Kind] = true
			}
		}
	}
	return named, copied, faults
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
