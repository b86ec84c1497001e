package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// briefly is how long a removal may run before the status says Collecting. A
// small one is over by then, and is spared a write.
const briefly = time.Second

// publish shares the snapshot, and writes the status if it has changed.
func (r *runner) publish(ctx context.Context) {
	defer r.share()
	if r.tc == nil || r.published == nil || ctx.Err() != nil {
		return
	}
	if c := r.collection; c != nil && !c.sweep && r.life.Phase == model.Collecting && time.Since(c.began) < briefly {
		r.within(briefly - time.Since(c.began))
		return
	}
	r.write(ctx, r.conditions())
}

// publishPhase says at once that a removal has ended, with the other conditions as they were.
func (r *runner) publishPhase(ctx context.Context) {
	r.share()
	conditions := slices.DeleteFunc(slices.Clone(r.published.Conditions), func(c metav1.Condition) bool {
		return slices.Contains([]string{v1alpha1.ConditionReady, v1alpha1.ConditionBlocked, v1alpha1.ConditionMarkedForRemoval, v1alpha1.ConditionAnchored}, c.Type)
	})
	r.write(ctx, append(r.phaseConditions(), conditions...))
}

func (r *runner) write(ctx context.Context, conditions []metav1.Condition) {
	life := &r.life
	status := &v1alpha1.Status{
		Phase: string(life.Phase), Incarnation: life.Incarnation, TargetID: life.Target, AnchorUIDs: life.Anchors, ObservedGeneration: r.tc.Generation,
		Installation: r.Namespace, StoreID: r.Store.ID(), Sequence: int64(r.savedSeq), Releases: life.Releases,
	}
	if r.resumed != r.tc.UID {
		// What the status knows better than the store is not recorded yet.
		status = r.published.DeepCopy()
		status.Conditions = nil
	} else if life.RemoveAt != 0 {
		status.RemoveAt = new(metav1.NewTime(life.RemoveAt.Time().Truncate(time.Second)))
	}
	for _, c := range conditions {
		c.Message, c.ObservedGeneration = clip(c.Message), r.tc.Generation
		if old := meta.FindStatusCondition(r.published.Conditions, c.Type); old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		meta.SetStatusCondition(&status.Conditions, c)
	}
	if equality.Semantic.DeepEqual(status, r.published) {
		return
	}
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": r.tc.UID},
		{"op": "add", "path": "/status", "value": status},
	})
	if err == nil {
		err = r.resources.Patch(types.JSONPatchType).Namespace(r.tc.Namespace).Resource(v1alpha1.Resource).Name(r.tc.Name).
			SubResource("status").Body(patch).Timeout(kube.Timeout).Do(ctx).Error()
	}
	if err == nil {
		r.published = status
	} else if !kube.Absent(err) && ctx.Err() == nil {
		r.log.Warn("the status could not be written", "error", err)
		r.retry()
	}
}

const longestMessage = 1000

