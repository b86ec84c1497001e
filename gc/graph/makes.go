package graph

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Source is an object from which another may have been made. Whether it was is
// for the evidence to show.
type Source struct {
	*model.Meta
	// Makers are the field managers that would have made it.
	Makers []string
	// Mention is nil if only the names tell.
	Mention *model.Mention
}

// Sources returns what an object may have been made from, its owners aside.
func (x *Index) Sources(m *model.Meta) (sources []Source) {
	for _, link := range makes {
		sources = append(sources, link.back(x, m)...)
	}
	return sources
}

// Children returns an object's dependents, and what may have been made from it.
func (x *Index) Children(m *model.Meta) []*model.Meta {
	children := x.Dependents(m.UID)
	for _, e := range (Known{Index: x}).edges(m, makes) {
		children = append(children, e.To)
	}
	return children
}

func byKubernetes(source *model.Meta) []Source {
	if source == nil {
		return nil
	}
	return []Source{{Meta: source, Makers: preset.Controllers}}
}

func endpointsOf(k Known, service *model.Meta) []*model.Meta {
	return []*model.Meta{k.Named(model.Endpoints.Named(service.Namespace, service.Name))}
}

func serviceOf(x *Index, m *model.Meta) []Source {
	if !m.Is(model.Endpoints) {
		return nil
	}
	return byKubernetes(x.Named(model.Service.Named(m.Namespace, m.Name)))
}

func claimsOf(k Known, set *model.Meta) (claims []*model.Meta) {
	for claim := range k.OfKind(model.PersistentVolumeClaim, set.Namespace) {
		if hasTemplateFor(set, claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// statefulSetOf finds none if the templates of two sets fit the claim's name.
func statefulSetOf(x *Index, m *model.Meta) (sources []Source) {
	if !m.Is(model.PersistentVolumeClaim) {
		return nil
	}
	for name := claimStem(m); name != ""; {
		_, name, _ = strings.Cut(name, "-")
		if set := x.Named(model.StatefulSet.Named(m.Namespace, name)); set != nil && hasTemplateFor(set, m) {
			sources = append(sources, byKubernetes(set)...)
		}
	}
	if len(sources) > 1 {
		return nil
	}
	return sources
}

func hasTemplateFor(set, claim *model.Meta) bool {
	template, named := strings.CutSuffix(claimStem(claim), "-"+set.Name)
	return named && slices.Contains(set.ClaimTemplates, template)
}

// claimStem returns TEMPLATE-SET of a claim that is called TEMPLATE-SET-ORDINAL, or else "".
func claimStem(claim *model.Meta) string {
	unnumbered := strings.TrimRight(claim.Name, "0123456789")
	if stem, cut := strings.CutSuffix(unnumbered, "-"); cut && unnumbered != claim.Name {
		return stem
	}
	return ""
}

func mayBeMentioned(m *model.Meta) bool {
	return m.Pruner != nil || m.Is(model.PersistentVolumeClaim) ||
		slices.ContainsFunc(preset.Issuers, func(i preset.Issuer) bool { return m.Is(i.From) })
}

// mentioned passes over a mention that may mean several objects.
func mentioned(x *Index, m *model.Meta) (sources []Source) {
	for i, mention := range m.Mentions {
		targets := slices.DeleteFunc(x.Mentioned(mention), func(o *model.Meta) bool { return o.Pruner != nil && o.Pruner.Remote })
		// A volume names its claim by UID, so it is known whose it was even once the claim has gone.
		if gone := mention.Target.Value(); len(targets) == 0 && gone.UID != "" {
			targets = []*model.Meta{standIn(gone)}
		}
		if len(targets) != 1 || targets[0].UID == m.UID {
			continue
		}
		if makers := makersOf(m, mention); makers != nil {
			sources = append(sources, Source{targets[0], makers, &m.Mentions[i]})
		}
	}
	return sources
}

func makersOf(m *model.Meta, mention model.Mention) []string {
	if mention.Deployer != "" {
		return preset.DeployerNamed(mention.Deployer).Managers
	}
	if m.Provisioned {
		return []string{"*"} // a provisioner may have any name
	}
	for _, issuer := range preset.Issuers {
		if issuer.From == mention.Target.Value().GroupKind() {
			return issuer.Managers
		}
	}
	return nil
}

func standIn(r model.Ref) *model.Meta {
	return &model.Meta{Kind: &model.Kind{GroupKind: r.GroupKind()}, UID: r.UID, Namespace: r.Namespace, Name: r.Name}
}

// Survivors returns what still names an object that has gone by its UID: its dependents, and a claim's volume.
func (x *Index) Survivors(gone model.Ref) []*model.Meta {
	return append(x.Dependents(gone.UID), x.mentioning.get(gone)...)
}
