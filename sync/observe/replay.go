package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// ErrNoReplay means that the server no longer has the events that were asked for, or refuses them.
var ErrNoReplay = errors.New("the events cannot be replayed")

// Replay hands take each event after a version, until take returns false or the
// server has had nothing more to send for some seconds. The server itself ends
// each watch, so nothing that it had queued is missed.
func Replay(ctx context.Context, lw *cache.ListWatch, after string, seconds int64, take func(watch.EventType, metav1.Object) bool) error {
	for {
		reached, err := replayOnce(ctx, lw, metav1.ListOptions{ResourceVersion: after, TimeoutSeconds: &seconds}, take)
		switch {
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.IsForbidden(err), apierrors.IsMethodNotSupported(err):
			return fmt.Errorf("%w: %w", ErrNoReplay, err)
		case err != nil || reached == "":
			return err
		}
		after = reached
	}
}

// replayOnce returns the version to go on from, or "" if there is no need to.
func replayOnce(ctx context.Context, lw *cache.ListWatch, options metav1.ListOptions, take func(watch.EventType, metav1.Object) bool) (reached string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	began := time.Now()
	w, err := lw.WatchWithContext(ctx, options)
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		o, ok := event.Object.(metav1.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if !take(event.Type, o) {
			return "", nil
		}
		reached = o.GetResourceVersion()
	}
	// client-go reports a broken connection as a watch that has ended.
	if asked := time.Duration(*options.TimeoutSeconds) * time.Second; reached == "" && time.Since(began) < asked*9/10 {
		return "", cmp.Or(ctx.Err(), errors.New("the replay was cut short"))
	}
	return reached, ctx.Err()
}

// replay gives the objects of a list the first sight that an unbroken watch
// would have had of them, if the server still has the events since that broke off.
func (r *round) replay(ctx context.Context, found []*model.Meta, version string) error {
	from := cmp.Or(r.reached, r.storedCursor())
	// An aggregated server may answer an old version with every object as new.
	if from == "" || r.kind.Aggregated {
		return nil
	}
	if kube.Newer(from, version) {
		r.wentBack(ctx)
		return nil
	}
	changed, last := map[string]*model.Meta{}, from
	for _, m := range found {
		if kube.Newer(m.ResourceVersion, from) {
			changed[m.UID] = m
		}
		if kube.Newer(m.ResourceVersion, last) {
			last = m.ResourceVersion
		}
	}
	if len(changed) == 0 {
		return nil
	}
	const patience = 2
	err := Replay(ctx, r.client, from, patience, func(event watch.EventType, o metav1.Object) bool {
		if m := changed[string(o.GetUID())]; m != nil {
			delete(changed, m.UID)
			r.progressed()
			if o.GetResourceVersion() != m.ResourceVersion {
				m.Follow(MetaOf(r.kind, o))
			}
			m.Born = event == watch.Added
		}
		return len(changed) > 0 && kube.Newer(last, o.GetResourceVersion())
	})
	if errors.Is(err, ErrNoReplay) {
		return nil
	}
	return err
}

// wentBack has everything listed again, unless it is another server that answered.
func (r *round) wentBack(ctx context.Context) {
	if r.feed.session.Verify(ctx) == nil {
		r.locked(func(f *feed) { f.session.rewind(f) })
	}
}

// rewind is called under the lock by the feed that has noticed.
func (s *Session) rewind(first *feed) {
	s.rewound = true
	for _, f := range s.feeds {
		f.version, f.saved, f.mustList = "", "", true
		if f != first {
			f.interrupt()
		}
	}
	s.hub.wentBack(s.ID)
}
