package observe

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

	kind  *model.Kind
	count int
	// version is the resourceVersion up to which the cache is complete.
	version string
	// saved is the version that the store has, and savedAt when that was written.
	saved   string
	savedAt time.Time
	err     error
	// attempted is when the last list that has ended began, and listed when
	// the last good one did.
	attempted, listed time.Time
	// paged is when a list last got on, and heard when the watch last did.
	paged, heard time.Time
	// probeErr is how the last probe went, at probed. changed is when the watch last broke or recovered.
	probeErr        error
	probed, changed time.Time
	mustList        bool
	interrupt       context.CancelFunc

	reading sync.Mutex // held while bodies are read, and guards bodies
	bodies  map[string]versionedBody

	// renewal belongs to the feed's goroutine.
	renewal kube.WatchRenewal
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
	f.err = err
	if (before == nil) != (f.fault() == nil) || errors.Is(before, errNotListed) {
		f.changed = time.Now()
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
		mustList: true, paged: time.Now(),
	}
	s.feeds[key] = f
	s.workers.Go(func() { f.run(ctx) })
}

// dropFeed ends the feed of a kind that is no longer served. Its objects are
// out of sight, which does not make them gone.
func (s *Session) dropFeed(f *feed) {
	f.stop()
	delete(s.feeds, f.feedKey)
	for m := range f.objects() {
		s.uncache(f, m)
		for _, t := range s.trackersOf[m.UID] {
			t.absent[m.UID] = absentee{m.Ref(), f.kind.Resource, f.kind.Aggregated, time.Now()}
		}
	}
	s.healthChanged()
	s.tellFollowersOfBreak(f)
}

func (f *feed) objects() iter.Seq[*model.Meta] {
	return f.session.cache.OfKind(f.feedKey.kind, f.namespace)
}

func (f *feed) run(ctx context.Context) {
	retries := pace.Backoff{First: 50 * time.Millisecond, Longest: 20 * time.Second}
	for ctx.Err() == nil {
		r := f.newRound(ctx)
		err := r.run()
		if r.end() {
			retries.Reset()
		}
		delay := retries.Fail()
		if apierrors.IsForbidden(err) {
			delay *= 3
		}
		pace.Sleep(r.ctx, delay)
		r.cancel()
	}
}
