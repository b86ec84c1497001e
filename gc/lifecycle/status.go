package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// statusWriter keeps a TrackedCluster's status, and reads in it whether the store or the API server has been restored.
type statusWriter struct {
	ctl *Controller
	key model.Key

	// uid names the TrackedCluster that the other fields are about.
	uid types.UID
	// published is its status as last seen or written. It is in doubt after a write that failed.
	published *v1alpha1.Status
	doubt     bool
	// compared is true once the store has taken in what the status knew better.
	compared bool
	// written is the sequence in the last status that this store's daemons wrote.
	written int64
}

func (w *statusWriter) checkpoint() string { return "status " + w.key.String() }

// begin is for a TrackedCluster that this process has not handled yet.
func (w *statusWriter) begin(tc *v1alpha1.TrackedCluster) {
	*w = statusWriter{ctl: w.ctl, key: w.key, uid: tc.UID, published: tc.Status.DeepCopy()}
	stored, _ := store.Get(w.ctl.Store, func(tx *store.Tx) string { return tx.Checkpoint(w.checkpoint()) }) // a store that fails lets nothing happen
	if sequence, ours := strings.CutPrefix(stored, string(tc.UID)+" "); ours {
		w.written, _ = strconv.ParseInt(sequence, 10, 64)
	}
}

// inDoubt tells whether the informer's copy has to be checked by a live read.
func (w *statusWriter) inDoubt(tc *v1alpha1.TrackedCluster) bool {
	return tc != nil && tc.UID == w.uid && (w.doubt || w.wentBack(tc))
}

// wentBack tells whether a TrackedCluster's status is older than the last one written.
func (w *statusWriter) wentBack(tc *v1alpha1.TrackedCluster) bool {
	return tc != nil && tc.UID == w.uid && isOlder(&tc.Status, w.ctl.Store.ID(), w.written)
}

// isOlder compares sequences only within one store.
func isOlder(status *v1alpha1.Status, storeID string, sequence int64) bool {
	return status.Sequence < sequence && (status.StoreID == "" || status.StoreID == storeID)
}

func (w *statusWriter) sawLive(tc *v1alpha1.TrackedCluster) {
	if tc != nil && tc.UID == w.uid {
		w.published, w.doubt = tc.Status.DeepCopy(), false
	}
}

// compare returns what the status knows better, if the store is another than wrote it, or an older copy.
func (w *statusWriter) compare(tc *v1alpha1.TrackedCluster, j *journal) *phase.Status {
	if w.uid != tc.UID {
		w.begin(tc)
	}
	status := tc.Status
	other := status.StoreID != w.ctl.Store.ID()
	if w.compared || status.StoreID == "" || (!other && uint64(status.Sequence) <= j.seq && status.Releases <= j.state.Releases) {
		return nil
	}
	shown := model.Phase(status.Phase)
	return &phase.Status{
		OtherStore: other, Incarnation: status.Incarnation, Releases: status.Releases, Target: status.TargetID, AnchorUIDs: status.AnchorUIDs,
		AnchorsHadGone: (shown == model.Scheduled || shown.Removing() || shown == model.Removed) &&
			!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionMarkedForRemoval),
	}
}

// takenIn follows each commit. tc is nil if the cluster has none.
func (w *statusWriter) takenIn(tc *v1alpha1.TrackedCluster, restored bool) {
	if tc == nil && w.uid != "" {
		w.remember(0)
		*w = statusWriter{ctl: w.ctl, key: w.key}
	}
	w.compared = tc != nil
	if restored && tc != nil {
		w.remember(min(w.written, w.published.Sequence))
	}
}

func (w *statusWriter) remember(sequence int64) {
	if sequence == w.written {
		return
	}
	w.written = sequence
	name, checkpoint := w.checkpoint(), store.Checkpoint{}
	if sequence != 0 {
		checkpoint.Value = fmt.Sprintf("%s %d", w.uid, sequence)
	}
	w.ctl.Store.Enqueue(func(tx *store.Tx) error {
		tx.SetCheckpoint(name, checkpoint)
		return nil
	}, func(error) {}) // the watches' cursors show a restore too
}

// write returns the TrackedCluster as it is afterwards, or nil if the status was as it should be.
func (w *statusWriter) write(ctx context.Context, tc *v1alpha1.TrackedCluster, j *journal, conditions []metav1.Condition) (*v1alpha1.TrackedCluster, error) {
	state := &j.state
	status := &v1alpha1.Status{
		Phase: string(state.Phase), Policy: state.Policy, Incarnation: state.Incarnation, TargetID: state.Target, AnchorUIDs: state.AnchorUIDs, ObservedGeneration: tc.Generation,
		Installation: w.ctl.Namespace, StoreID: w.ctl.Store.ID(), Sequence: int64(j.seq), Releases: state.Releases,
	}
	if state.RemoveAt != 0 {
		status.RemoveAt = new(metav1.NewTime(state.RemoveAt.Time().Truncate(time.Second)))
	}
	// What the status shows of a restore stays until the store has taken it in.
	settled := w.compared && !isOlder(w.published, w.ctl.Store.ID(), w.written)
	if !settled {
		status = w.published.DeepCopy()
		status.Conditions = nil
	}
	for _, c := range conditions {
		c.Message, c.ObservedGeneration = clip(c.Message), tc.Generation
		if old := meta.FindStatusCondition(w.published.Conditions, c.Type); old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		meta.SetStatusCondition(&status.Conditions, c)
	}
	if equality.Semantic.DeepEqual(status, w.published) {
		return nil, nil
	}
	written, err := w.ctl.resources.writeStatus(ctx, tc, w.published.Sequence, status)
	if err != nil {
		w.doubt = true
		return nil, err
	}
	w.published = status
	if settled {
		w.remember(status.Sequence)
	}
	return written, nil
}

const longestMessage = 1000

func clip(message string) string {
	if len(message) > longestMessage {
		message = message[:longestMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}

// briefly is how long a removal may run before the status says Collecting. A
// small one is over by then, and is spared a write.
const briefly = time.Second

// publish writes the status if it has changed, and shares the snapshot.
func (p *pass) publish(ctx context.Context) {
	defer p.share()
	if r := p.collector.current; r != nil && p.journal.state.Phase == model.Collecting && time.Since(r.began) < briefly {
		p.within(briefly - time.Since(r.began))
		return
	}
	p.writeStatus(ctx, p.conditions())
}

// publishPhase says at once that a removal has ended or is blocked, with all else as it was.
func (p *pass) publishPhase(ctx context.Context) {
	last := p.snapshot.Load()
	if now := p.journal.state.Phase; now == last.Phase || (!now.Ended() && now != model.Blocked) {
		return
	}
	next := *last
	next.ClusterState = p.journal.state
	p.snapshot.Store(&next)
	others := slices.DeleteFunc(slices.Clone(last.Conditions), func(c metav1.Condition) bool { return slices.Contains(ofThePhase, c.Type) })
	p.writeStatus(ctx, append(p.phaseConditions(), others...))
}

func (p *pass) writeStatus(ctx context.Context, conditions []metav1.Condition) {
	tc := p.orders.tc
	if tc == nil || tc.UID != p.status.uid || ctx.Err() != nil {
		return
	}
	known := p.ctl.resources.known(p.key)
	written, err := p.status.write(ctx, tc, &p.journal, conditions)
	if written != nil {
		p.orders.live, p.orders.stale = written, known
	}
	if err != nil && !kube.Absent(err) && ctx.Err() == nil {
		p.log.Warn("the status could not be written", "error", err)
		p.retry()
	}
}
