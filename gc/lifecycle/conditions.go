package lifecycle

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/speccheck"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (p *pass) conditions() []metav1.Condition {
	conditions := p.phaseConditions()
	if tracker := p.tracker(); tracker != nil {
		if denied, failing := tracker.Current().Unreadable(); len(denied)+len(failing) > 0 {
			conditions = append(conditions, unreadableCondition(denied, failing))
		}
	}
	if p.seen.Policy.Holds(&p.journal.state) {
		conditions = append(conditions, condition(v1alpha1.ConditionPolicyUnresolved, true, "HoldsRemoval", p.seen.Policy.Doubt))
	}
	if len(p.faults) > 0 {
		reason := "MatchesNothing"
		if p.seen.InvalidSafeguard != "" {
			reason = "StopsRemoval"
		}
		conditions = append(conditions, condition(v1alpha1.ConditionSpecUnresolved, true, reason, speccheck.Describe(p.faults, func(speccheck.Fault) bool { return true })))
	}
	conditions = append(conditions, p.credentialConditions()...)
	if p.journal.state.Inventory == model.LacksReleases {
		conditions = append(conditions, condition(v1alpha1.ConditionReleasesLost, true, "StoreChanged", phase.ReleasesLost))
	}
	for _, report := range p.reports {
		conditions = append(conditions, report.Conditions...)
	}
	return conditions
}

// ofThePhase are the types that phaseConditions returns.
var ofThePhase = []string{v1alpha1.ConditionReady, v1alpha1.ConditionBlocked, v1alpha1.ConditionMarkedForRemoval, v1alpha1.ConditionAnchored, v1alpha1.ConditionMassRemoval}

func (p *pass) phaseConditions() []metav1.Condition {
	state := &p.journal.state
	conditions := []metav1.Condition{p.ready()}
	switch {
	case state.Phase == model.Blocked:
		conditions = append(conditions, condition(v1alpha1.ConditionBlocked, true, state.Cause.ConditionReason(), state.Message+". "+state.Cause.WayOut(p.key)))
	case state.Phase == model.Pending && p.orders.refusal == nil:
		conditions = append(conditions, condition(v1alpha1.ConditionAnchored, false, state.Cause.ConditionReason(), p.whyPending()))
	}
	if state.HeldByBrake() {
		conditions = append(conditions, condition(v1alpha1.ConditionMassRemoval, true, "ManyAnchorsLost", phase.BrakeEngaged))
	}
	if state.Request != nil && !state.Phase.Ended() {
		conditions = append(conditions, condition(v1alpha1.ConditionMarkedForRemoval, true, "Requested", state.Request.Cause))
	}
	return conditions
}

func (p *pass) whyPending() string {
	message := p.journal.state.Message + "; it waits for " + anchor.Describe(p.orders.spec.Anchors)
	if kindGone := p.sighting.KindGone; !strings.Contains(message, kindGone) {
		message += "; " + kindGone
	}
	return message
}

func (p *pass) ready() metav1.Condition {
	not := func(reason, message string) metav1.Condition {
		return condition(v1alpha1.ConditionReady, false, reason, message)
	}
	state, refusal, unreachable, secret := &p.journal.state, p.orders.refusal, p.target.err, p.grants.TargetSecret()
	switch {
	case refusal != nil:
		return not(refusal.Reason, refusal.Message)
	case p.ctl.Store.Err() != nil:
		return not("StoreUnavailable", p.ctl.Store.Err().Error())
	case state.Phase == model.Blocked:
		return not(state.Cause.ConditionReason(), state.Message)
	case p.sighting.Err != nil:
		return not("AnchorUnreadable", p.sighting.Err.Error())
	case p.unmarking.Outcome == phase.FailsStill:
		return not("AnchorStillMarked", "inventoryd's label or finalizer cannot be taken off: "+p.unmarking.Error)
	case state.Phase == model.Scheduled && state.Request != nil && state.Cause != model.CauseAwaitingApproval:
		message := fmt.Sprintf("%s; the removal starts at %s", state.Request.Cause, state.RemoveAt.Time().Format(time.RFC3339))
		if unready := p.unready(); unready != nil {
			message += "; " + unready.Message
		}
		return not("MarkedForRemoval", message)
	case state.Phase == model.Pending:
		return not(state.Cause.ConditionReason(), p.whyPending())
	case state.Phase != model.Active:
		return not(cmp.Or(state.Cause.ConditionReason(), "Starting"), state.Message)
	case p.seen.Policy.Doubt != "":
		return not(v1alpha1.ConditionPolicyUnresolved, p.seen.Policy.Doubt)
	case errors.Is(unreachable, kube.ErrOtherCluster):
		return not("TargetChanged", unreachable.Error())
	case unreachable != nil && secret != nil && !secret.Usable:
		return not("CredentialUnusable", unreachable.Error())
	case unreachable != nil:
		return not("Target"+model.Cause(kube.ReasonFor(unreachable)).ConditionReason(), unreachable.Error())
	}
	if unready := p.unready(); unready != nil {
		return not(unready.Reason, unready.Message)
	}
	return condition(v1alpha1.ConditionReady, true, "Watching", "the cluster's objects are being recorded")
}

// unready returns the first sub-reconciler's reason, or nil.
func (p *pass) unready() *metav1.Condition {
	for _, report := range p.reports {
		if report.Unready != nil {
			return report.Unready
		}
	}
	return nil
}

func unreadableCondition(denied, failing []string) metav1.Condition {
	var parts []string
	reason := "Denied"
	if len(failing) > 0 {
		reason, parts = "Failing", append(parts, "cannot be read: "+strings.Join(failing, ", "))
	}
	if len(denied) > 0 {
		parts = append(parts, "the identity may not list and watch: "+strings.Join(denied, ", "))
	}
	return condition(v1alpha1.ConditionKindsUnreadable, true, reason, strings.Join(parts, "; "))
}
