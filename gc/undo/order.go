package undo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// before holds what is best created before an item, by how much that matters.
type before struct {
	// holders are those without which it cannot exist.
	holders, owners, needs []*Item
}

func (r *Restoration) before(item *Item) (b before) {
	add := func(to *[]*Item, other *Item) {
		if other != nil && other != item && other.Outcome == Create {
			*to = append(*to, other)
		}
	}
	named := func(ref model.Ref) *Item { return r.byPlace[place{item.Server, ref}] }
	add(&b.holders, named(model.Namespace.Named("", item.Namespace)))
	add(&b.holders, named(model.CRD.Named("", item.kind().Plural())))
	add(&b.holders, named(model.APIService.Named("", item.Version+"."+item.Group)))
	if account := item.text("metadata", "annotations", corev1.ServiceAccountNameKey); item.GroupKind() == model.Secret {
		add(&b.holders, named(model.ServiceAccount.Named(item.Namespace, account))) // Kubernetes deletes a token that has none
	}
	for _, owner := range item.owners {
		add(&b.owners, r.byUID[string(owner.UID)])
	}
	for _, name := range graph.ReadBody(item.GroupKind(), item.object.Object).Names {
		add(&b.needs, named(name))
	}
	return b
}

// admits tells whether an object could refuse the creation of others while what serves it is still starting.
func admits(item *Item) bool {
	return item.Group == model.ValidatingWebhooks.Group || item.GroupKind() == model.GroupKind{Kind: "ResourceQuota"}
}

// order sorts the items into rounds, each of which can be created at once. The rest follow them in Items.
func (r *Restoration) order(items []*Item) {
	slices.SortFunc(items, func(a, b *Item) int { return a.Compare(b.Ref) })
	var pending []*Item
	waits, placed := map[*Item]before{}, map[*Item]bool{}
	for _, item := range items {
		if item.Outcome == Create {
			pending, waits[item] = append(pending, item), r.before(item)
		}
	}
	met := func(others []*Item) bool {
		return !slices.ContainsFunc(others, func(o *Item) bool { return !placed[o] })
	}
	// The first test that any item passes makes the round. The later ones end a cycle where that does least harm.
	tests := []func(*Item, before) bool{
		func(i *Item, b before) bool { return met(b.holders) && met(b.owners) && met(b.needs) && !admits(i) },
		func(i *Item, b before) bool { return met(b.holders) && met(b.owners) && !admits(i) },
		func(_ *Item, b before) bool { return met(b.holders) && met(b.owners) && met(b.needs) },
		func(_ *Item, b before) bool { return met(b.holders) && met(b.owners) },
		func(_ *Item, b before) bool { return met(b.holders) },
		func(*Item, before) bool { return true },
	}
	for len(pending) > 0 {
		var round []*Item
		for i := 0; len(round) == 0; i++ {
			round = slices.DeleteFunc(slices.Clone(pending), func(item *Item) bool { return !tests[i](item, waits[item]) })
		}
		for _, item := range round {
			placed[item] = true
		}
		pending = slices.DeleteFunc(pending, func(item *Item) bool { return placed[item] })
		r.rounds, r.Items = append(r.rounds, round), append(r.Items, round...)
	}
	r.Items = append(r.Items, slices.DeleteFunc(items, func(item *Item) bool { return placed[item] })...)
}
