package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// round is one run of a reflector, and that reflector's store. It starts with a
// list, unless it can take up the watch where the last round lost it: births
// during a break in the network are then still seen as births.
type round struct {
	feed   *feed
	ctx    context.Context
	cancel context.CancelFunc
	kind   *model.Kind
	client *cache.ListWatch
	start  time.Time
	// resume is the version to watch from, in place of a list.
	resume string
	// reached is how far the cache had come before the round, in this process.
	reached  string
	found    []*model.Meta
	watching time.Time
}

func (f *feed) newRound(ctx context.Context) *round {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	r := &round{feed: f, kind: f.kind, client: ListWatch(f.session.Conn, f.kind, f.namespace, metav1.ListOptions{}), start: time.Now()}
	r.ctx, r.cancel = context.WithCancel(ctx)
	f.interrupt, r.reached = r.cancel, f.version
	if !f.mustList {
		r.resume = f.version
	}
	return r
}

// end tells whether the round's watch lasted. A resumed one that did not was
// refused for the age of its version.
func (r *round) end() (lasted bool) {
	lasted = !r.watching.IsZero() && time.Since(r.watching) > 2*time.Second
	r.locked(func(f *feed) { f.mustList = f.mustList || (r.resume != "" && !r.watching.IsZero() && !lasted) })
	return lasted
}

// locked runs fn under the session's lock, unless the round has been ended.
func (r *round) locked(fn func(*feed)) {
	r.feed.session.mu.Lock()
	defer r.feed.session.mu.Unlock()
	if r.ctx.Err() == nil {
		fn(r.feed)
	}
}

// list always reads the latest state, since absence from it counts as gone.
func (r *round) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	result := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: r.resume}}
	if r.resume != "" {
		return result, nil
	}
	var found []*model.Meta
	version, err := eachListed(ctx, r.client, func(o metav1.Object) { found = append(found, r.feed.session.reduce(r.kind, o)) }, r.progressed)
	if err == nil {
		err = r.replay(ctx, found, version)
	}
	if err := r.witnessed(ctx, err); err != nil {
		r.locked(func(f *feed) {
			f.attempted = r.start
			f.setErr(fmt.Errorf("list %s: %w", r.kind.Plural(), err))
		})
		return nil, err
	}
	r.feed.renewal.Listed()
	r.found, result.ResourceVersion = found, version
	return result, nil
}

func (r *round) progressed() { r.locked(func(f *feed) { f.paged = time.Now() }) }

// witnessed checks, after a request, that the right server answered it. After a
// failed one, that shows whether the kind is at fault or the whole target.
func (r *round) witnessed(ctx context.Context, err error) error {
	if apierrors.IsNotFound(err) {
		r.feed.session.kindsChanged.Raise()
	}
	if apierrors.IsForbidden(err) {
		return err
	}
	if fault := r.feed.session.Verify(ctx); fault != nil {
		return fault
	}
	return err
}

func (r *round) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w, err := r.feed.renewal.Watch(ctx, r.client, options)
	if errors.Is(err, kube.ErrWentBack) && !r.kind.Aggregated {
		r.wentBack(ctx)
	}
	if fault := r.witnessed(ctx, err); fault != nil {
		if err == nil {
			w.Stop()
		}
		r.watching = time.Time{}
		r.locked(func(f *feed) {
			f.setErr(fmt.Errorf("watch %s: %w", r.kind.Plural(), fault))
			f.mustList = f.mustList || errors.As(fault, new(apierrors.APIStatus)) && !apierrors.IsTooManyRequests(fault)
		})
		return nil, fault
	}
	if r.watching.IsZero() {
		r.watching = time.Now()
	}
	r.locked(func(f *feed) { f.setErr(nil) })
	return w, nil
}

func (r *round) Replace(_ []any, version string) error {
	if r.resume == "" {
		r.locked(func(f *feed) {
			f.session.replace(f, r.found, r.start)
			f.version, f.attempted, f.listed, f.mustList = version, r.start, r.start, false
			f.session.healthChanged()
			if f.saved == "" {
				f.session.saveCursors([]*feed{f})
			}
		})
		r.found = nil
	}
	return nil
}

func (r *round) Add(obj any) error {
	return r.apply(obj, func(f *feed, m *model.Meta) {
		m.Born = true
		f.session.put(f, m)
	})
}

func (r *round) Update(obj any) error { return r.apply(obj, r.feed.session.put) }

func (r *round) Delete(obj any) error {
	return r.apply(obj, func(f *feed, m *model.Meta) { f.session.remove(f, m, true) })
}

func (r *round) apply(obj any, change func(*feed, *model.Meta)) error {
	m := r.feed.session.reduce(r.kind, obj.(metav1.Object))
	r.locked(func(f *feed) {
		change(f, m)
		f.version, f.heard = m.ResourceVersion, m.Seen.Time()
	})
	if m.Is(model.CRD) || m.Is(model.APIService) {
		r.feed.session.kindsChanged.Raise()
	}
	r.feed.session.hub.store.Throttle(r.ctx)
	return nil
}

func (r *round) Bookmark(version string) error {
	r.locked(func(f *feed) { f.version = version })
	return nil
}

func (*round) Resync() error { return nil }
