package collect

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// extent says how much of the cache is held against the server. The watches keep the rest.
type extent int

const (
	noKind extent = iota
	// touchedKinds are those that the run has sent a DELETE for, and those that are failing.
	touchedKinds
	everyKind
)

// reading is how fresh a run's knowledge is.
type reading struct {
	survey *observe.Survey
	// due is what the next step reads first, and fresh what has been read since the last wave.
	due, fresh extent
	touched    map[model.GroupKind]bool
	// readAt is when every kind was last read, if ever, and took how long that took.
	readAt time.Time
	took   time.Duration
	// confirmedAt is when the permit last was.
	confirmedAt time.Time
}

// isStale tells whether the last read of every kind is too old for a DELETE to rest on. It serves for a second,
// or longer where it takes so long that reading would be a good part of the removal's load.
func (r *reading) isStale() bool {
	return r.readAt.IsZero() || (r.fresh != everyKind && time.Since(r.readAt) > min(max(time.Second, 10*r.took), 15*time.Second))
}

// read brings the cache up to date as far as is due. With every kind, a delete is expected, so it confirms the permit meanwhile.
func (r *run) read(ctx context.Context) (err error) {
	due, start := r.due, time.Now()
	r.due = noKind
	switch due {
	case noKind:
		r.survey = r.survey.Updated()
		return nil
	case touchedKinds:
		r.confirmedAt, r.fresh = time.Time{}, max(r.fresh, due)
		if r.survey == nil {
			r.touchUnreadable()
		}
		r.survey, err = r.tracker.Check(ctx, r.touched)
		return err
	}
	var g errgroup.Group
	r.confirmedAt = time.Time{}
	g.Go(func() error { return r.confirm(ctx) })
	if r.survey == nil {
		// This fetches the bodies that the plan will ask for.
		g.Go(func() error { _, _ = r.planner.Preview(ctx); return nil })
	}
	r.survey, err = r.tracker.Refresh(ctx)
	r.fresh, r.readAt, r.took = due, time.Now(), time.Since(start)
	err = cmp.Or(g.Wait(), err)
	if err == nil {
		r.confirmedAt = r.readAt // the two are one look
	}
	return err
}

// touchUnreadable has a retry try the kinds of the cluster's objects that were refused.
func (r *run) touchUnreadable() {
	watches := r.tracker.Current().Updated()
	_ = r.planner.Store.View(func(tx *store.Tx) error { // the plan fails on a store that cannot be read
		for record := range tx.Records(r.planner.Cluster, store.Filter{Remaining: true}) {
			if watches.Fault(record.Ref) != nil {
				r.touched[record.GroupKind()] = true
			}
		}
		return nil
	})
}

// confirmFor is how long a confirmed permit serves for further waves.
const confirmFor = time.Second

func (r *run) confirm(ctx context.Context) error {
	if time.Since(r.confirmedAt) < confirmFor {
		return nil
	}
	if err := r.permit.Confirm(ctx); err != nil {
		return err
	}
	r.confirmedAt = time.Now()
	return nil
}
