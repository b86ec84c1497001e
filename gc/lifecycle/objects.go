package lifecycle

import (
	"context"
	"time"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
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
	r, err := c.await(ctx, key)
	if err != nil {
		return nil, err
	}
	s := r.snapshot.Load()
	if s.Tracker == nil || s.Object == nil {
		return nil, failure(ErrUnavailable, "%s is not being recorded: %v", key, s.Job.Unreachable)
	}
	return s.Tracker, nil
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
	var m *model.Meta
	tracker.Read(func(view observe.View) { m = view.Object(ref.UID) })
	if m == nil {
		if m, err = observe.Get(ctx, tracker.Conn, kind, ref.Namespace, ref.Name); err != nil && !kube.Absent(err) {
			return failure(ErrUnavailable, "%v", err)
		}
	}
	if m != nil && m.Ref() == ref {
		return tracker.Declare(ctx, m, observe.Declaration{Origin: model.Created, Evidence: "a client recorded it", User: user})
	}
	// A repeat may come after the object has gone.
	if known, err := store.Get(c.Store, func(tx *store.Tx) *model.Record { return tx.Record(key, ref.UID) }); err != nil || (known != nil && known.Ref == ref) {
		return err
	}
	return failure(ErrNotFound, "the target has no %s with the UID %s", ref, ref.UID)
}

// Claim declares recorded objects the cluster's creations, so that they go with it.
func (c *Controller) Claim(ctx context.Context, key model.Key, uids []string, user string) error {
	return c.amend(ctx, key, uids, func(r *runner, record *model.Record) *model.Event {
		if record.State == model.Live && record.Origin == model.Created {
			return nil
		}
		facts := record.Facts
		facts.Origin, facts.Evidence, facts.Parent, facts.ByName = model.Created, "an operator claimed it", "", false
		if r.link != nil {
			rules := r.link.tracker.Rules()
			r.link.tracker.Read(func(view observe.View) {
				if m := view.Object(record.UID); m != nil {
					facts.Marked = rules.Matches(m)
				}
			})
		}
		return &model.Event{Type: model.EventClaimed, Facts: &facts, User: user}
	})
}

// Release makes recorded objects stay, whatever they carry, until they are
// claimed. Once it has returned, no DELETE of them is sent.
func (c *Controller) Release(ctx context.Context, key model.Key, uids []string, user string) error {
	return c.amend(ctx, key, uids, func(r *runner, record *model.Record) *model.Event {
		if record.ReleasedBy != "" {
			return nil
		}
		r.life.Releases = r.saved.Releases + 1
		return &model.Event{Type: model.EventReleased, User: user, Detail: "by " + user}
	})
}

// amend changes all the objects, or none.
func (c *Controller) amend(ctx context.Context, key model.Key, uids []string, change func(*runner, *model.Record) *model.Event) error {
	return c.command(ctx, key, func(_ context.Context, r *runner) error {
		defer r.objectsChanged()
		r.retryAt = time.Time{}
		return c.Store.View(func(tx *store.Tx) error {
			for _, uid := range uids {
				record := tx.Record(key, uid)
				switch {
				case record == nil:
					return failure(ErrNotFound, "%s has no record of the UID %q", key, uid)
				case record.State == model.Gone && len(uids) == 1:
					return failure(ErrRefused, "%s is gone", record.Ref)
				case record.State == model.Gone:
					continue
				}
				if e := change(r, record); e != nil {
					e.Cluster, e.Object = key, record.Ref
					r.alongside = append(r.alongside, appendEvent(*e))
				}
			}
			return nil
		})
	})
}
