package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Home is inventoryd's own API server, as the cluster's identity sees it.
type Home struct {
	Conn *kube.Conn
	// Namespace is inventoryd's own.
	Namespace string
	// Open returns a session that covers a namespace or, given "", all that it can.
	Open func(namespace string) *observe.Session
}

// DeleteAnchors deletes a protected cluster's anchors, once it has cut loose
// what has to outlive them. It does not wait for them to go.
func (x *Executor) DeleteAnchors(ctx context.Context, home Home) error {
	anchors, err := x.cutLoose(ctx, home)
	if err != nil {
		return err
	}
	attempts := attemptsAt(slices.DeleteFunc(anchors, func(v plan.Verdict) bool { return v.Live.Terminating }))
	if err := cmp.Or(x.permit.Confirm(ctx), x.intend(ctx, attempts, false)); err != nil {
		return err
	}
	for _, a := range attempts {
		if err := x.permit.Valid(); err != nil {
			return err
		}
		answer, err := send(ctx, home.Conn, a.Live, a.Orphan, false)
		x.count(answer)
		if err != nil {
			return err
		}
	}
	return nil
}

// SpareDependents comes before the first anchor's finalizer is taken off. While
// that held the anchor, an object may have come to depend on it, or have to stay.
func (x *Executor) SpareDependents(ctx context.Context, home Home) error {
	anchors, err := x.cutLoose(ctx, home)
	for _, v := range anchors {
		if v.Orphan && !slices.Contains(v.Live.Finalizers, metav1.FinalizerOrphanDependents) {
			_, failure := send(ctx, home.Conn, v.Live, true, false)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// cutLoose plans the anchors' DELETEs on a fresh read, removes the ownerReferences that the plan cuts, and returns the anchors' verdicts.
func (x *Executor) cutLoose(ctx context.Context, home Home) (anchors []plan.Verdict, err error) {
	p := x.planner
	p.Anchors.Delete = true
	onTarget := &gathering{Planner: p}
	if p.Tracker != nil {
		onTarget.session = p.Tracker.Session
	}
	// An anchor owns only what is in its own namespace, if it has one.
	elsewhere := map[string][]*model.Meta{}
	var inView []*model.Meta
	for _, m := range p.Anchors.Objects {
		if onTarget.inView(m) {
			inView = append(inView, m)
		} else {
			elsewhere[m.Namespace] = append(elsewhere[m.Namespace], m)
		}
	}
	if len(inView) > 0 {
		p.Anchors.Objects = inView
		anchors, err = x.cutLooseIn(ctx, p.Tracker.Session, p.judge)
		if err != nil {
			return nil, err
		}
	}
	for namespace, objects := range elsewhere {
		p.Anchors.Objects = objects
		more, err := x.cutLooseAtHome(ctx, p, home, namespace)
		if err != nil {
			return nil, err
		}
		anchors = append(anchors, more...)
	}
	return anchors, nil
}

// cutLooseAtHome watches a part of inventoryd's own API server for as long as it takes. The inventory has nothing there.
func (x *Executor) cutLooseAtHome(ctx context.Context, p Planner, home Home, namespace string) ([]plan.Verdict, error) {
	session := home.Open(namespace)
	defer session.Close()
	stop, err := session.WatchAll(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	p.Home, p.OwnIdentity, p.OtherOwner = home.Namespace, false, nil
	return x.cutLooseIn(ctx, session, func(ctx context.Context, survey *observe.Survey) ([]plan.Verdict, error) {
		g := &gathering{Planner: p, session: session, survey: survey, rules: &match.Rules{}, records: map[string]*model.Record{}, atHome: true}
		return g.plan(ctx)
	})
}

func (x *Executor) cutLooseIn(
	ctx context.Context, session *observe.Session, judge func(context.Context, *observe.Survey) ([]plan.Verdict, error),
) ([]plan.Verdict, error) {
	survey, err := session.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	if err := survey.BuiltinFault(); err != nil {
		return nil, fmt.Errorf("learn what the anchors own: %w", err)
	}
	verdicts, err := judge(ctx, survey)
	if err != nil {
		return nil, err
	}
	goes := among(plan.Deletes(verdicts))
	anchors := slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return !v.Anchor || v.Action != model.Delete })
	saver := newSaver(x.options.Save, session, &match.Rules{})
	if err := saver.saveOrFail(ctx, anchors, goes); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(anchors, func(v plan.Verdict) bool { return !v.Live.Terminating && !saver.has(v.Live) }); i >= 0 {
		return nil, apierrors.NewConflict(kube.GVR(anchors[i].Live.Kind).GroupResource(), anchors[i].Name, errors.New("it has changed since it was judged"))
	}
	for i, v := range anchors {
		err := x.cut(ctx, session.Conn, v.Cut)
		if apierrors.IsForbidden(err) {
			anchors[i].Orphan, err = x.orphanAll(ctx, session, v, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return anchors, nil
}

// cut removes ownerReferences, after it has recorded that losing them is no release.
func (x *Executor) cut(ctx context.Context, conn *kube.Conn, edges []graph.Edge) error {
	if len(edges) == 0 {
		return nil
	}
	var dependents []*model.Meta
	owners := map[string][]string{}
	for _, e := range edges {
		if owners[e.To.UID] == nil {
			dependents = append(dependents, e.To)
		}
		owners[e.To.UID] = append(owners[e.To.UID], e.From.UID)
	}
	if err := x.permit.Confirm(ctx); err != nil {
		return err
	}
	if err := x.recordDetached(ctx, dependents); err != nil {
		return err
	}
	failures := make([]error, len(dependents))
	inParallel(len(dependents), func(i int) { failures[i] = removeOwners(ctx, conn, dependents[i], owners[dependents[i].UID]) })
	return cmp.Or(failures...)
}

// orphanAll is the way out for an identity that may not patch: the anchor is
// deleted with Orphan, unless it owns what is its system's to delete.
func (x *Executor) orphanAll(ctx context.Context, session *observe.Session, anchor plan.Verdict, refusal error) (bool, error) {
	var dependents []*model.Meta
	session.Read(func(view observe.View) { dependents = view.Dependents(anchor.UID) })
	leave := model.ParseKindNames(x.planner.Removal.Leave)
	if slices.ContainsFunc(dependents, func(m *model.Meta) bool { return model.AnyFits(leave, m.Kind) }) {
		return false, fmt.Errorf("%w; it has to outlive %s, so let the identity patch it", refusal, anchor.Ref)
	}
	return true, x.recordDetached(ctx, dependents)
}

func (x *Executor) recordDetached(ctx context.Context, dependents []*model.Meta) error {
	cluster := x.planner.Cluster
	return x.planner.Store.Update(ctx, func(tx *store.Tx) error {
		for _, m := range dependents {
			if r := tx.Record(cluster, m.UID); r != nil && r.State != model.Gone && !r.Detached {
				tx.Append(model.Event{Type: model.EventDetached, Cluster: cluster, Object: r.Ref})
			}
		}
		return nil
	})
}
