package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// followAnchors moves the phase to fit what a live read of the anchors has shown.
func (r *runner) followAnchors(ctx context.Context) error {
	seen, life := &r.seen, &r.life
	if life.Phase == model.Pending && r.spec.Protected() && slices.ContainsFunc(seen.terminating(), holdsFinalizer) {
		life.Offboarding = true // a store that was lost had got this far, and the finalizer is still inventoryd's to take off
	}
	switch {
	case len(r.spec.Anchors) == 0:
		if life.Phase == model.Pending {
			return r.activate(ctx, "it has no anchors, and lives until `inventoryd remove`", "")
		}
	case seen.err != nil:
		// Unknown is not absent.
	case len(seen.live()) > 0:
		if r.requestStands() {
			break
		}
		if life.Request != nil {
			return r.activate(ctx, "the removal was called off: an anchor is new, has lost its label or is no longer protected", "")
		}
		return r.activate(ctx, seen.live()[0].Ref().String()+" is alive", "")
	case !life.Seen || life.Phase.Ended():
	case seen.uninstalled != "":
		return r.standDown(ctx, "AnchorCRDUninstalled", seen.uninstalled+": that is an uninstall, not a removal")
	case slices.Contains(seen.moving, true) && !life.Offboarding:
		return r.standDown(ctx, "AnchorMoved", "an anchor left with a keep or move marker: that is a move, not a removal")
	case life.Phase == model.Active:
		life.ScheduledAt = r.now()
		life.RemoveAt = life.ScheduledAt.Add(r.spec.GracePeriod())
		r.enter(model.Scheduled, "AnchorsGone", "every anchor is gone or terminating", "")
	}
	return nil
}

func (r *runner) standDown(ctx context.Context, reason, message string) error {
	if err := r.releaseAnchors(ctx); err != nil {
		return err
	}
	r.life.Offboarding, r.life.ScheduledAt = false, 0
	r.inherit(func(*model.Record) bool { return true })
	r.wait(reason, message)
	return nil
}

// activate makes the cluster Active, in the next incarnation if it has been away.
func (r *runner) activate(ctx context.Context, message, user string) error {
	life, seen := &r.life, &r.seen
	if life.Phase != model.Active {
		r.stopCollection()
		if err := r.releaseAnchors(ctx); err != nil {
			return err
		}
	}
	first, named := seen.first(), len(r.spec.Anchors) > 0 && r.spec.Anchors[0].Name != ""
	replaced := named && first != "" && life.Anchor != "" && first != life.Anchor
	// Without a new UID to go by: a removal had begun, or a set of anchors had run empty.
	returned := life.StartedAt != 0 || (!named && life.ScheduledAt != 0)
	calledOff := life.Request != nil && !life.Offboarding && !life.Phase.Ended()
	stayed := named && first != "" && first == life.Anchor
	if replaced || (returned && !calledOff && !stayed) {
		life.Incarnation, life.Anchor, life.Target = life.Incarnation+1, "", ""
		message = fmt.Sprintf("incarnation %d: %s", life.Incarnation, message)
	}
	if life.Phase != model.Active {
		// A leak on a member stays one, unless that turns out to be the target again.
		remote, target := r.spec.Remote(), life.Target
		r.inherit(func(record *model.Record) bool { return !remote || !record.Leaked() || record.Target == target })
	}
	if named && first != "" {
		life.Anchor = first
	}
	if slices.ContainsFunc(r.spec.Match, func(rule v1alpha1.Rule) bool { return rule.OwnedByAnchor }) {
		for i, anchor := range r.spec.Anchors {
			if anchor.Name != "" && len(seen.objects[i]) > 0 {
				life.Anchors = remembered(life.Anchors, seen.objects[i][0].UID)
			}
		}
	}
	life.Seen, life.Request, life.Offboarding, life.Revoked, r.storeNote = true, nil, false, false, ""
	life.ScheduledAt, life.RemoveAt, life.StartedAt, life.EndedAt = 0, 0, 0, 0
	r.enter(model.Active, "Anchored", message, user)
	return nil
}

// anchorTries is how often a removal that is due tries to read or change its anchors before it is Blocked.
const anchorTries = 5

// checkDeadline makes a scheduled removal due once its grace period is over.
func (r *runner) checkDeadline(ctx context.Context) error {
	life := &r.life
	if life.Phase != model.Scheduled {
		return nil
	}
	grace := r.spec.GracePeriod()
	if life.Request != nil && life.Request.Now {
		grace = 0
	}
	life.RemoveAt = life.ScheduledAt.Add(grace)
	if grace > 0 && len(r.spec.Anchors) > 0 && len(r.seen.live()) == 0 {
		// A system that still writes may still be in use.
		if err := r.extendForWrites(ctx, grace); err != nil {
			return err
		}
	}
	switch remaining := time.Duration(life.RemoveAt - r.now()); {
	case remaining > 0:
		r.within(remaining)
	// Anchors that cannot be read or labelled do not keep it Scheduled in silence: it is Blocked on them instead.
	case r.troubles >= anchorTries || (r.seen.err == nil && (len(r.unlabelled()) == 0 || life.Request.Now)):
		life.StartedAt, life.EndedAt = r.now(), 0
		r.attempts, r.retryAt = 0, time.Time{}
		if block := r.obstacle(); block != nil {
			r.enter(model.Blocked, block.Reason, block.Message, "")
		} else {
			r.enter(model.Collecting, "Collecting", "the grace period is over", "")
		}
	default:
		r.retry()
	}
	return nil
}

func (r *runner) extendForWrites(ctx context.Context, grace time.Duration) error {
	r.nudged.Store(false)
	if r.unreachable == nil {
		if err := r.link.tracker.Flush(ctx); err != nil {
			return err
		}
	}
	cluster, err := r.stored()
	r.life.RemoveAt = max(r.life.RemoveAt, cluster.LastWrite.Add(grace))
	return err
}
