package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Refresh returns once the cache is as new as the moment of the call, for every
// kind that can be read. The survey says which cannot. Callers at the same time
// share the work.
func (s *Session) Refresh(ctx context.Context) (*Survey, error) { return s.refreshing.Do(ctx) }

func (s *Session) refresh() (*Survey, error) {
	start := time.Now()
	var faults sync.Map
	var probes errgroup.Group
	probed := map[*feed]bool{}
	probeAll := func() {
		s.mu.RLock()
		feeds := slices.Collect(maps.Values(s.feeds))
		s.mu.RUnlock()
		for _, f := range feeds {
			if !probed[f] {
				probed[f] = true
				probes.Go(func() error {
					faults.Store(f, f.probe(start))
					return nil
				})
			}
		}
	}
	probes.Go(func() error { return s.Verify(s.ctx) })
	probeAll()
	// While the watches on CRDs and APIServices show no change, discovery has no news.
	var undiscovered error
	if !s.catalogStands() || probes.Wait() != nil || !s.catalogStands() {
		_, undiscovered = s.discovering.Do(s.ctx)
		probeAll() // the kinds that are new
	}
	gone := s.goneCRDs()
	if err := probes.Wait(); err != nil {
		return nil, err
	} else if undiscovered != nil {
		return nil, undiscovered
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	survey := s.survey(func(f *feed) error {
		fault, probed := faults.Load(f)
		if !probed {
			return f.fault()
		}
		err, _ := fault.(error)
		return err
	})
	s.settleAbsent(start, func(a absentee) bool { return gone[a.GroupKind()] || survey.Fault(a.Ref) == nil })
	return survey, nil
}

// Check is Refresh for some kinds, and for those that are failing. Of the others it goes by the watches.
func (s *Session) Check(ctx context.Context, kinds map[model.GroupKind]bool) (*Survey, error) {
	s.mu.Lock()
	maps.Copy(s.toCheck, kinds)
	s.mu.Unlock()
	return s.checking.Do(ctx)
}

func (s *Session) check() (*Survey, error) {
	start := time.Now()
	var probes errgroup.Group
	probes.Go(func() error { return s.Verify(s.ctx) })
	s.mu.Lock()
	for key, f := range s.feeds {
		// An identity with few rights is refused most kinds, for good.
		if fault := f.lastFault(); s.toCheck[key.kind] || (fault != nil && !apierrors.IsForbidden(fault)) {
			probes.Go(func() error { _ = f.probe(start); return nil }) // the feed has the outcome
		}
	}
	clear(s.toCheck)
	broken := s.catalog == nil || len(s.catalog.Broken) > 0
	s.mu.Unlock()
	if broken {
		probes.Go(func() error { _, err := s.discovering.Do(s.ctx); return err })
	}
	if err := probes.Wait(); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.survey((*feed).lastFault), nil
}

// probe is catchUp, whose outcome the feed keeps: a watch may go on while every list fails.
func (f *feed) probe(start time.Time) error {
	err := f.catchUp(start)
	f.session.mu.Lock()
	defer f.session.mu.Unlock()
	f.probeErr, f.probed = err, time.Now()
	return err
}

// lastFault is the latest word on whether the cache can be believed, be it a probe's or the watch's.
func (f *feed) lastFault() error {
	if f.probed.After(f.changed) {
		return f.probeErr
	}
	return f.fault()
}

// discoveryLag is how long discovery may take to show a change to a CRD or an APIService.
const discoveryLag = 3 * time.Second

func (s *Session) catalogStands() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.catalog != nil && len(s.catalog.Broken) == 0 && !slices.ContainsFunc([]model.GroupKind{model.CRD, model.APIService}, func(kind model.GroupKind) bool {
		f := s.feeds[feedKey{kind: kind}]
		return f == nil || f.fault() != nil || s.discovered.Sub(f.heard) < discoveryLag || s.discovered.Sub(f.listed) < discoveryLag
	})
}

