package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
}

func (p *post) leave() {
	p.watch.Stop()
	*p = post{}
}

// raise makes the policy fit the inventory. If it does, and no one has touched it, that takes no request.
func (g *guard) raise(ctx context.Context, s *lifecycle.Snapshot) error {
	if g.tracker != s.Tracker {
		g.leave()
		g.tracker, g.conn, g.watch = s.Tracker, s.Tracker.Conn, owned.NewWatch(s.Tracker.Session, g.name, g.changed.Raise, owned.Policy, owned.Binding)
	}
	planner := s.Planner
	planner.IgnoreNeeds = true // what is only in use is not guarded, and finding out takes requests
	planner.Anchors = collect.Anchors{Selects: planner.Anchors.Selects}
	verdicts, err := planner.Preview(ctx)
	if err != nil {
		return err
	}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Target != s.Tracker.ID })

	var guardedObjects []guardedObject
	var tooMany error
	wanted := func(earlier ...*admissionv1.ValidatingAdmissionPolicySpec) admissionv1.ValidatingAdmissionPolicySpec {
		guarded := map[string]cause{}
		for _, e := range earlier {
			if e != nil {
				guardedBy(e, guarded)
			}
		}
		guardedObjects, tooMany = choose(verdicts, guarded, s.Inventory == model.LacksReleases), nil
		if len(guardedObjects) > mostGuarded {
			guardedObjects, tooMany = guardedObjects[:mostGuarded], errTooMany
		}
		return spec(g.key, s.Spec.Policy(), guardedObjects)
	}
	if touched := g.watch.Touched(); !touched && g.written != nil && equality.Semantic.DeepEqual(*g.written, wanted(g.written)) {
		return tooMany
	}

	meta := metav1.ObjectMeta{Name: g.name, Labels: owned.Labels(g.Namespace)}
	meta.Labels[HomeLabel], meta.Labels[ClusterLabel] = Digest(g.HomeID), Digest(g.key.String())
	client, earlier := g.conn.Typed().AdmissionregistrationV1(), g.written
	var written admissionv1.ValidatingAdmissionPolicySpec
	g.written = nil
	_, err = owned.Ensure(ctx, client.ValidatingAdmissionPolicies(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta}, func(p *admissionv1.ValidatingAdmissionPolicy) {
		written = wanted(&p.Spec, earlier)
		p.Spec = written
	})
	if err != nil {
		return fmt.Errorf("keep %s on the target: %w", owned.Policy.Named("", g.name), err)
	}
	g.standing = true
	created, err := owned.Ensure(ctx, client.ValidatingAdmissionPolicyBindings(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta}, func(b *admissionv1.ValidatingAdmissionPolicyBinding) {
		b.Spec = admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: g.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}}
	})
	if err != nil {
		return fmt.Errorf("keep %s on the target: %w", owned.Binding.Named("", g.name), err)
	}
	g.written = &written
	if created && len(guardedObjects) > 0 {
		pace.Sleep(ctx, policyLag) // so that Guarded is not true too soon
	}
	return tooMany
}

// lift takes the policy away. An identity that may not even read it, and was never seen to make it, has made none.
func (g *guard) lift(ctx context.Context, conn *kube.Conn) error {
	g.leave()
	var err error
	for _, kind := range []*model.Kind{owned.Binding, owned.Policy} {
		if failure := owned.Delete(ctx, conn, kind, g.name); g.standing || !kube.Denied(failure) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return fmt.Errorf("take the guard's policy off the target: %w", err)
	}
	g.standing, g.clear, g.conn = false, true, nil
	return nil
}
