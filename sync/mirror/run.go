package mirror

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// run syncs one cluster for as long as its spec and both connections stay the same.
type run struct {
	layout
	log    *slog.Logger
	source *kube.Conn
	target *observe.Tracker
	adopt  bool
	grace  time.Duration

	latest  atomic.Pointer[lifecycle.Snapshot]
	summary atomic.Pointer[summary]
	// news says that the summary is out of date.
	news pace.Signal
	// writes outlives the run a little: the server may still carry out a request
	// that was dropped, and its copy would then appear behind a removal.
	writes context.Context
	stop   func()
}

// drain is how long a run that stops waits for the answers to its writes.
const drain = kube.Timeout

func startRun(s *lifecycle.Snapshot, log *slog.Logger) *run {
	r := &run{
		layout: layoutOf(s.Key, s.Spec.Sync, s.Planner.Home), log: log, source: s.Source, target: s.Tracker,
		adopt: s.Spec.Sync.Adopt, grace: s.Spec.GracePeriod(), news: pace.NewSignal(),
	}
	r.latest.Store(s)
	r.summary.Store(&summary{})
	ctx, cancel := context.WithCancel(context.Background())
	writes, abort := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.writes, r.stop = writes, func() {
		cancel()
		timer := time.AfterFunc(drain, abort)
		running.Wait()
		timer.Stop()
		abort()
	}
	running.Go(func() { r.loop(ctx) })
	running.Go(func() { r.reapOrphans(ctx) })
	return r
}

func (r *run) serves(s *lifecycle.Snapshot) bool {
	was := r.latest.Load().Object
	return r.source == s.Source && r.target == s.Tracker && was.UID == s.Object.UID && was.Generation == s.Object.Generation
}

func (r *run) planner() collect.Planner { return r.latest.Load().Planner }

func (r *run) loop(ctx context.Context) {
	retries := reconnects
	for ctx.Err() == nil {
		if id, err := r.identify(ctx); err == nil {
			retries.Reset()
			r.publish(&summary{})
			r.serve(ctx, id)
		} else if ctx.Err() == nil {
			r.publish(summarize(nil, []*problem{sourceFault(err)}))
		}
		pace.Sleep(ctx, retries.Fail())
	}
}

// unknownSource stands for the identity of a source whose namespaces may not be read.
const unknownSource = "unknown"

func (r *run) identify(ctx context.Context) (string, error) {
	id, err := r.source.Identify(ctx, []string{metav1.NamespaceDefault})
	if apierrors.IsForbidden(err) {
		return unknownSource, nil
	}
	return id, err
}

// session is the part of a run during which one cluster answers as the source.
type session struct {
	*run
	sourceID string
	end      context.CancelFunc
}

var errNewSource = errors.New("another cluster has taken the source's place")

// witness checks, after a request, that the session's source answered it.
func (s *session) witness(ctx context.Context) error {
	id, err := s.identify(ctx)
	if err == nil && id != s.sourceID {
		s.log.Info("the source is a new cluster")
		s.end()
		return errNewSource
	}
	return err
}

// serve keeps a copier running for each kind that the spec names and the target serves.
func (r *run) serve(ctx context.Context, sourceID string) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	s, copiers := &session{r, sourceID, end}, map[*model.Kind]*copier{}
	defer func() {
		for _, c := range copiers {
			c.stop()
		}
	}()
	var known *kube.Catalog
	var faults []*problem
	for stale := true; ; {
		// The target's session keeps its catalog current, so this is no request.
		if catalog, err := r.target.Catalog(ctx, time.Hour); err == nil && catalog != known {
			faults = s.arrange(ctx, copiers, catalog)
			known, stale = catalog, true
		}
		if stale && known != nil && ctx.Err() == nil {
			now, was := summarize(copiers, faults), r.summary.Load().condition
			if now.unfinished && (was == nil || now.condition.Status == metav1.ConditionTrue) {
				now.condition = was // work that is under way is no news
			}
			r.publish(now)
		}
		// News comes in bursts, and each new condition is a write.
		if !pace.Sleep(ctx, 100*time.Millisecond) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.news:
			stale = true
		case <-time.After(time.Second):
			stale = false
		}
	}
}

// arrange makes the copiers fit a catalog, and returns what keeps kinds from being copied.
func (s *session) arrange(ctx context.Context, copiers map[*model.Kind]*copier, catalog *kube.Catalog) []*problem {
	named, copied, faults := s.resolve(catalog, s.target.Covers(""))
	// Each translation depends on which other kinds are synced.
	same := maps.Equal(named, s.kinds)
	for kind, c := range copiers {
		if !same || !copied[kind] {
			c.stop()
			delete(copiers, kind)
		}
	}
	if !same {
		s.kinds = named
	}
	for kind := range copied {
		if copiers[kind] == nil {
			copiers[kind] = s.startCopier(ctx, kind)
		}
	}
	return faults
}

func (r *run) publish(now *summary) {
	if was := r.summary.Swap(now).condition; (was == nil) != (now.condition == nil) || (was != nil && *was != *now.condition) {
		r.latest.Load().Wake()
	}
}

// The pauses between attempts: at the source as a whole, and at one object.
var (
	reconnects    = pace.Backoff{First: 100 * time.Millisecond, Longest: 10 * time.Second}
	objectRetries = pace.Backoff{First: 100 * time.Millisecond, Longest: time.Minute}
)
