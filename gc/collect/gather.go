package collect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/gc/speccheck"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/origin"
)

// gathering is the making of one plan's input.
type gathering struct {
	Planner
	// session is nil if the target is out of reach.
	session *observe.Session
	survey  *observe.Survey
	rules   *match.Rules
	// atHome is true if the session is not on the target, but beside the anchors.
	atHome bool

	input plan.Input
	// records holds, by UID, those of the objects and of their ancestors.
	records map[string]*model.Record
	bodies  map[string]*graph.Body
}

func (g *gathering) readRecords(tx *store.Tx) error {
	g.records, g.input.Ancestors = map[string]*model.Record{}, map[string]*model.Record{}
	for r := range tx.Records(g.Cluster, store.Filter{Remaining: true}) {
		g.input.Objects, g.records[r.UID] = append(g.input.Objects, plan.Object{Record: r}), r
	}
	for _, o := range g.input.Objects {
		for uid := o.Parent; uid != "" && g.records[uid] == nil; {
			ancestor := tx.Record(g.Cluster, uid)
			if ancestor == nil {
				break
			}
			g.input.Ancestors[uid], g.records[uid], uid = ancestor, ancestor, ancestor.Parent
		}
	}
	return nil
}

func (g *gathering) plan(ctx context.Context) ([]plan.Verdict, error) {
	g.setPolicy()
	for i := range g.input.Objects {
		g.input.Objects[i].Excluded = g.exclusion(g.input.Objects[i].Record, g.records)
	}
	if g.session == nil {
		for i := range g.input.Objects {
			g.input.Objects[i].Fault = unreadable(g.Unreachable)
		}
		g.addAnchorsElsewhere()
		return plan.Make(g.input), nil
	}
	if err := g.lookAtTarget(ctx); err != nil {
		return nil, err
	}
	g.addAnchorsElsewhere()
	if err := cmp.Or(g.Store.View(g.addOtherOwners), g.listUnwatched(ctx), g.markAccess(ctx)); err != nil {
		return nil, err
	}
	return plan.Make(g.input), nil
}

func (g *gathering) lookAtTarget(ctx context.Context) error {
	done, err := g.session.TakeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := g.readBodies(ctx); err != nil {
		return err
	}
	g.session.Read(g.look)
	return nil
}

// PolicyOf returns what a removal's settings say with no look at a target.
func PolicyOf(removal v1alpha1.Removal) plan.Policy {
	policy := plan.Policy{
		DeleteVolumes: ptr.Deref(removal.DeleteVolumes, false), DeleteCRDs: ptr.Deref(removal.DeleteCRDs, false), Leave: model.ParseKindNames(removal.Leave),
		Guarded: len(removal.Guard) > 0,
	}
	for _, ignored := range removal.IgnoreInNamespace {
		policy.IgnoreInNamespace = append(policy.IgnoreInNamespace, plan.NamedKind{Kind: model.ParseKindName(ignored.Kind), Name: ignored.Name})
	}
	return policy
}

func (g *gathering) setPolicy() {
	g.input.Policy = PolicyOf(g.Removal)
	g.input.DeleteAnchors, g.input.IgnoreNeeds = g.Anchors.Delete, g.IgnoreNeeds
}

func unreadable(err error) plan.Keep {
	if err == nil {
		return plan.Keep{}
	}
	return plan.Keep{Reason: kube.ReasonFor(err), Detail: err.Error(), Term: plan.Blocking}
}

// mayGo is false for an object that stays whatever else is found, so that nothing need be read for its sake.
func mayGo(o *plan.Object) bool { return o.Ours() && o.Excluded == nil }

// readBodies reads no body unless it could show that something is needed.
func (g *gathering) readBodies(ctx context.Context) (err error) {
	if g.IgnoreNeeds && g.only == nil {
		return nil
	}
	var wanted []*model.Meta
	g.session.Read(func(view observe.View) {
		candidates := g.ownedByAnchors(view)
		for i := range g.input.Objects {
			if m := view.Object(g.input.Objects[i].UID); m != nil && mayGo(&g.input.Objects[i]) {
				candidates = append(candidates, m)
			}
		}
		// A binding's subjects tell whether it grants the identity in use.
		wanted = slices.DeleteFunc(slices.Clone(candidates), func(m *model.Meta) bool { return !isBinding(m) })
		if !g.IgnoreNeeds {
			wanted = append(wanted, graph.BodiesFor(graph.Known{Index: view, Records: g.records}, candidates)...)
		}
	})
	// What could use an object of a failing kind waits anyway.
	wanted = slices.DeleteFunc(wanted, func(m *model.Meta) bool { return g.survey.Fault(m.Ref()) != nil })
	g.bodies, err = g.session.Bodies(ctx, wanted, g.rules)
	return err
}

