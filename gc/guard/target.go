package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// policyLag is how long an API server takes to enforce a policy: it compiles them once a second.
const policyLag = 1500 * time.Millisecond

var errTooMany = fmt.Errorf("a policy holds at most %d objects, and the others are not guarded", mostGuarded)

// post is a cluster's policy on one target.
type post struct {
	tracker *observe.Tracker
	watch   *owned.Watch
	// written is the spec that the target is known to have.
	written *admissionv1.ValidatingAdmissionPolicySpec
	// guarded is what it is to guard.
	guarded []guardedObject
	// owners are the bindings that it goes with.
	owners []metav1.OwnerReference
}

func (p *post) leave() {
	p.watch.Stop()
	*p = post{}
}

// raise makes the policy fit the inventory. If it does, and no one has touched it, that takes no request.
func (g *guard) raise(ctx context.Context, s *lifecycle.Snapshot) error {
	if g.tracker != s.Tracker {
		g.leave()
		g.tracker, g.watch = s.Tracker, owned.NewWatch(s.Tracker.Session, g.name, g.changed.Raise, owned.Policy, owned.Binding)
	}
	g.conn = s.Tracker.Conn
	planner := s.Planner
	planner.IgnoreNeeds = true // what is only in use is not guarded, and finding out takes requests
	planner.Anchors = collect.Anchors{Selects: planner.Anchors.Selects}
	verdicts, err := planner.Preview(ctx)
	if err != nil {
		return err
	}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Target != s.Tracker.ID })

	var tooMany error
	wanted := func(earlier ...*admissionv1.ValidatingAdmissionPolicySpec) admissionv1.ValidatingAdmissionPolicySpec {
		guarded := map[string]cause{}
		for _, e := range earlier {
			if e != nil {
				guardedBy(e, guarded)
			}
		}
		g.guarded, tooMany = choose(verdicts, guarded, s.Inventory == model.LacksReleases), nil
		if len(g.guarded) > mostGuarded {
			g.guarded, tooMany = g.guarded[:mostGuarded], errTooMany
		}
		return spec(g.key, s.Spec.Policy(), g.guarded)
	}
	next := wanted(g.written)
	if touched := g.watch.Touched(); !touched && g.written != nil && equality.Semantic.DeepEqual(*g.written, next) {
		return tooMany
	}
	if s.Spec.Remote() {
		g.findOwners(ctx)
	}

	meta := metav1.ObjectMeta{Name: g.name, Labels: owned.Labels(g.Namespace)}
	meta.Labels[HomeLabel], meta.Labels[ClusterLabel] = Digest(g.HomeID), Digest(g.key.String())
	client, earlier := g.conn.Typed().AdmissionregistrationV1(), g.written
	var written admissionv1.ValidatingAdmissionPolicySpec
	g.written = nil
	_, err = owned.Ensure(ctx, client.ValidatingAdmissionPolicies(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta}, func(p *admissionv1.ValidatingAdmissionPolicy) {
		written = wanted(&p.Spec, earlier)
		p.Spec, p.OwnerReferences = written, g.owners
	})
	if err != nil {
		return fmt.Errorf("keep %s on the target: %w", owned.Policy.Named("", g.name), err)
	}
	g.standing = true
	created, err := owned.Ensure(ctx, client.ValidatingAdmissionPolicyBindings(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta}, func(b *admissionv1.ValidatingAdmissionPolicyBinding) {
		b.OwnerReferences = g.owners
		b.Spec = admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: g.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}
	})
	if err != nil {
		return fmt.Errorf("keep %s on the target: %w", owned.Binding.Named("", g.name), err)
	}
	g.written = &written
	if created && len(g.guarded) > 0 {
		pace.Sleep(ctx, policyLag) // so that Guarded is not true too soon
	}
	return tooMany
}

// findOwners looks for the ClusterRoleBindings that grant the identity. Whoever deletes those leaves
// inventoryd no way to lift the policy, so Kubernetes has to. Without any, the policy has no owner.
func (g *guard) findOwners(ctx context.Context) {
	gone := func(owner metav1.OwnerReference) bool { return g.tracker.Cached(string(owner.UID)) == nil }
	if len(g.owners) > 0 && !slices.ContainsFunc(g.owners, gone) {
		return
	}
	g.owners = nil
	self, err := g.conn.Self(ctx)
	if err != nil || slices.Contains(self.Groups, "system:masters") {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	bindings, err := g.conn.Typed().RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, b := range bindings.Items {
		if b.DeletionTimestamp == nil && slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool { return self.Is(s, "") }) {
			g.owners = append(g.owners, metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: model.ClusterRoleBinding.Kind, Name: b.Name, UID: b.UID})
		}
	}
}

// lift takes the policy away. An identity that may not even read it, and was never seen to make it, has made none.
func (g *guard) lift(ctx context.Context, s *lifecycle.Snapshot, conn *kube.Conn) error {
	var err error
	for _, kind := range []*model.Kind{owned.Binding, owned.Policy} {
		if failure := owned.Delete(ctx, conn, kind, g.name); g.standing || !kube.Denied(failure) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return fmt.Errorf("take the guard's policy off the target: %w", err)
	}
	g.leave()
	g.standing, g.clear, g.conn = false, true, nil
	g.closeLeak(ctx, s)
	return nil
}