func clip(message string) string {
	if len(message) > longestMessage {
		message = message[:longestMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (r *runner) conditions() []metav1.Condition {
	conditions := r.phaseConditions()
	if r.link != nil && r.unreachable == nil {
		if denied, failing := r.link.tracker.Current().Unreadable(); len(denied)+len(failing) > 0 {
			conditions = append(conditions, unreadableCondition(denied, failing))
		}
	}
	for _, c := range []*credential{r.target, r.source} {
		if c != nil && c.stale != nil && len(c.keys) > 0 {
			conditions = append(conditions, condition(v1alpha1.ConditionCredentialStale, true, "ServedFromMemory", c.stale.Error()+"; the last good credential serves until inventoryd restarts"))
		}
	}
	if r.target != nil && len(r.target.keys) > 0 {
		conditions = append(conditions, r.credentialRisk())
	}
	if r.life.Unconfirmed {
		conditions = append(conditions, condition(v1alpha1.ConditionReleasesLost, true, "StoreChanged", releasesLost))
	}
	for _, report := range r.reports {
		conditions = append(conditions, report.Conditions...)
	}
	return conditions
}

func (r *runner) phaseConditions() []metav1.Condition {
	life := &r.life
	conditions := []metav1.Condition{r.ready()}
	switch {
	case life.Phase == model.Blocked:
		conditions = append(conditions, condition(v1alpha1.ConditionBlocked, true, camel(life.Reason), life.Message))
	case life.Phase == model.Pending && r.refusal == nil:
		conditions = append(conditions, condition(v1alpha1.ConditionAnchored, false, life.Reason, r.whyPending()))
	}
	if life.Request != nil && !life.Phase.Ended() {
		conditions = append(conditions, condition(v1alpha1.ConditionMarkedForRemoval, true, "Requested", life.Request.Cause))
	}
	return conditions
}

func (r *runner) whyPending() string {
	message := r.life.Message + r.storeNote + "; it waits for " + r.describeAnchors()
	if r.seen.uninstalled != "" && !strings.Contains(message, r.seen.uninstalled) {
		message += "; " + r.seen.uninstalled
	}
	return message
}

func (r *runner) ready() metav1.Condition {
	not := func(reason, message string) metav1.Condition {
		return condition(v1alpha1.ConditionReady, false, reason, message)
	}
	life := &r.life
	switch {
	case r.refusal != nil:
		return not(r.refusal.reason, r.refusal.message)
	case r.Store.Err() != nil:
		return not("StoreUnavailable", r.Store.Err().Error())
	case life.Phase == model.Blocked:
		return not(camel(life.Reason), life.Message)
	case r.seen.err != nil:
		return not("AnchorUnreadable", r.seen.err.Error())
	case life.Phase == model.Scheduled && life.Request != nil:
		return not("MarkedForRemoval", fmt.Sprintf("%s; the removal starts at %s", life.Request.Cause, life.RemoveAt.Time().Format(time.RFC3339)))
	case life.Phase == model.Pending:
		return not(life.Reason, r.whyPending())
	case life.Phase != model.Active:
		return not(cmp.Or(life.Reason, "Starting"), life.Message)
	case errors.Is(r.unreachable, kube.ErrOtherCluster):
		return not("TargetChanged", r.unreachable.Error())
	case r.unreachable != nil && r.targetErr != nil:
		return not("CredentialUnusable", r.unreachable.Error())
	case r.unreachable != nil:
		return not("Target"+camel(string(kube.ReasonFor(r.unreachable))), r.unreachable.Error())
	}
	for _, report := range r.reports {
		if report.Unready != nil {
			return not(report.Unready.Reason, report.Unready.Message)
		}
	}
	return condition(v1alpha1.ConditionReady, true, "Watching", "the cluster's objects are being recorded")
}

// camel turns still-in-use into StillInUse, as a condition's reason has to be.
func camel(reason string) (out string) {
	for word := range strings.SplitSeq(reason, "-") {
		if word != "" {
			out += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return out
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

// credentialRisk warns of a Secret that Kubernetes would delete along with an anchor.
func (r *runner) credentialRisk() metav1.Condition {
	for _, owner := range r.target.owners {
		if slices.ContainsFunc(r.spec.Anchors, func(a v1alpha1.Anchor) bool {
			return (a.Kind == owner.Kind && a.Name == owner.Name) || preset.LeavesWith(a, owner)
		}) {
			return condition(v1alpha1.ConditionCredentialAtRisk, true, "OwnedByAnchor", fmt.Sprintf(
				"%s goes with the anchor, through its owner %s/%s. It would then serve from memory only, and a restart would block the removal: "+
					"name a Secret of your own in spec.target, or set removal.protect", r.target.name, owner.Kind, owner.Name))
		}
	}
	return condition(v1alpha1.ConditionCredentialAtRisk, false, "Independent", "no anchor owns "+r.target.name.String())
}
