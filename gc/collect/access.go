package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func isBinding(m *model.Meta) bool { return m.Is(model.RoleBinding) || m.Is(model.ClusterRoleBinding) }

var grantsAccess = &plan.Keep{Reason: model.ReasonInUse, Detail: "it grants the identity in use", Term: plan.ForNow}

// markAccess marks, among what may go, what grants the identity in use: its
// ServiceAccount and tokens, its bindings, and their roles.
func (g *gathering) markAccess(ctx context.Context) error {
	var candidates []*plan.Object
	for i := range g.input.Objects {
		o := &g.input.Objects[i]
		if o.Live != nil && mayGo(o) && !o.Unrecorded && (o.Group == model.Role.Group || o.Live.Is(model.ServiceAccount) || o.Live.Is(model.Secret)) {
			candidates = append(candidates, o)
		}
	}
	if len(candidates) == 0 || g.bodies == nil {
		return nil
	}
	self, err := g.session.Conn.Self(ctx)
	if err != nil || slices.Contains(self.Groups, "system:masters") {
		return err
	}
	granting := map[model.Ref]bool{self.ServiceAccount: true}
	for _, o := range candidates {
		body := g.bodies[o.UID]
		if body != nil && slices.ContainsFunc(body.Subjects, func(s rbacv1.Subject) bool { return self.Is(s, o.Namespace) }) {
			granting[o.Named()] = true
			for _, role := range body.Names {
				granting[role] = true
			}
		}
	}
	for _, o := range candidates {
		_, isToken := o.Live.Mention(self.ServiceAccount.String())
		switch {
		case !granting[o.Named()] && !isToken:
		case g.only != nil:
			o.Excluded = grantsAccess
		default:
			o.Own, o.Access = o.Own || g.OwnIdentity, true
		}
	}
	return nil
}

const maxHandOvers = 10

// revoke deletes the identity's own access. No order of deletes could: each
// would end the right to make the next. So one object is made the owner of the
// rest and deleted, and Kubernetes does the remainder.
func (r *run) revoke(ctx context.Context, verdicts, access []plan.Verdict) (outcome, error) {
	if r.options.BeforeRevoke != nil {
		if err := r.options.BeforeRevoke(ctx); err != nil {
			return blocked(verdicts, Block{model.CauseStuck, err.Error()}), nil
		}
	}
	// The keeps are recorded first: after a crash, the target may be out of reach for good.
	cluster, kept, attempts := r.planner.Cluster, verdicts[len(access):], attemptsAt(access)
	if err := r.planner.Store.Update(ctx, func(tx *store.Tx) error { Settle(tx, cluster, kept); return nil }); err != nil {
		return goOn, err
	}
	if err := r.intend(ctx, attempts, true); err != nil {
		return goOn, err
	}
	err := errChanged
	if !slices.ContainsFunc(attempts, func(a attempt) bool { return a.answer != "" }) {
		err = r.handOver(ctx, access)
	}
	r.handOvers++
	if (apierrors.IsConflict(err) || kube.Absent(err) || errors.Is(err, errChanged)) && r.handOvers < maxHandOvers {
		r.due = everyKind
		return goOn, nil
	}
	if err != nil {
		return blocked(verdicts, BlockBy(err)), nil
	}
	r.tracker.Stop()
	for i, v := range kept {
		if v.Action == model.Keep && v.Term == plan.ForNow && v.Reason != model.ReasonSystem {
			kept[i].Keep = neverRevisited(v.Reason, v.Detail)
		}
	}
	return outcome{true, Result{Verdicts: kept, Revoked: true}}, r.planner.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, v := range access {
			if record := tx.Record(cluster, v.UID); record != nil && record.State != model.Gone {
				tx.Append(model.Event{Type: model.EventDeleted, Cluster: cluster, Object: v.Ref, Detail: "in the step that ended the identity's own access"})
			}
		}
		return nil
	})
}

// neverRevisited is the leak that a keep becomes if it was to go once its reason ends.
func neverRevisited(reason model.Reason, detail string) plan.Keep {
	return plan.Keep{
		Reason: model.ReasonUnverified,
		Detail: fmt.Sprintf("it stayed as %s (%s), and the removal has ended its own access, so nothing will delete it once that ends", reason, detail),
	}
}

var errChanged = errors.New("the identity's own access keeps changing")

