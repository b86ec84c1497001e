package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// leavingOwner returns the owner by which Kubernetes would delete a Secret along with an anchor, or nil.
func leavingOwner(secret *access.Secret, anchors []v1alpha1.Anchor) *metav1.OwnerReference {
	for _, owner := range secret.Owners {
		takesIt := func(a v1alpha1.Anchor) bool {
			return (a.Kind == owner.Kind && a.Name == owner.Name) || preset.LeavesWith(a, owner)
		}
		if slices.ContainsFunc(anchors, takesIt) {
			return &owner
		}
	}
	return nil
}

// credentialAtRisk tells whether the target's credential is the system's, which goes with the anchors or has.
func (p *pass) credentialAtRisk() bool {
	secret := p.grants.TargetSecret()
	return secret != nil && secret.Usable && (secret.FromCopy || leavingOwner(secret, p.orders.spec.Anchors) != nil)
}

// refusalLasts is how long a target has to refuse a credential. An API server that is starting refuses good ones too.
const refusalLasts = 10 * time.Second

// judgeCredential takes the outcome of an attempt to reach the target.
func (p *pass) judgeCredential(err error) phase.Credential {
	secret := p.grants.TargetSecret()
	refused := kube.Denied(err) && p.grantErr == nil && p.credentialAtRisk() && !p.targetUnasked(err)
	if !refused {
		p.refusedSince = time.Time{}
		if secret != nil && secret.Usable && secret.Stale == nil {
			return phase.CredentialOffered
		}
		return phase.CredentialInDoubt
	}
	if p.refusedSince.IsZero() {
		p.refusedSince = time.Now()
	}
	if wait := refusalLasts - time.Since(p.refusedSince); wait > 0 {
		p.within(wait)
		return phase.CredentialInDoubt
	}
	return phase.CredentialWithdrawn
}

// targetUnasked tells whether an error came from reading the anchor, and not from the target.
func (p *pass) targetUnasked(err error) bool { return errors.Is(err, p.sighting.FieldsErr) }

// tendCopy keeps a copy of a credential that is at risk, for as long as the removal may need it.
func (p *pass) tendCopy(ctx context.Context) {
	state, secret := p.journal.state, p.grants.TargetSecret()
	over := p.seen.Orders == phase.OrdersDeleted || state.Phase.Ended() || state.Access != model.Granted
	switch {
	case p.seen.Orders == phase.OrdersUnknown || p.seen.Orders == phase.OrdersReassigned:
	case !over && p.credentialAtRisk():
		if p.grants.MayCopy() && p.orders.tc != nil {
			p.copyErr = p.grants.KeepCopy(ctx, p.orders.tc)
		}
	case over || (p.grantErr == nil && p.orders.refusal == nil && (secret == nil || secret.Stale == nil || secret.Absent)):
		p.copyErr = p.grants.EraseCopy(ctx, &p.orders.spec)
	}
	if p.copyErr != nil {
		p.retry()
	}
}

// credentialConditions say how the cluster's Secrets stand.
func (p *pass) credentialConditions() (conditions []metav1.Condition) {
	target, state := p.grants.TargetSecret(), &p.journal.state
	switch {
	case !p.credentialAtRisk():
	case state.Phase.Ended():
		return nil
	case state.Access == model.Withdrawn:
		message := "the target refuses the credential from " + target.Name.String() + ". A removal will end without it, and report what was not seen to go " +
			"as unverified: to have that deleted instead, name a Secret of your own in spec.target"
		return []metav1.Condition{condition(v1alpha1.ConditionCredentialAtRisk, true, "Revoked", message)}
	}
	copied := p.credentialAtRisk() && p.grants.MayCopy() && p.copyErr == nil
	for _, secret := range p.grants.Secrets() {
		switch {
		case !secret.Usable || secret.Stale == nil:
		case copied && secret.Name == target.Name:
			message := fmt.Sprintf("%v; the copy in %s serves until the removal has ended", secret.Stale, access.CopyOf(p.key))
			conditions = append(conditions, condition(v1alpha1.ConditionCredentialStale, true, "ServedFromCopy", message))
		default:
			message := secret.Stale.Error() + "; until inventoryd restarts, it goes on with what it last read from that Secret: put a usable credential there"
			conditions = append(conditions, condition(v1alpha1.ConditionCredentialStale, true, "ServedFromMemory", message))
		}
	}
	switch {
	case target == nil || !target.Usable:
		return conditions
	case !p.credentialAtRisk():
		return append(conditions, condition(v1alpha1.ConditionCredentialAtRisk, false, "Independent", "no anchor owns "+target.Name.String()))
	}
	return append(conditions, condition(v1alpha1.ConditionCredentialAtRisk, true, "OwnedByAnchor", p.describeRisk(target, copied)))
}

func (p *pass) describeRisk(secret *access.Secret, copied bool) string {
	message := secret.Name.String() + " goes with the anchor"
	if owner := leavingOwner(secret, p.orders.spec.Anchors); owner != nil {
		message += ", through its owner " + owner.Kind + "/" + owner.Name
	}
	if copied {
		return fmt.Sprintf("%s. inventoryd keeps a copy in %s for as long as a removal can use it. If the system revokes it, what was not seen to go "+
			"is reported as unverified: to have that deleted instead, name a Secret of your own in spec.target", message, access.CopyOf(p.key))
	}
	if p.copyErr != nil {
		message += " (" + p.copyErr.Error() + ")"
	}
	message += ". It would then serve from memory only, and a restart would block the removal: name a Secret of your own in spec.target"
	aggregated := slices.ContainsFunc(p.sighting.Served(), func(a anchor.Anchor) bool { return a.Kind.Aggregated })
	if !aggregated && !preset.AnchorKindOf(p.orders.spec.Anchors).NoWebhooks {
		message += ", or set removal.protect"
	}
	return message
}
