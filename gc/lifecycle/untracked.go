package lifecycle

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	if life.LastSpec != "" {
		if err := json.Unmarshal([]byte(life.LastSpec), &r.spec); err != nil {
			return err
		}
	}
	cluster, err := r.stored()
	if err != nil {
		return err
	}
	own := !life.HandedOff && r.trusted() && r.spec.ServiceAccountName == "" && life.LastSpec != ""
	if !first && !life.Offboarding && life.Request == nil && (!own || cluster.Remaining() == 0) {
		r.disconnect()
		r.accompany(ctx)
		if life.Seen && !life.HandedOff && !life.Phase.Ended() && cluster.Remaining() > 0 && cluster.Leaks == 0 {
			return r.reportIfEvicted(ctx)
		}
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
	case first && len(r.spec.Policy().Guard) > 0 && life.LastSpec != "":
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
	case life.Phase == model.Removed && r.unreachable == nil:
		// No sweep will delete what was kept only for a while, once its reason ends.
		if err := r.reportUntracked(ctx, func(v plan.Verdict) bool { return v.Action == model.Delete && !v.Leaked() }); err != nil {
			return err
		}
	case life.Phase.Ended():
	case life.HandedOff:
		r.inherit(func(*model.Record) bool { return true })
		r.wait("HandedOff", "another shard has taken it over")
	default:
		life.RemoveAt = 0
		r.enter(model.Pending, "Untracked", "its TrackedCluster was deleted", "")
		if gone {
			if err := r.reportUntracked(ctx, func(plan.Verdict) bool { return true }); err != nil {
				return err
			}
		} else if len(r.seen.live()) > 0 {
			r.inherit(func(*model.Record) bool { return true })
		}
	}
	r.nudged.Store(false)
	if err := r.save(ctx); err != nil {
		return err
	}
	r.accompany(ctx)
	if first {
		r.poke()
	}
	return nil
}

func (r *runner) loadIdentityIfReachable(ctx context.Context) error {
	if r.life.LastSpec == "" || r.checkReach() != nil {
		return &problem{"NotGranted", "it never had a credential"}
	}
	return r.loadIdentity(ctx)
}

// reportIfEvicted is for a cluster whose anchors inventoryd may no longer read.
// They are gone all the same once the namespace that held them all is.
func (r *runner) reportIfEvicted(ctx context.Context) error {
	r.within(backoff(time.Second, r.attempts) * time.Duration(1+min(r.attempts/10, 30)))
	r.attempts++
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	var namespaces []string
	for _, spec := range r.spec.Anchors {
		anchor, _, _ := r.anchorReader().resolve(ctx, spec, time.Hour)
		namespaces = append(namespaces, anchor.Namespace)
	}
	if namespaces = slices.Compact(namespaces); len(namespaces) != 1 || namespaces[0] == "" {
		return nil
	}
	namespace, err := r.Home.Metadata.Resource(kube.Namespaces).Get(ctx, namespaces[0], metav1.GetOptions{})
	if evicted := kube.Absent(err) || (err == nil && namespace.DeletionTimestamp != nil); !evicted {
		return nil
	}
	if err := r.reportUntracked(ctx, func(v plan.Verdict) bool { return r.spec.Remote() || v.Namespace != namespaces[0] }); err != nil {
		return err
	}
	r.next = resync
	return r.save(ctx)
}

// reportUntracked settles the verdicts that pass a test. What would have been deleted is a leak.
func (r *runner) reportUntracked(ctx context.Context, test func(plan.Verdict) bool) error {
	verdicts, err := r.job().Preview(ctx)
	if err != nil {
		return err
	}
	leak := plan.Keep{Reason: model.ReasonUntracked, Detail: "the cluster is gone and its TrackedCluster was deleted: create that again, and run `inventoryd remove`"}
	verdicts = slices.DeleteFunc(verdicts, func(v plan.Verdict) bool {
		return !test(v) || (v.Term == plan.Blocking && v.Stay != nil && !v.Leaked())
	})
	for i, v := range verdicts {
		if v.Term == plan.Blocking {
			verdicts[i].Keep = leak
		}
	}
	r.settle(collect.MarkLeaked(verdicts, func(plan.Verdict) plan.Keep { return leak }))
	return nil
}
