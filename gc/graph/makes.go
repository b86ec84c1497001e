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
		if slices.Contains(setNames(claim.Name), set.Name) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// statefulSetOf finds none if two sets fit the claim's name.
func statefulSetOf(x *Index, m *model.Meta) (sources []Source) {
	if !m.Is(model.PersistentVolumeClaim) {
		return nil
	}
	for _, name := range setNames(m.Name) {
		sources = append(sources, byKubernetes(x.Named(model.StatefulSet.Named(m.Namespace, name)))...)
	}
	if len(sources) > 1 {
		return nil
	}
	return sources
}

// setNames returns each way to read a claim's name as TEMPLATE-SET-ORDINAL.
func setNames(claim string) (names []string) {
	stem := strings.TrimRight(claim, "0123456789")
	rest, numbered := strings.CutSuffix(stem, "-")
	if !numbered || stem == claim {
		return nil
	}
	for strings.Contains(rest, "-") {
		_, rest, _ = strings.Cut(rest, "-")
		names = append(names, rest)
	}
	return names
}

func mayBeMentioned(m *model.Meta) bool {
	return m.Pruner != nil || m.Is(model.PersistentVolumeClaim) ||
		slices.ContainsFunc(preset.Issuers, func(i preset.Issuer) bool { return m.Is(i.From) })
}

// mentioned passes over a mention that may mean several objects.
func mentioned(x *Index, m *model.Meta) (sources []Source) {
	for i, mention := range m.Mentions {
		targets := slices.DeleteFunc(x.Mentioned(mention), func(o *model.Meta) bool { return o.Pruner != nil && o.Pruner.Remote })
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
