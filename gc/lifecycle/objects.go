package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/origin"
)

// Kind looks a kind up on a cluster's target.
func (c *Controller) Kind(ctx context.Context, key model.Key, gk model.GroupKind) (*model.Kind, error) {
	tracker, err := c.tracker(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, maxAge := range []time.Duration{time.Hour, 0} {
		catalog, err := tracker.Catalog(ctx, maxAge)
		if err != nil {
			return nil, failure(ErrUnavailable, "%v", err)
		}
		if kind := catalog.Kind(gk); kind != nil {
			return kind, nil
		}
	}
	return nil, failure(ErrNotFound, "the target of %s does not serve the kind %s", key, gk)
}

func (c *Controller) tracker(ctx context.Context, key model.Key) (*observe.Tracker, error) {
	cl, err := c.await(ctx, key)
	if err != nil {
		return nil, err
	}
	switch s := cl.snapshot.Load(); {
	case s.Object == nil:
		return nil, failure(ErrUnavailable, "%s is not being recorded: it has no TrackedCluster", key)
	case s.Tracker == nil:
		return nil, failure(ErrUnavailable, "%s is not being recorded: %v", key, s.Planner.Unreachable)
	default:
		return s.Tracker, nil
	}
}

// Record notes that the cluster's system created an object, which must be live
// under that name and UID. It is safe to repeat.
func (c *Controller) Record(ctx context.Context, key model.Key, ref model.Ref, user string) error {
	kind, err := c.Kind(ctx, key, ref.GroupKind())
	if err != nil {
		return err
	}
	tracker, err := c.tracker(ctx, key)
	if err != nil {
		return err
	}
	switch {
	case kind.Namespaced != (ref.Namespace != ""):
		return failure(ErrRefused, "%s: a namespace is needed for a namespaced kind, and for no other", ref)
	case !tracker.Covers(ref.Namespace):
		return failure(ErrRefused, "%s lies outside the target.namespaces of %s", ref, key)
	case !tracker.Current().Watches(ref):
		return failure(ErrRefused, "inventoryd does not track the kind %s", kind.GroupKind)
	}
	m := tracker.Cached(ref.UID)
	if m == nil {
		m, err = observe.Get(ctx, tracker.Conn, kind, ref.Namespace, ref.Name)
		if err != nil && !kube.Absent(err) {
			return failure(ErrUnavailable, "%v", err)
		}
	}
	if m != nil && m.Ref() == ref {
		return tracker.Declare(ctx, m, observe.Declaration{Origin: model.Created, Evidence: "a client recorded it", User: user})
	}
	// A repeat may come after the object has gone.
	known, err := store.Get(c.Store, func(tx *store.Tx) *model.Record { return tx.Record(key, ref.UID) })
	if err != nil || (known != nil && known.Ref == ref) {
		return err
	}
	return failure(ErrNotFound, "the target has no %s with the UID %s", ref, ref.UID)
}

// Claim declares recorded objects the cluster's creations, so that they go with it.
func (c *Controller) Claim(ctx context.Context, key model.Key, uids []string, user string) error {
	return c.amend(ctx, key, uids, phase.Claim, func(p *pass, r *model.Record) *model.Event {
		facts := r.Facts
		facts.Origin, facts.Evidence, facts.Provisional = model.Created, "an operator claimed it", false
		facts.Parent, facts.ByName, facts.Mention, facts.Orphaned = "", false, "", false
		if p.link != nil {
			if m := p.link.tracker.Cached(r.UID); m != nil {
				facts.Marked, facts.Waived = p.link.tracker.Rules().Matches(m), origin.DeployerMarks(m)
			}
		}
		if r.State == model.Live && r.Origin == model.Created && !r.Provisional && slices.Equal(r.Waived, facts.Waived) {
			return nil
		}
		return &model.Event{Type: model.EventClaimed, Facts: &facts, User: user}
	})
}

// Release makes recorded objects stay, whatever they carry, until they are
// claimed. Once it has returned, no DELETE of them is sent.
func (c *Controller) Release(ctx context.Context, key model.Key, uids []string, user string) error {
	return c.amend(ctx, key, uids, phase.Release, func(_ *pass, r *model.Record) *model.Event {
		if r.ReleasedBy != "" {
			return nil
		}
		return &model.Event{Type: model.EventReleased, User: user, Detail: "by " + user}
	})
}

// ReleaseAndUnmark is Release, and then takes the system's marker off each object that has one.
func (c *Controller) ReleaseAndUnmark(ctx context.Context, key model.Key, uids []string, user string) error {
	if c.ObserveOnly {
		return failure(ErrRefused, "inventoryd only observes, and changes no object: release it without --unmark, or start without --observe-only")
	}
	tracker, err := c.tracker(ctx, key)
	if err != nil {
		return err
	}
	if err := c.Release(ctx, key, uids, user); err != nil {
		return err
	}
	for _, uid := range uids {
		m := tracker.Cached(uid)
		if m == nil {
			err = errors.Join(err, c.whyUnseen(key, uid))
			continue
		}
		err = errors.Join(err, collect.Unmark(ctx, c.Store, tracker, m, user))
	}
	if err != nil {
		return failure(ErrUnavailable, "released, but not all unmarked: %v", err)
	}
	return nil
}

// whyUnseen returns nil for an object that has gone.
func (c *Controller) whyUnseen(key model.Key, uid string) error {
	r, err := store.Get(c.Store, func(tx *store.Tx) *model.Record { return tx.Record(key, uid) })
	if err != nil || r == nil || r.State == model.Gone {
		return err
	}
	return fmt.Errorf("%s cannot be read on the target", r.Ref)
}

// amend changes all the objects, or none. change returns nil for one that is already so.
func (c *Controller) amend(ctx context.Context, key model.Key, uids []string, verb phase.Verb, change func(*pass, *model.Record) *model.Event) error {
	return c.send(ctx, key, func(p *pass) (order phase.Command, events []model.Event, err error) {
		err = c.Store.View(func(tx *store.Tx) error {
			for _, uid := range uids {
				r := tx.Record(key, uid)
				switch {
				case r == nil:
					return failure(ErrNotFound, "%s has no record of the UID %q", key, uid)
				case r.State == model.Gone && len(uids) == 1:
					return failure(ErrRefused, "%s is gone", r.Ref)
				case r.State == model.Gone:
					continue
				}
				if e := change(p, r); e != nil {
					e.Cluster, e.Object = key, r.Ref
					order.Verb, events = verb, append(events, *e)
				}
			}
			return nil
		})
		return order, events, err
	})
}
