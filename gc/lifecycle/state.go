package lifecycle

import (
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// state is a cluster's ClusterState and its way into the store. The slices, maps and
// pointers in a ClusterState are replaced and never written through, so copies are cheap.
type state struct {
	loaded      bool
	life, saved model.ClusterState
	savedSeq    uint64
	// unsaved are the phases entered since, and alongside what has to be recorded with them.
	unsaved   []model.Event
	alongside []func(*store.Tx)
	// resumed is the TrackedCluster whose status has been held against the store.
	resumed types.UID
	// storeNote says that the store is not the one that last served the cluster.
	storeNote string
	// doubted is true once doubtBackup has done its job, and leftTo the other installation that was last reported.
	doubted bool
	leftTo  string
	// sawAnchor is true once this process has seen an anchor alive.
	sawAnchor bool
}

func (r *runner) stored() (*model.Cluster, error) {
	cluster, err := store.Get(r.Store, func(tx *store.Tx) *model.Cluster { return tx.Cluster(r.key) })
	if cluster == nil {
		cluster = &model.Cluster{Key: r.key}
	}
	return cluster, err
}

func (r *runner) load() error {
	if r.loaded {
		return nil
	}
	cluster, err := r.stored()
	r.life, r.saved, r.savedSeq, r.loaded = cluster.ClusterState, cluster.ClusterState, cluster.StateSeq, err == nil
	return err
}

// enter sets the phase, and why. user is whoever caused it, if anyone did.
func (r *runner) enter(phase model.Phase, reason, message, user string) {
	changed := r.life.Phase != phase
	r.life.Phase, r.life.Reason, r.life.Message = phase, reason, message
	if changed {
		r.unsaved = append(r.unsaved, model.Event{Type: model.EventPhaseChanged, Cluster: r.key, ClusterState: new(r.life), Detail: message, User: user})
	}
}

// settle has the verdicts recorded with the next save.
func (r *runner) settle(verdicts []plan.Verdict) {
	if len(verdicts) > 0 {
		r.alongside = append(r.alongside, func(tx *store.Tx) { collect.Settle(tx, r.key, verdicts) })
	}
}

// inherit has the next save take back what a removal decided, on the objects that pass a test.
func (r *runner) inherit(test func(*model.Record) bool) {
	r.alongside = append(r.alongside, func(tx *store.Tx) {
		for _, record := range slices.Collect(tx.Records(r.key, store.Filter{Remaining: true})) {
			if (record.Stay != nil || record.Intent != nil) && test(record) {
				tx.Append(model.Event{Type: model.EventInherited, Cluster: r.key, Object: record.Ref})
			}
		}
	})
}

// sameLife leaves out the deadline, which follows from the rest, and the message. Either may change every second.
func sameLife(a, b model.ClusterState) bool {
	a.RemoveAt, a.Message = b.RemoveAt, b.Message
	return reflect.DeepEqual(a, b)
}

// save commits all that has changed in one transaction.
func (r *runner) save(ctx context.Context) error {
	events, last := r.unsaved, r.saved
	if len(events) > 0 {
		last = *events[len(events)-1].ClusterState
	}
	if !sameLife(r.life, last) {
		if n := len(events); n > 0 {
			events[n-1].ClusterState = new(r.life)
		} else {
			events = []model.Event{{Type: model.EventClusterChanged, Cluster: r.key, ClusterState: new(r.life), Detail: r.life.Message}}
		}
	}
	if len(events) == 0 && len(r.alongside) == 0 {
		return nil
	}
	seq := r.savedSeq
	// The outcome has to be known, whatever becomes of ctx.
	err := r.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, e := range events {
			seq = tx.Append(e)
		}
		for _, record := range r.alongside {
			record(tx)
		}
		return nil
	})
	if err != nil {
		r.forgetUnsaved()
		return err
	}
	for _, e := range r.unsaved {
		if e.Type == model.EventPhaseChanged {
			r.announce(e.ClusterState)
		}
	}
	r.saved, r.savedSeq, r.unsaved, r.alongside = r.life, seq, nil, nil
	return nil
}

func (r *runner) forgetUnsaved() {
	if !sameLife(r.life, r.saved) {
		r.resumed = ""
	}
	r.life, r.unsaved, r.alongside = r.saved, nil, nil
}

func (r *runner) announce(life *model.ClusterState) {
	r.log.Info("the cluster entered a phase", "phase", life.Phase, "incarnation", life.Incarnation, "why", life.Message)
	if r.tc == nil {
		return
	}
	severity := corev1.EventTypeNormal
	if life.Phase == model.Scheduled || life.Phase == model.Blocked || life.Phase == model.Abandoned {
		severity = corev1.EventTypeWarning
	}
	r.events.Event(r.tc, severity, string(life.Phase), clip(life.Message))
}

// resume holds the store against a TrackedCluster that this process has not handled yet.
func (r *runner) resume() {
	if r.resumed == r.tc.UID {
		return
	}
	status, life := r.tc.Status, &r.life
	r.resumed, r.published, r.storeNote = r.tc.UID, status.DeepCopy(), ""
	if life.Resource != string(r.tc.UID) || life.Untracked {
		r.disconnect()
		if cluster, err := r.stored(); err == nil && cluster.Remaining() == 0 {
			life.Target = "" // nothing rests on the old pin
		}
		life.Resource, life.Incarnation, life.Untracked, life.HandedOff = string(r.tc.UID), max(1, life.Incarnation), false, false
		life.AnchorCRDs, life.Moving, life.Server, life.Revoked = nil, nil, "", false
		r.inherit(func(record *model.Record) bool {
			return record.Stay != nil && record.Stay.Reason == model.ReasonUntracked
		})
		r.wait("NoAnchorSeen", "no anchor has been seen yet")
	}

	other := status.StoreID != "" && status.StoreID != r.Store.ID()
	if !other && (status.StoreID == "" || (uint64(status.Sequence) <= r.savedSeq && status.Releases <= life.Releases)) {
		return
	}
	// The store is another, or an older copy, so the status knows better.
	if status.Incarnation > life.Incarnation {
		life.Incarnation, life.Anchor, life.StartedAt, life.EndedAt = status.Incarnation, "", 0, 0
	}
	life.Request, life.ScheduledAt = nil, 0
	life.Unconfirmed, life.Releases = life.Unconfirmed || status.Releases > life.Releases, max(life.Releases, status.Releases)
	if status.TargetID != "" {
		life.Target = status.TargetID
	}
	life.Anchors = remembered(life.Anchors, status.AnchorUIDs...)
	// Only a removal that the anchors had already begun may go on: any other change may have been a move.
	phase := model.Phase(status.Phase)
	begun := (phase == model.Scheduled || phase.Removing() || phase == model.Removed) && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionMarkedForRemoval)
	if other || !begun || life.Phase != model.Active {
		r.storeNote = "; the store is not the one that last served this cluster, so if it has gone, check the plan and run `inventoryd remove`"
		r.wait("StoreChanged", "no anchor has been seen since the store changed")
	}
}

// wait makes the cluster Pending: only the sight of an anchor, or an operator, moves it on.
func (r *runner) wait(reason, message string) {
	r.stopCollection()
	r.life.Seen, r.life.Request, r.life.RemoveAt = false, nil, 0
	r.enter(model.Pending, reason, message, "")
}

// rememberedAnchors bounds ClusterState.Anchors.
const rememberedAnchors = 64

func remembered(known []string, uids ...string) []string {
	for _, uid := range uids {
		if !slices.Contains(known, uid) {
			known = append(slices.Clone(known[max(0, len(known)+1-rememberedAnchors):]), uid)
		}
	}
	return known
}
