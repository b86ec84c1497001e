package lifecycle

import (
	"context"
	"encoding/json"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// untracked looks after an inventory that has no TrackedCluster. It deletes
// nothing. It takes inventoryd's marks off the anchors, and reports the objects
// as leaks once the cluster has gone.
//
// A credential ends with the TrackedCluster that it was granted to. Only
// inventoryd's own identity goes on watching.
//
// moved is true if it has one of another shard, which then does the watching and reporting.
func (r *runner) untracked(ctx context.Context, moved bool) error {
	r.stopCollection()
	life, first := &r.life, !r.life.Untracked || (moved && !r.life.HandedOff)
	if life.Resource == "" {
		return nil
	}
	life.HandedOff = life.HandedOff || moved
	r.spec = v1alpha1.Spec{}
	if life.Footprint != "" {
		if err := json.Unmarshal([]byte(life.Footprint), &r.spec); err != nil {
			return err
		}
	}
	cluster, err := r.stored()
	if err != nil {
		return err
	}
	own := !life.HandedOff && r.trusted() && r.spec.ServiceAccountName == "" && life.Footprint != ""
	if !first && !life.Offboarding && life.Request == nil && (!own || cluster.Remaining() == 0) {
		r.disconnect()
		r.accompany(ctx)
		return nil
	}

	if r.seen.err = r.loadIdentityIfReachable(ctx); r.seen.err == nil {
		r.seen = r.lookAtAnchors(ctx)
	}
	gone := life.Phase == model.Scheduled && life.Request == nil || life.Phase.Removing()
	if r.seen.err == nil {
		gone = life.Seen && len(r.spec.Anchors) > 0 && len(r.seen.live()) == 0 && r.seen.uninstalled == "" && !slices.Contains(r.seen.moving, true)
	}
	if r.letGo(ctx) {
		life.Request, life.Offboarding = nil, false
	}
	switch {
	case life.HandedOff:
		r.dropLink()
	case first && r.link != nil:
		r.unreachable = nil
	case first && len(r.spec.Policy().Guard) > 0 && life.Footprint != "":
		// It was deleted while no daemon ran. The guard's policy is on the target.
		if r.unreachable = r.checkGrants(ctx); r.unreachable == nil {
			r.unreachable = r.connect(ctx)
		}
	case own && !r.spec.Remote() && (first || gone || cluster.Leaks > 0):
		r.unreachable = r.connect(ctx)
	default:
		r.dropLink()
	}
	life.Untracked, r.resumed = true, ""
	switch {
	case life.Phase.Ended():
	case life.HandedOff:
		r.inherit(func(*model.Record) bool { return true })
		r.wait("HandedOff", "another shard has taken it over")
	default:
		life.RemoveAt = 0
		r.enter(model.Pending, "Untracked", "its TrackedCluster was deleted", "")
		if err := r.reportUntracked(ctx, gone); err != nil {
			return err
		}
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	r.accompany(ctx)
	if first {
		r.poke()
	}
	return nil
}

// letGo takes inventoryd's marks off the anchors, and tells whether there is no more to do about them.
func (r *runner) letGo(ctx context.Context) bool {
	if r.seen.err == nil && r.releaseAnchors(ctx) == nil {
		return true
	}
	if (!r.life.Offboarding && r.life.Request == nil) || r.life.Footprint == "" || r.checkReach() != nil {
		return true
	}
	if r.spec.ServiceAccountName == "" {
		r.retry()
		return false
	}
	seen := r.seen
	defer func() {
		r.dropIdentity()
		r.seen = seen
	}()
	r.findMarks(ctx)
	for i, objects := range r.seen.objects {
		if request := r.life.Request; request != nil {
			r.seen.objects[i] = slices.DeleteFunc(objects, func(m *model.Meta) bool { return !slices.Contains(request.Anchors, m.UID) })
		}
	}
	return r.releaseAnchors(ctx) == nil || kube.Denied(r.seen.err)
}

func (r *runner) loadIdentityIfReachable(ctx context.Context) error {
	if r.life.Footprint == "" || r.checkReach() != nil {
		return &problem{"NotGranted", "it never had a credential"}
	}
	return r.loadIdentity(ctx)
}

func (r *runner) reportUntracked(ctx context.Context, gone bool) error {
	r.nudged.Store(false)
	if !gone {
		if len(r.seen.live()) > 0 {
			r.inherit(func(*model.Record) bool { return true })
		}
		return nil
	}
	verdicts, err := r.job().Preview(ctx)
	if err != nil {
		return err
	}
	leak := plan.Keep{Reason: model.ReasonUntracked, Detail: "the cluster is gone and its TrackedCluster was deleted: create that again, and run `inventoryd remove`"}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool { return v.Term == plan.Blocking && v.Stay != nil && !v.Leaked() })
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Keep = leak
		}
	}
	r.settle(collect.Strand(verdicts, func(plan.Verdict) plan.Keep { return leak }))
	return nil
}
