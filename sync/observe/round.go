package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// round is a feed's watches, one after another, until one fails. It starts with a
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

// run returns why the round has ended.
func (r *round) run() (err error) {
	version := r.resume
	if version == "" {
		version, err = r.list()
	}
	for err == nil && r.ctx.Err() == nil {
		version, err = r.follow(version)
	}
	return err
}

// list always reads the latest state, since absence from it counts as gone.
func (r *round) list() (version string, _ error) {
	var found []*model.Meta
	version, err := eachListed(r.ctx, r.client, func(o metav1.Object) { found = append(found, r.feed.session.reduce(r.kind, o)) }, r.progressed)
	if err == nil {
		err = r.replay(r.ctx, found, version)
	}
	if err := r.witnessed(r.ctx, err); err != nil {
		r.locked(func(f *feed) {
			f.attempted = r.start
			f.setErr(fmt.Errorf("list %s: %w", r.kind.Plural(), err))
		})
		return "", err
	}
	r.feed.renewal.Listed()
	r.locked(func(f *feed) {
		f.session.replace(f, found, r.start)
		f.version, f.attempted, f.listed, f.mustList = version, r.start, r.start, false
		f.session.healthChanged()
		if f.saved == "" {
			f.session.saveCursors([]*feed{f})
		}
	})
	return version, nil
}

// shortestWatch is the least time for which a watch is asked to last. The most is twice that.
const shortestWatch = 5 * time.Minute

var errCutShort = errors.New("the watch ended at once")

// follow takes in one watch from a version, and returns the version that it has reached.
func (r *round) follow(version string) (string, error) {
	began, seconds := time.Now(), int64(wait.Jitter(shortestWatch, 1).Seconds())
	w, err := r.watch(r.ctx, metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: &seconds, AllowWatchBookmarks: true})
	if err != nil {
		return "", err
	}
	defer w.Stop()
	reached := version
	for event := range w.ResultChan() {
		o, ok := event.Object.(metav1.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		r.apply(event.Type, o)
		reached = o.GetResourceVersion()
	}
	if reached == version && time.Since(began) < time.Second {
		return "", errCutShort
	}
	return reached, nil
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

func (r *round) apply(event watch.EventType, o metav1.Object) {
	if event == watch.Bookmark {
		r.locked(func(f *feed) { f.version = o.GetResourceVersion() })
		return
	}
	s := r.feed.session
	m := s.reduce(r.kind, o)
	m.Born = event == watch.Added
	r.locked(func(f *feed) {
		if event == watch.Deleted {
			s.remove(f, m, true)
		} else {
			s.put(f, m)
		}
		f.version, f.heard = m.ResourceVersion, m.Seen.Time()
	})
	if m.Is(model.CRD) || m.Is(model.APIService) {
		s.kindsChanged.Raise()
	}
	s.hub.store.Throttle(r.ctx)
}
