package plan

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

var (
	deployment = model.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSet = model.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	widget     = model.GroupKind{Group: "example.com", Kind: "Widget"}
)

// live returns an object whose UID is its name.
func live(kind model.GroupKind, namespace, name string) *model.Meta {
	k := &model.Kind{GroupKind: kind, Resource: strings.ToLower(kind.Kind) + "s", Namespaced: namespace != "", Builtin: kind != widget}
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

func (o *Object) holding(content ...*model.Meta) *Object {
	return o.with(func(o *Object) { o.Content.Objects = content })
}

// owns gives a live object an ownerReference to o.
func (o *Object) owns(m *model.Meta) *Object {
	m.Owners, o.Dependents = append(m.Owners, model.Owner{UID: o.UID}), append(o.Dependents, m)
	return o
}

func (o *Object) derivedFrom(parent *Object) *Object {
	o.Origin, o.Parent = model.Derived, parent.UID
	parent.owns(o.Live)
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
	in.Objects = slices.Clone(in.Objects)
	for _, o := range objects {
		in.Objects = append(in.Objects, *o)
	}
	return Make(in)
}
