package collect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func isBinding(m *model.Meta) bool { return m.Is(model.RoleBinding) || m.Is(model.ClusterRoleBinding) }

// markAccess marks, among the deletes, what grants the identity in use: its
// ServiceAccount and tokens, its bindings, and their roles.
func (j *Job) markAccess(ctx context.Context, verdicts []plan.Verdict) (found bool, err error) {
	deletes := deletesOf(verdicts)
	if !slices.ContainsFunc(deletes, func(v plan.Verdict) bool {
		return isBinding(v.Live) || v.Live.Is(model.ServiceAccount) || v.Live.Is(model.Secret)
	}) {
		return false, nil
	}
	self, err := j.Tracker.Conn.Self(ctx)
	if err != nil || slices.Contains(self.Groups, "system:masters") {
		return false, err
	}
	var bindings []*model.Meta
	for _, v := range deletes {
		if isBinding(v.Live) {
			bindings = append(bindings, v.Live)
		}
	}
	uses, err := j.Tracker.Uses(ctx, bindings)
	if err != nil {
		return false, err
	}
	granting := map[model.Ref]bool{self.ServiceAccount: true}
	for _, binding := range bindings {
		if use := uses[binding.UID]; slices.ContainsFunc(use.Subjects, func(s rbacv1.Subject) bool { return self.Is(s, binding.Namespace) }) {
			granting[binding.Ref().Named()], granting[use.Needs[0]] = true, true
		}
	}
	token := model.Annotation(corev1.ServiceAccountNameKey, self.ServiceAccount.Name)
	for _, v := range deletes {
		if granting[v.Named()] || (v.Live.Is(model.Secret) && v.Namespace == self.ServiceAccount.Namespace && v.Live.Has(token)) {
			v.Own, v.Access, found = j.OwnIdentity, true, true
		}
	}
	return found, nil
}

// revoke deletes the identity's own access. No order of deletes could: each
// would end the right to make the next. So one object is made the owner of the
// rest and deleted, and Kubernetes does the remainder.
func (r *run) revoke(ctx context.Context, verdicts, access []plan.Verdict) (*Result, error) {
	if r.BeforeRevoke != nil {
		if err := r.BeforeRevoke(ctx); err != nil {
			return blocked(verdicts, Block{string(model.ReasonStuck), err.Error()}), nil
		}
	}
	attempts := make([]attempt, len(access))
	for i, v := range access {
		attempts[i].Verdict = v
	}
	if err := r.Store.Update(ctx, func(tx *store.Tx) error { Settle(tx, r.Cluster, verdicts); return nil }); err != nil {
		return nil, err
	}
	if err := r.intend(ctx, attempts, true); err != nil {
		return nil, err
	}
	err := errChanged
	if !slices.ContainsFunc(attempts, func(a attempt) bool { return a.answer != "" }) {
		err = r.handOver(ctx, access)
	}
	if r.stalls++; (apierrors.IsConflict(err) || kube.Absent(err) || errors.Is(err, errChanged)) && r.stalls < 10 {
		r.surveyed = time.Time{}
		return nil, nil
	} else if err != nil {
		return blocked(verdicts, Block{string(kube.ReasonFor(err)), err.Error()}), nil
	}

	r.Tracker.Stop()
	return &Result{Verdicts: verdicts[len(access):], Revoked: true}, r.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, v := range access {
			if record := tx.Record(r.Cluster, v.UID); record != nil && record.State != model.Gone {
				tx.Append(model.Event{Type: model.EventDeleted, Cluster: r.Cluster, Object: v.Ref, Detail: "in the step that ended the identity's own access"})
			}
		}
		return nil
	})
}

var errChanged = errors.New("the identity's own access keeps changing")

func (r *run) handOver(ctx context.Context, access []plan.Verdict) error {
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
				if err := Patch(ctx, r.Tracker.Conn, v.Live, map[string]any{"ownerReferences": []metav1.OwnerReference{owner}}); err != nil {
					return err
				}
			}
		}
	}
	for _, group := range groups {
		answer, err := Exactly(ctx, r.Tracker.Conn, group[0].Live)
		if r.OnDelete != nil {
			r.OnDelete(answer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// orphanByHand frees the dependents that stay. A cascade has no way to spare them.
func (r *run) orphanByHand(ctx context.Context, owner plan.Verdict, going map[string]bool) error {
	for _, m := range owner.Dependents {
		if going[m.UID] {
			continue
		}
		live, err := r.Tracker.Conn.Metadata.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("read %s: %w", m.Ref(), err)
		}
		others := slices.DeleteFunc(live.OwnerReferences, func(ref metav1.OwnerReference) bool { return string(ref.UID) == owner.UID })
		if err := Patch(ctx, r.Tracker.Conn, m, map[string]any{"ownerReferences": others}); err != nil {
			return err
		}
	}
	return nil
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
// whose identity is now refused. It returns nil if more than that step was left.
// The step very likely worked, but unknown is not absent.
func (j Job) AfterRevocation(ctx context.Context, incarnation int) (*Result, error) {
	last := func(r *model.Record) bool { return r.Intent != nil && r.Intent.Last }
	begun, err := store.Get(j.Store, func(tx *store.Tx) bool {
		for r := range tx.Records(j.Cluster, store.Filter{Incarnation: incarnation}) {
			if last(r) {
				return true
			}
		}
		return false
	})
	if !begun {
		return nil, err
	}
	j.Tracker = nil
	verdicts, err := j.Preview(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{Revoked: true}
	for _, v := range verdicts {
		switch {
		case last(v.Record):
			v.Keep = plan.Keep{Reason: model.ReasonUnverified, Detail: "the identity lost its access in the step that deletes this"}
			result.Verdicts = append(result.Verdicts, v)
		case v.Stay == nil && v.Term == plan.Blocking:
			return nil, nil
		}
	}
	return result, nil
}
