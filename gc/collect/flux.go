package collect

import (
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

var helmRelease = model.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}

// releases are Flux's HelmReleases, by the label that names them on their objects.
// One can take a release over and store it elsewhere, which looks like an uninstall.
type releases map[model.Mark][]*model.Meta

// foreignReleases leaves out those that go with the cluster.
func foreignReleases(view observe.View, records map[string]*model.Record) releases {
	found := releases{}
	for m := range view.Objects(func(k *model.Kind) bool { return k.GroupKind == helmRelease }, "") {
		if r := records[m.UID]; !m.Terminating && (r == nil || r.State != model.Live || (r.Origin != model.Created && r.Origin != model.Derived)) {
			mark := model.Label(helmRelease.Group+"/name", m.Name)
			found[mark] = append(found[mark], m)
		}
	}
	return found
}

// deployer names the HelmRelease that deploys an object, or returns "".
func (rs releases) deployer(m *model.Meta, rules *match.Rules) string {
	for _, field := range m.Fields {
		for _, release := range rs[field.Mark] {
			if m.Has(model.Label(helmRelease.Group+"/namespace", release.Namespace)) && !rules.Copied(m, field.Writers) {
				return release.Ref().String()
			}
		}
	}
	return ""
}
