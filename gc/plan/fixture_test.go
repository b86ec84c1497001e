package plan

import (
	"maps"
	"slices"
	"strings"
	"unique"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

var (
	deployment = model.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSet = model.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	widget     = model.GroupKind{Group: "example.com", Kind: "Widget"}

	kustomization = model.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
)

const widgets = "widgets.example.com"

// live returns an object whose UID is its name.
func live(kind model.GroupKind, namespace, name string) *model.Meta {
	k := &model.Kind{GroupKind: kind, Resource: strings.ToLower(kind.Kind) + "s", Namespaced: namespace != "", Builtin: kind != widget && kind != kustomization}
	return &model.Meta{Kind: k, UID: name, Namespace: namespace, Name: name}
}

// created returns a recorded object that nothing keeps.
func created(kind model.GroupKind, namespace, name string) *Object {
	m := live(kind, namespace, name)
	record := &model.Record{Ref: m.Ref(), State: model.Live, Facts: model.Facts{Origin: model.Created, Resource: m.Kind.Resource}}
	return &Object{Record: record, Live: m, Content: Content{Complete: true}}
}

func configMap(name string) *Object { return created(model.ConfigMap, "ns", name) }

func (o *Object) with(change func(*Object)) *Object {
	change(o)
	return o
}

func (o *Object) from(origin model.Origin) *Object {
	return o.with(func(o *Object) { o.Origin = origin })
}
func (o *Object) marked() *Object { return o.with(func(o *Object) { o.KeepMarker = model.KeepKey }) }
func (o *Object) unread() *Object { return o.with(func(o *Object) { o.Live = nil }) }

// foreign returns a live object that the inventory does not have.
func foreign(kind model.GroupKind, namespace, name string) *Object {
	return &Object{Live: live(kind, namespace, name)}
}

// bodies holds what the objects of all tests name.
var bodies = map[*model.Meta]*graph.Body{}

func (o *Object) needing(other *Object) *Object {
	bodies[o.Live] = &graph.Body{Names: []model.Ref{other.Live.Ref().Named()}}
	return o
}

// mention says that m comes from another object, as a deployer's mark or a volume's claimRef does.
func mention(m, target *model.Meta) {
	found := model.Mention{Target: unique.Make(target.Ref().Named())}
	if deployer := preset.DeployerOf(target.Kind.GroupKind); deployer != nil {
		found.Deployer = deployer.Name
	}
	m.Mentions = append(m.Mentions, found)
}

func pruning(o *Object) *Object {
	o.Live.Pruner, o.Live.Finalizers = &model.Pruner{Prunes: true}, []string{"finalizers.fluxcd.io"}
	return o
}

// owns gives another object an ownerReference to o.
func (o *Object) owns(other *Object) *Object {
	other.Live.Owners = append(other.Live.Owners, model.Owner{UID: o.Live.UID})
	return o
}

func (o *Object) derivedFrom(parent *Object) *Object {
	o.Origin, o.Parent = model.Derived, parent.UID
	parent.owns(o)
	return o
}

func judge(in Input, objects ...*Object) map[string]Verdict {
	verdicts := map[string]Verdict{}
	for _, v := range ordered(in, objects...) {
		verdicts[v.UID] = v
	}
	return verdicts
}

func ordered(in Input, objects ...*Object) []Verdict {
	known := graph.Known{Bodies: map[string]*graph.Body{}, Records: maps.Clone(in.Ancestors)}
	if known.Records == nil {
		known.Records = map[string]*model.Record{}
	}
	var onTarget, roots []*model.Meta
	for _, o := range objects {
		if o.Record != nil {
			in.Objects, known.Records[o.UID] = append(in.Objects, *o), o.Record
		}
		if o.Live == nil {
			continue
		}
		onTarget, known.Bodies[o.Live.UID] = append(onTarget, o.Live), bodies[o.Live]
		if o.Record != nil {
			roots = append(roots, o.Live)
		}
	}
	known.Index = graph.NewIndex(onTarget...)
	in.Graph = graph.Around(known, slices.Concat(roots, in.Anchors))
	return Make(in)
}
