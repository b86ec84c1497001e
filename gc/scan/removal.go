package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Removal is one cluster's part of a Cleaning.
type Removal struct {
	Cluster *Cluster
	Plan    []plan.Verdict
	// Receipt and Err are set by Run. Err says why not all of the plan was carried out.
	Receipt []*model.Record
	Err     error

	cleaning *Cleaning
	planner  collect.Planner
	anchors  []v1alpha1.Anchor
	// scanned holds, by UID, the objects as they were when their attribution was found dead.
	scanned map[string]*model.Meta
	// confirmed is nil until the run, and then holds the plan by UID.
	confirmed map[string]*plan.Verdict
	// lastWrite is the system's latest write that the plan knew of.
	lastWrite model.Instant
}

func (r *Removal) plan(ctx context.Context) error {
	c := r.cleaning
	spec, rules := r.Cluster.spec()
	tracker, err := c.session.Track(ctx, r.Cluster.key(), rules, observe.Hooks{})
	if err != nil {
		return err
	}
	r.anchors, r.scanned = spec.Anchors, make(map[string]*model.Meta, len(r.Cluster.objects))
	for _, m := range r.Cluster.objects {
		r.scanned[m.UID] = m
	}
	r.planner = collect.Planner{
		Store: c.store, Cluster: r.Cluster.key(), Tracker: tracker, Removal: c.removal(&spec),
		// Whoever runs a scan keeps their own access.
		OwnIdentity: true,
		Exclude:     r.exclude,
		OtherOwner:  func(tx *store.Tx, m *model.Meta) plan.OtherOwner { return plan.OtherOwner{Name: r.otherOwner(tx, m)} },
	}
	r.lastWrite, err = r.written(ctx)
	if err != nil {
		return err
	}
	// The run judges again on fresh reads, so the watches are ground enough here.
	r.Plan, err = r.planner.Preview(ctx)
	return err
}

func (r *Removal) written(ctx context.Context) (model.Instant, error) {
	if err := r.planner.Tracker.Flush(ctx); err != nil {
		return 0, err
	}
	return store.Get(r.planner.Store, func(tx *store.Tx) model.Instant {
		if cluster := tx.Cluster(r.planner.Cluster); cluster != nil {
			return cluster.LastWrite
		}
		return 0
	})
}

// otherOwner names whoever else has a say in an object. With no history to go by,
// that includes any owner that the cluster did not leave.
func (r *Removal) otherOwner(tx *store.Tx, m *model.Meta) string {
	if key, covered := r.cleaning.tracked.Load().covering(r.Cluster.String(), m); covered {
		name := "the TrackedCluster " + key.String()
		return name
	}
	if attribution := r.cleaning.standing[m.UID]; attribution != nil {
		return attribution.String()
	}
	for _, ref := range m.Owners {
		if owner := r.planner.Tracker.Cached(ref.UID); owner != nil && r.scanned[ref.UID] == nil {
			if record := tx.Record(r.planner.Cluster, ref.UID); record == nil || record.Parent == "" || r.cleaning.standing[ref.UID] != nil {
				return "its owner " + owner.Ref().String()
			}
		}
	}
	return ""
}

// exclude keeps what the rules match but the scan has not judged, and what the operator has not seen.
func (r *Removal) exclude(record *model.Record) *plan.Keep {
	scanned, live := r.scanned[record.UID], r.planner.Tracker.Cached(record.UID)
	keep := &plan.Keep{Reason: model.ReasonLate}
	switch shown := r.confirmed[record.UID]; {
	case r.confirmed != nil && (shown == nil || shown.Action == model.None):
		keep.Detail = "the plan did not show it"
	case shown != nil && shown.Action == model.Keep:
		return &shown.Keep
	case scanned == nil && record.Parent == "":
		keep.Detail = "the scan did not find it left behind"
	case scanned != nil && live != nil && record.Origin != model.Derived && !observe.SameFields(scanned, live):
		keep.Detail = "its labels or annotations have changed since the scan"
	default:
		return nil
	}
	return keep
}

// permit lets a removal go on while its cluster stays gone.
type permit struct{ *Removal }

func (p permit) Confirm(ctx context.Context) error { return p.cleaning.stillGone(ctx, p.Cluster) }

// Valid has no Lease to check.
func (permit) Valid() error { return nil }

func (r *Removal) run(ctx context.Context) error {
	r.confirmed = make(map[string]*plan.Verdict, len(r.Plan))
	for i, v := range r.Plan {
		r.confirmed[v.UID] = &r.Plan[i]
	}
	// The permit is asked between waves. A watch also stops one that is under way.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for _, anchor := range r.anchors {
		selection := observe.Selection{Ref: model.GroupKind(anchor.GroupKind()).Named(anchor.Namespace, anchor.Name), Marks: match.Labels(anchor.Labels)}
		defer r.cleaning.session.Follow(selection, func(change observe.Change) {
			if change.Meta != nil && !change.Gone {
				cancel(ErrBack)
			}
		}).Stop()
	}
	if _, err := r.cleaning.session.Refresh(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if last, err := r.written(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	} else if last != r.lastWrite {
		return fmt.Errorf("%w: its system has written since the plan", ErrBack)
	}
	result, err := collect.NewExecutor(r.planner, permit{r}, collect.Options{StuckAfter: r.cleaning.stuckAfter()}).Run(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	err = r.planner.Store.Update(ctx, func(tx *store.Tx) error {
		collect.Settle(tx, r.planner.Cluster, result.Verdicts)
		return nil
	})
	if result.Blocked != nil {
		return errors.New(result.Blocked.Message)
	}
	return err
}

// readReceipt also serves a run that was interrupted, which has to say what it deleted.
func (r *Removal) readReceipt(ctx context.Context) error {
	if err := r.planner.Store.Flush(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return r.planner.Store.View(func(tx *store.Tx) error {
		r.Receipt = slices.SortedFunc(tx.Records(r.planner.Cluster, store.Filter{}), func(a, b *model.Record) int { return a.Compare(b.Ref) })
		return nil
	})
}
