package observe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// feedKey has a namespace only in a session that is limited to some.
type feedKey struct {
	kind      model.GroupKind
	namespace string
}

// feed is one watch and its part of the cache. The session's lock guards it.
type feed struct {
	feedKey
	session *Session
	stop    context.CancelFunc

	kind    *model.Kind
	objects map[string]map[string]*model.Meta // by namespace, then name
	count   int
	// version is the resourceVersion up to which the cache is complete.
	version string
	err     error
	// attempted is when the last list that has ended began, and listed when
	// the last good one did.
	attempted, listed time.Time
	// paged is when a list last got on, and heard when the watch last did.
	paged, heard time.Time
	mustList     bool
	interrupt    context.CancelFunc

	reading sync.Mutex // held while bodies are read, and guards uses
	uses    map[string]versionedUse
}

var errNotListed = errors.New("its first list has not ended")

func (f *feed) fault() error {
	if f.err == nil && f.listed.IsZero() {
		return errNotListed
	}
	return f.err
}

func (f *feed) setErr(err error) {
	before := f.fault()
	if f.err = err; (before == nil) != (f.fault() == nil) || errors.Is(before, errNotListed) {
		f.session.healthChanged()
	}
	if before == nil && err != nil {
		f.session.tellFollowersOfBreak(f)
	}
}

func (f *feed) listAgain() {
	f.mustList = true
	f.interrupt()
}

func (f *feed) retryNow() {
	if f.err != nil {
		f.interrupt()
	}
}

func (s *Session) startFeed(key feedKey, kind *model.Kind) {
	ctx, stop := context.WithCancel(s.ctx)
	f := &feed{
		feedKey: key, session: s, kind: kind, stop: stop, interrupt: func() {},
		objects: map[string]map[string]*model.Meta{}, mustList: true, paged: time.Now(),
	}
	s.feeds[key] = f
	s.workers.Go(func() { f.run(ctx) })
}

// dropFeed ends the feed of a kind that is no longer served. Its objects are
// out of sight, which does not make them gone.
func (s *Session) dropFeed(f *feed) {
	f.stop()
	delete(s.feeds, f.feedKey)
	for m := range f.all("") {
		s.unindex(f, m)
		for _, t := range s.trackersOf[m.UID] {
			t.absent[m.UID] = absentee{m.Ref(), f.kind.Resource, f.kind.Aggregated, time.Now()}
		}
	}
	s.healthChanged()
	s.tellFollowersOfBreak(f)
}

var retry = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.3, Steps: 100, Cap: 20 * time.Second}

func (f *feed) run(ctx context.Context) {
	for backoff := retry; ctx.Err() == nil; {
		r := f.newRound(ctx)
		pause := retry
		lw := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}, r)
		err := cache.NewReflectorWithOptions(lw, &metav1.PartialObjectMetadata{}, r,
			cache.ReflectorOptions{Name: f.feedKey.kind.String(), Backoff: &pause}).ListAndWatchWithContext(r.ctx)
		if r.end() {
			backoff = retry
		}
		delay := backoff.Step()
		if apierrors.IsForbidden(err) {
			delay *= 3
		}
		pace.Sleep(r.ctx, delay)
		r.cancel()
	}
}

// round is one run of a reflector, and that reflector's store. It starts with a
// list, unless it can take up the watch where the last round lost it: births
// during a break in the network are then still seen as births.
type round struct {
	feed   *feed
	ctx    context.Context
	cancel context.CancelFunc
	kind   *model.Kind
	client metadata.ResourceInterface
	start  time.Time
	// resume is the version to watch from, in place of a list.
	resume   string
	found    []*model.Meta
	watching time.Time
}

func (f *feed) newRound(ctx context.Context) *round {
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	r := &round{feed: f, kind: f.kind, client: f.client(), start: time.Now()}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if f.interrupt = r.cancel; !f.mustList {
		r.resume = f.version
	}
	return r
}

func (f *feed) client() metadata.ResourceInterface {
	return f.session.Conn.Metadata.Resource(kube.GVR(f.kind)).Namespace(f.namespace)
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

// IsWatchListSemanticsUnSupported makes the reflector call list. A streamed
// list would hold all of a kind's metadata at once.
func (*round) IsWatchListSemanticsUnSupported() bool { return true }

const pageSize = 1000

// list always reads the latest state, since absence from it counts as gone.
func (r *round) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	result := &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: r.resume}}
	if r.resume != "" {
		return result, nil
	}
	var found []*model.Meta
	var err error
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		var page *metav1.PartialObjectMetadataList
		if page, err = r.page(ctx, options); err != nil {
			break
		}
		for i := range page.Items {
			found = append(found, MetaOf(r.kind, &page.Items[i]))
		}
		r.locked(func(f *feed) { f.paged = time.Now() })
		if result.ResourceVersion, options.Continue = page.ResourceVersion, page.Continue; page.Continue == "" {
			break
		}
	}
	if err = r.witnessed(ctx, err); err != nil {
		r.locked(func(f *feed) {
			f.attempted = r.start
			f.setErr(fmt.Errorf("list %s: %w", r.kind.Plural(), err))
		})
		return nil, err
	}
	r.found = found
	return result, nil
}

func (r *round) page(ctx context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return r.client.List(ctx, options)
}

// witnessed checks, after a request, that the right server answered it. After a
// failed one, that shows whether the kind is at fault or the whole target.
func (r *round) witnessed(ctx context.Context, err error) error {
	if apierrors.IsNotFound(err) {
		r.feed.session.hintKindsChanged()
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
	w, err := r.client.Watch(ctx, options)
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
		})
		r.found = nil
	}
	return nil
}

func (r *round) Add(obj any) error {
	return r.apply(obj, func(s *Session, f *feed, m *model.Meta) { s.put(f, m, true) })
}

func (r *round) Update(obj any) error {
	return r.apply(obj, func(s *Session, f *feed, m *model.Meta) { s.put(f, m, false) })
}

func (r *round) Delete(obj any) error { return r.apply(obj, (*Session).remove) }

func (r *round) apply(obj any, change func(*Session, *feed, *model.Meta)) error {
	m := MetaOf(r.kind, obj.(*metav1.PartialObjectMetadata))
	r.locked(func(f *feed) {
		change(f.session, f, m)
		f.version, f.heard = m.ResourceVersion, m.Seen.Time()
	})
	if m.Is(model.CRD) || m.Is(model.APIService) {
		r.feed.session.hintKindsChanged()
	}
	r.feed.session.hub.store.Throttle(r.ctx)
	return nil
}

func (r *round) Bookmark(version string) error {
	r.locked(func(f *feed) { f.version = version })
	return nil
}

func (*round) Resync() error { return nil }