// goneCRDs returns the unserved kinds whose CRD a live read shows to be gone.
func (s *Session) goneCRDs() map[model.GroupKind]bool {
	ctx, cancel := context.WithTimeout(s.ctx, kube.Timeout)
	defer cancel()
	gone := map[model.GroupKind]bool{}
	for kind, name := range s.unservedCRDs() {
		if !kube.Builtin(kind.Group) {
			_, err := s.Conn.Metadata.Resource(kube.CRDs).Get(ctx, name, metav1.GetOptions{})
			gone[kind] = kube.Absent(err)
		}
	}
	return gone
}

const (
	// A kind of up to this many objects is compared with the cache one by one.
	// Listing a larger one could cost more than the removal itself: there, the
	// count must agree and the watch must have fallen quiet.
	comparedUpTo = 1000
	quiet        = 10 * time.Millisecond
	// lagging is how long a silent watch may differ from the server before it is replaced.
	lagging = time.Second
)

// catchUp returns once the cache has all that the server had at start. A watch
// cannot be asked how far it has come, so a list shows what it must reach.
func (f *feed) catchUp(start time.Time) error {
	s := f.session
	s.mu.RLock()
	client := s.Conn.Metadata.Resource(kube.GVR(f.kind)).Namespace(f.namespace)
	before, limit, timeout := f.version, int64(2*comparedUpTo), 4*kube.Timeout
	if f.count > comparedUpTo {
		limit = 1
	}
	// A dead webhook or aggregated server must not stall every pass.
	if f.err != nil && !f.kind.Builtin {
		timeout = 2 * time.Second
	} else if !f.kind.Builtin {
		timeout = kube.Timeout
	}
	plural := f.kind.Plural()
	s.mu.RUnlock()

	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	list, err := client.List(ctx, metav1.ListOptions{Limit: limit})
	if err != nil {
		return fmt.Errorf("list %s: %w", plural, err)
	}
	s.mu.Lock()
	resumable := !f.mustList
	if resumable {
		f.retryNow() // a watch that resumes still sees births, which a list does not
	}
	s.mu.Unlock()
	// A version that went back means that etcd was restored, and the watch waits in vain.
	if resumable && !kube.Newer(before, list.ResourceVersion) && f.await(list) {
		return nil
	}
	return f.relist(start)
}

func (f *feed) await(list *metav1.PartialObjectMetadataList) bool {
	for since := time.Now(); ; {
		f.session.mu.RLock()
		silence := min(time.Since(since), time.Since(f.heard))
		reached, hopeless := f.agrees(list, silence), f.mustList
		f.session.mu.RUnlock()
		if reached || hopeless || silence > lagging || !pace.Sleep(f.session.ctx, 2*time.Millisecond) {
			return reached
		}
	}
}

func (f *feed) agrees(list *metav1.PartialObjectMetadataList, silence time.Duration) bool {
	switch {
	case list.ResourceVersion != "" && (f.version == list.ResourceVersion || kube.Newer(f.version, list.ResourceVersion)):
		return true
	case list.Continue != "" && f.err != nil:
		return false
	case list.Continue != "":
		return list.RemainingItemCount != nil && int64(f.count) == int64(len(list.Items))+*list.RemainingItemCount && silence >= quiet
	case f.count != len(list.Items):
		return false
	}
	for i := range list.Items {
		item := &list.Items[i]
		if m := f.session.cache.Named(f.kind.Named(item.Namespace, item.Name)); m == nil || m.UID != string(item.UID) || m.ResourceVersion != item.ResourceVersion {
			return false
		}
	}
	return true
}

// relist waits for the end of a list that began after start.
func (f *feed) relist(start time.Time) error {
	s := f.session
	for asked := false; ; {
		s.mu.Lock()
		ended, listed, err := f.attempted.After(start), f.listed.After(start), f.err
		dropped := s.feeds[f.feedKey] != f
		// A first list that is under way is left to end: it may be a long one.
		if !ended && !asked && !f.attempted.IsZero() {
			f.listAgain()
			asked = true
		}
		s.mu.Unlock()
		switch {
		case listed:
			return nil
		case ended:
			return err
		case dropped || !pace.Sleep(s.ctx, 2*time.Millisecond):
			return errNotServed
		}
	}
}
