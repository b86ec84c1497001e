package protect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// trustFor is how long a check serves. A cluster is looked at more seldom than that when nothing happens.
const trustFor = 5 * time.Minute

// protector makes one cluster's protections, and checks that they work.
type protector struct {
	*Webhook
	key model.Key

	// basis is what report rests on, and due when it has to be checked again.
	basis   string
	due     time.Time
	retries pace.Backoff
	report  lifecycle.Report
}

// SubReconciler returns the one for a cluster.
func (w *Webhook) SubReconciler(key model.Key) lifecycle.SubReconciler {
	return &protector{Webhook: w, key: key, retries: owned.Retries}
}

func (*protector) Changed() {}
func (*protector) Close()   {}

func report(holds bool, reason, message string) lifecycle.Report {
	c := metav1.Condition{Type: v1alpha1.ConditionProtected, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return lifecycle.Report{Conditions: []metav1.Condition{c}}
}

func unready(reason, message string) lifecycle.Report {
	r := report(false, reason, message)
	r.Unready = &r.Conditions[0]
	return r
}

// Reconcile leaves the protections alone while the anchors are unknown.
func (p *protector) Reconcile(ctx context.Context, s *lifecycle.Snapshot) lifecycle.Report {
	live := protected(s)
	switch {
	case s.Object == nil && s.Tracking == model.Tracked:
	case s.Object == nil || s.Refused || !s.Spec.Protected():
		p.withdraw(lifecycle.Report{})
	case s.Marks == model.DeletingAnchors:
		p.withdraw(report(false, "RemovalDue", "the grace period is over, so the anchors may be deleted"))
	case s.AnchorErr != nil:
	case len(live) == 0:
		r := report(false, "NoAnchor", "no anchor is alive without a keep or move marker")
		if !p.Serving {
			r = noWebhook
		}
		p.withdraw(r)
	default:
		p.protect(ctx, s, live)
	}
	r := p.report
	if p.retries.Failures() > 0 {
		r.Retry = max(time.Until(p.due), p.retries.First)
	}
	return r
}

var noWebhook = unready("NoWebhook", "removal.protect needs the admission webhook: start inventoryd with --webhook-listen")

func (p *protector) withdraw(r lifecycle.Report) {
	p.set(p.key, nil)
	p.basis, p.report = "", r
	p.retries.Reset()
}

func (p *protector) protect(ctx context.Context, s *lifecycle.Snapshot, live []*model.Meta) {
	protections, witnesses := protectionsOf(s, live)
	faults, _ := p.health()
	basis := owned.Literal([]any{protections, faults, s.Spec.ServiceAccountName})
	if basis == p.basis && time.Now().Before(p.due) {
		return
	}
	if basis != p.basis {
		p.basis = basis
		p.retries.Reset()
	}
	p.report = p.check(ctx, s, protections, witnesses)
	if p.report.Unready == nil || !p.Serving {
		p.retries.Reset()
		p.due = time.Now().Add(trustFor)
	} else {
		p.due = time.Now().Add(p.retries.Fail())
	}
}

// witness is an anchor that has an object by which its protection can be probed.
type witness struct {
	anchor.Anchor
	foreign bool
}

func protectionsOf(s *lifecycle.Snapshot, live []*model.Meta) (protections []protection, witnesses []witness) {
	var namespaces []protection
	for _, a := range s.Anchors {
		if a.Namespace != "" && len(validation.IsDNS1123Label(a.Namespace)) > 0 {
			continue // nothing can be there, and the API server would refuse the whole registration
		}
		foreign := !a.Kind.Builtin && s.CRDs[a.Kind.Plural()] == ""
		protections = append(protections, protection{Cluster: s.Key, place: place{a.Kind.Group, a.Kind.Resource, a.Namespace, a.Name}, Labels: a.Labels, Foreign: foreign})
		if len(a.Among(live)) == 0 {
			continue
		}
		witnesses = append(witnesses, witness{a, foreign})
		namespace := protection{Cluster: s.Key, place: place{Resource: kube.Namespaces.Resource, Name: a.Namespace}, ForNamespace: true}
		if a.Namespace != "" && !slices.ContainsFunc(namespaces, namespace.equal) {
			namespaces = append(namespaces, namespace)
		}
	}
	return append(protections, namespaces...), witnesses
}

func (p *protector) check(ctx context.Context, s *lifecycle.Snapshot, protections []protection, witnesses []witness) lifecycle.Report {
	message := "admission refuses a DELETE of an anchor, or of its namespace"
	if p.key.Namespace != p.Namespace {
		granted, err := grantedOf(ctx, s.Identity, protections)
		if errors.Is(err, errMayNotDelete) {
			p.set(p.key, nil)
			return unready("NotGranted", err.Error())
		} else if err != nil {
			return unready("RightsUnknown", err.Error())
		}
		if len(granted) < len(protections) {
			message = "admission refuses a DELETE of an anchor, but not of its namespace, which the cluster's identity may not delete"
		}
		protections = granted
	}
	p.set(p.key, protections)
	if !p.Serving {
		return noWebhook
	}
	for _, w := range witnesses {
		if err := p.prove(ctx, s, w, p.retries.Failures() == 0); err != nil {
			if _, fault := p.health(); fault != nil {
				return unready("WebhookNotRegistered", fault.Error())
			}
			return unready("WebhookNotCalled", censor(err.Error())+"; let the API server reach the daemon's --webhook-listen port: check the Service, NetworkPolicies and firewalls or, outside the cluster, --webhook-url")
		}
	}
	return report(true, "WebhookCalled", message)
}

var errMayNotDelete = errors.New("a TrackedCluster may protect only what its identity may delete")

// grantedOf drops the namespaces that a tenant may not delete, and fails for such an anchor.
func grantedOf(ctx context.Context, identity *kube.Conn, protections []protection) (granted []protection, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	for _, c := range protections {
		asked := &authorizationv1.ResourceAttributes{Verb: "delete", Group: c.Group, Resource: c.Resource, Namespace: c.Namespace, Name: c.Name}
		if c.Group == "" && c.Resource == kube.Namespaces.Resource {
			asked.Namespace = c.Name // as in the request itself
		}
		review, err := identity.Typed().AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}, metav1.CreateOptions{})
		switch {
		case err != nil:
			return nil, fmt.Errorf("ask whether the identity may delete the anchors: %w", err)
		case review.Status.Allowed:
			granted = append(granted, c)
		case !c.ForNamespace:
			return nil, fmt.Errorf("%w: let it delete the anchor's %s", errMayNotDelete, c.Resource)
		}
	}
	return granted, nil
}