func (r *run) handOver(ctx context.Context, access []plan.Verdict) error {
	if err := r.saver.saveOrFail(ctx, access, among(access)); err != nil {
		return err
	}
	if slices.ContainsFunc(access, func(v plan.Verdict) bool { return !v.Live.Terminating && !r.saver.has(v.Live) }) {
		return errChanged
	}
	groups := groupByHolder(access)
	going := map[string]bool{}
	for _, v := range access {
		going[v.UID] = true
	}
	for _, group := range groups {
		holder := group[0].Live
		owner := metav1.OwnerReference{APIVersion: kube.GVR(holder.Kind).GroupVersion().String(), Kind: holder.Kind.Kind, Name: holder.Name, UID: types.UID(holder.UID)}
		for _, v := range group {
			if err := r.orphanByHand(ctx, v, going); err != nil {
				return err
			}
			follows := v.Origin == model.Derived && len(v.Live.Owners) == 1 && going[v.Live.Owners[0].UID]
			if v.Live != holder && !follows && (len(v.Live.Owners) != 1 || !v.Live.OwnedBy(holder.UID)) {
				if err := Patch(ctx, r.tracker.Conn, v.Live, map[string]any{"ownerReferences": []metav1.OwnerReference{owner}}); err != nil {
					return err
				}
			}
		}
	}
	for _, group := range groups {
		if err := r.permit.Valid(); err != nil {
			return err
		}
		answer, err := send(ctx, r.tracker.Conn, group[0].Live, false, false)
		r.count(answer)
		if err != nil {
			return err
		}
	}
	return nil
}

// orphanByHand frees the dependents that stay. A cascade has no way to spare them.
func (r *run) orphanByHand(ctx context.Context, owner plan.Verdict, going map[string]bool) error {
	var edges []graph.Edge
	for e := range owner.Graph.From(owner.UID, graph.Takes) {
		if e.Link == graph.Owner && !going[e.To.UID] {
			edges = append(edges, e)
		}
	}
	return r.cut(ctx, r.tracker.Conn, edges)
}

// groupByHolder returns groups that each start with an object that can own the
// others. Only a cluster-scoped one can own them all; otherwise each namespace
// is a group, and that of the ServiceAccount is the last.
func groupByHolder(access []plan.Verdict) (groups [][]plan.Verdict) {
	rank := func(v plan.Verdict) int {
		return -slices.Index([]model.GroupKind{model.ServiceAccount, model.RoleBinding, model.ClusterRole, model.Namespace, model.ClusterRoleBinding}, v.GroupKind())
	}
	access = slices.SortedStableFunc(slices.Values(access), func(a, b plan.Verdict) int { return rank(a) - rank(b) })
	if i := slices.IndexFunc(access, func(v plan.Verdict) bool { return v.Namespace == "" }); i >= 0 {
		access[0], access[i] = access[i], access[0]
		return [][]plan.Verdict{access}
	}
	for _, v := range access {
		if i := slices.IndexFunc(groups, func(g []plan.Verdict) bool { return g[0].Namespace == v.Namespace }); i >= 0 {
			groups[i] = append(groups[i], v)
		} else {
			groups = append(groups, []plan.Verdict{v})
		}
	}
	credential := func(v plan.Verdict) bool { return v.Live.Is(model.ServiceAccount) || v.Live.Is(model.Secret) }
	if i := slices.IndexFunc(groups, func(g []plan.Verdict) bool { return slices.ContainsFunc(g, credential) }); i >= 0 {
		groups[i], groups[len(groups)-1] = groups[len(groups)-1], groups[i]
	}
	return groups
}

// AfterRevocation ends a removal whose last step was cut short by a crash, and
// whose identity is now refused. The step very likely worked, but unknown is not
// absent. The result is not Revoked if more than that step was left.
func (p Planner) AfterRevocation(ctx context.Context, incarnation int) (Result, error) {
	last := func(r *model.Record) bool { return r.Intent != nil && r.Intent.Last }
	begun, err := store.Get(p.Store, func(tx *store.Tx) bool {
		for r := range tx.Records(p.Cluster, store.Filter{Incarnation: incarnation}) {
			if last(r) {
				return true
			}
		}
		return false
	})
	if !begun {
		return Result{}, err
	}
	p.Anchors = Anchors{}
	verdicts, err := p.OutOfReach(nil).Preview(ctx)
	if err != nil {
		return Result{}, err
	}
	result := Result{Revoked: true}
	for _, v := range verdicts {
		switch {
		case last(v.Record):
			v.Keep = plan.Keep{Reason: model.ReasonUnverified, Detail: "the identity lost its access in the step that deletes this"}
		case v.Stay != nil && v.Stay.Revisit && v.Stay.Reason != model.ReasonSystem:
			v.Keep = neverRevisited(v.Stay.Reason, v.Stay.Detail)
		case v.Stay == nil && v.Term == plan.Blocking:
			return Result{}, nil
		default:
			continue
		}
		result.Verdicts = append(result.Verdicts, v)
	}
	return result, nil
}