// look fills in all that comes from the cache, at one moment.
func (g *gathering) look(view observe.View) {
	if !g.atHome {
		g.applySafeguards(view)
	}
	for _, failure := range g.survey.Failures() {
		g.input.Unreadable = append(g.input.Unreadable, plan.UnreadableKind{Kind: failure.Kind, Namespace: failure.Namespace, Fault: unreadable(failure.Err)})
	}
	var roots []*model.Meta
	for i := range g.input.Objects {
		o := &g.input.Objects[i]
		m, fault := view.Object(o.UID), g.survey.Fault(o.Ref)
		switch {
		case m == nil && o.Target != g.session.ID:
			o.Fault = plan.Keep{Reason: model.ReasonUnreachable, Detail: "it is on the target of an earlier incarnation"}
		case fault != nil:
			o.Fault, o.LastSeen = unreadable(fault), m
		case m == nil:
			o.Absent = true
		default:
			g.describe(view, o, m)
			o.Untied = origin.Untied(o.Record, m, g.rules, g.records[o.Parent])
			roots = append(roots, m)
		}
	}
	roots = append(roots, g.addAnchors(view)...)
	g.input.Graph = graph.Around(graph.Known{Index: view, Bodies: g.bodies, Records: g.records}, roots)
}

func (g *gathering) describe(view observe.View, o *plan.Object, m *model.Meta) {
	o.Live, o.Content = m, g.content(m)
	o.KeepMarker, _ = g.rules.KeepMarker(m)
	label, _ := m.Field(ownLabel)
	o.Own = IsOwn(m, g.Home) && !g.rules.Copied(m, label.Writers)
	o.Anchor = g.Anchors.Selects != nil && g.Anchors.Selects(m)
	for _, mark := range origin.TakeOvers(o.Record, m, g.rules) {
		if !g.rules.Copied(m, mark.Writers) {
			o.TakeOvers = append(o.TakeOvers, plan.TakeOver{Mark: mark, Deployers: view.Mentioned(mark.Mention)})
		}
	}
}

func (g *gathering) applySafeguards(view observe.View) {
	safeguards := speccheck.OnTarget(g.Removal, g.survey.Catalog())
	g.input.Leave, g.input.Safeguarded = safeguards.Leave, safeguards.Kinds
	if faults := speccheck.Describe(safeguards.Faults, speccheck.IsSafeguard); faults != "" {
		g.input.Veto = &plan.Keep{Reason: model.ReasonStuck, Detail: faults, Term: plan.Blocking}
	}
	for _, name := range safeguards.Unless {
		if fault := g.survey.Fault(name); fault != nil {
			g.input.Veto = new(unreadable(fault))
		} else if view.Named(name) != nil {
			g.input.Veto = &plan.Keep{Reason: model.ReasonSystem, Detail: "removal.unless names " + name.String()}
			return
		}
	}
}

var ownLabel = model.Label(v1alpha1.NameLabel, v1alpha1.AppName)

// IsOwn tells whether an object is part of an installation of inventoryd, whose namespace is home.
func IsOwn(m *model.Meta, home string) bool {
	return m.Has(ownLabel) || m.Kind.Group == v1alpha1.Group ||
		(m.Is(model.CRD) && strings.HasSuffix(m.Name, "."+v1alpha1.Group)) || (m.Is(model.Namespace) && m.Name == home)
}

func (g *gathering) content(m *model.Meta) plan.Content {
	switch {
	case m.Is(model.Namespace):
		return contentWith(g.survey.NamespacesFault())
	case m.Is(model.CRD) && g.input.DeleteCRDs:
		return contentWith(g.survey.CRDFault(m.Name))
	}
	return plan.Content{}
}

func contentWith(fault error) plan.Content {
	c := plan.Content{Complete: fault == nil, Fault: unreadable(fault)}
	if apierrors.IsForbidden(fault) {
		c.Fault.Reason, c.Fault.Term = model.ReasonUnverified, plan.ForGood
	}
	return c
}

// listUnwatched looks in each namespace that may go for the kinds that cannot be watched. Kubernetes deletes those too.
func (g *gathering) listUnwatched(ctx context.Context) error {
	for _, kind := range g.survey.Catalog().Unwatchable {
		if !kind.Namespaced || observe.Unwatched(kind.GroupKind) {
			continue
		}
		for i := range g.input.Objects {
			o := &g.input.Objects[i]
			if o.Live == nil || !o.Live.Is(model.Namespace) || !o.Content.Complete || !mayGo(o) {
				continue
			}
			found, _, err := observe.List(ctx, g.session.Conn, kind, o.Name, "")
			earlier := o.Content.Unwatched
			o.Content = contentWith(err)
			o.Content.Unwatched = append(earlier, found...)
		}
	}
	return ctx.Err()
}

func (g *gathering) addOtherOwners(tx *store.Tx) error {
	deleted := deletedDeployers{tx: tx, cluster: g.Cluster, known: map[model.Ref]bool{}}
	for i := range g.input.Objects {
		o := &g.input.Objects[i]
		if o.Live != nil && g.OtherOwner != nil {
			o.OtherOwner = g.OtherOwner(tx, o.Live)
		}
		if len(o.TakeOvers) > 0 {
			o.TakeOvers = g.standingTakeOvers(o.TakeOvers, deleted)
		}
	}
	return nil
}
