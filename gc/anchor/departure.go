package anchor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// history is what watches have shown of the anchors' going. The watcher's lock guards it.
type history struct {
	// news counts the changes seen.
	news int
	// lastAlive holds the UIDs in the last read that found any alive, and witnessed those whose going a watch has shown since.
	lastAlive []string
	witnessed map[string]bool
	// leftMoving tells, by the anchor's index, whether the last to leave was moving.
	leftMoving map[int]bool
	// uninstalling is nil until a Helm record has shown either way.
	uninstalling *bool
	// replayed is true once the events since the anchors were alive have been asked for.
	replayed bool
}

func (h *history) see(i int, change observe.Change) {
	h.news++
	if h.witnessed == nil {
		h.witnessed, h.leftMoving = map[string]bool{}, map[int]bool{}
	}
	if change.Gone {
		h.witnessed[change.UID] = change.Witnessed
		// What only a list shows gone comes as an earlier version, which may be from before the marker.
		if change.Witnessed || change.Moving {
			h.leftMoving[i] = change.Moving
		}
	} else {
		delete(h.leftMoving, i)
		delete(h.witnessed, change.UID)
	}
	if isUninstall(change.Meta) || (!change.Gone && isInstall(change.Meta)) {
		h.uninstalling = new(isUninstall(change.Meta))
	}
}

// sawAllGo tells whether a watch has shown the end of each anchor that was last alive or, if none is known, of any.
func (h *history) sawAllGo() bool {
	if len(h.lastAlive) == 0 {
		return slices.Contains(slices.Collect(maps.Values(h.witnessed)), true)
	}
	return !slices.ContainsFunc(h.lastAlive, func(uid string) bool { return !h.witnessed[uid] })
}

func (w *Watcher) newsCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.news
}

// noteAlive starts the history afresh. newsBefore is the count from before the
// read, which is the later word only if the watch has shown nothing since.
func (w *Watcher) noteAlive(reading *Reading, newsBefore int) {
	w.sawAlive, w.since = true, slices.Clone(reading.versions)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastAlive, w.replayed = nil, false
	for _, m := range reading.Live() {
		w.lastAlive = append(w.lastAlive, m.UID)
	}
	maps.DeleteFunc(w.witnessed, func(uid string, _ bool) bool { return !slices.Contains(w.lastAlive, uid) })
	if w.news == newsBefore {
		w.uninstalling = new(slices.ContainsFunc(reading.Live(), isUninstall))
	}
}

// ForgetMoves is for a cluster that begins anew: an anchor that left before that has not moved it.
func (w *Watcher) ForgetMoves() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.leftMoving)
}

func (w *Watcher) takeNotes(s *Sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	moving := make([]bool, len(s.Objects))
	for i, objects := range s.Objects {
		left, seen := w.leftMoving[i]
		switch {
		case len(objects) > 0:
			moving[i] = slices.ContainsFunc(objects, func(m *model.Meta) bool { return m.Moving })
		case seen:
			moving[i] = left
		default:
			moving[i] = i < len(s.Notes.Moving) && s.Notes.Moving[i]
		}
	}
	s.Notes.Moving, s.Notes.Uninstalling = nil, ptr.Deref(w.uninstalling, s.Notes.Uninstalling)
	if slices.Contains(moving, true) {
		s.Notes.Moving = moving
	}
}

// departure says how the anchors went. It makes requests only if inFull is set.
func (w *Watcher) departure(ctx context.Context, reader Reader, s *Sighting, inFull bool) (phase.Departure, error) {
	w.mu.Lock()
	witnessed := w.sawAllGo() || len(s.All()) > 0
	w.mu.Unlock()
	switch {
	case s.KindGone != "":
		return phase.KindGone, nil
	case s.Notes.Moving != nil:
		return phase.Moved, nil
	case inFull && preset.IsHelmRelease(reader.Specs):
		return helmDeparture(ctx, reader, s, witnessed)
	case witnessed:
		return phase.Deleted, nil
	}
	return phase.Unwitnessed, nil
}

// replay asks the server for what happened to the anchors while no watch ran.
func (w *Watcher) replay(ctx context.Context, identity *kube.Conn) (wentBack bool, err error) {
	w.mu.Lock()
	needless := w.replayed || w.sawAllGo()
	w.mu.Unlock()
	if needless {
		return false, nil
	}
	// Anchors that differ only in their labels share a replay, which keeps their events in order.
	places := map[model.Ref][]int{}
	for i, a := range w.anchors {
		if a.Kind != nil && w.since[i] != "" {
			place := a.Kind.Named(a.Namespace, a.Name)
			places[place] = append(places[place], i)
		}
	}
	var g errgroup.Group
	var rewound atomic.Bool
	for _, indexes := range places {
		g.Go(func() error {
			err := w.replayPlace(ctx, identity, indexes)
			if errors.Is(err, kube.ErrWentBack) {
				rewound.Store(true)
			} else if !errors.Is(err, observe.ErrNoReplay) && !kube.Denied(err) {
				return err
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return false, fmt.Errorf("learn how the anchors went: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replayed = true
	return rewound.Load(), nil
}

func (w *Watcher) replayPlace(ctx context.Context, identity *kube.Conn, indexes []int) error {
	first, since := w.anchors[indexes[0]], w.since[indexes[0]]
	var narrow metav1.ListOptions
	if first.Name != "" {
		narrow.FieldSelector = kube.NameSelector(first.Name)
	}
	lw := observe.ListWatch(identity, first.Kind, first.Namespace, narrow)
	latest, err := kube.LatestVersion(ctx, lw)
	if err != nil {
		return err
	}
	if kube.Newer(since, latest) && !first.Kind.Aggregated {
		return kube.ErrWentBack
	}
	selected := map[string]bool{}
	const patience = 1
	return observe.Replay(ctx, lw, since, patience, func(event watch.EventType, o metav1.Object) bool {
		m := observe.MetaOf(first.Kind, o)
		index := slices.IndexFunc(indexes, func(i int) bool { return w.anchors[i].Selects(m) })
		if index >= 0 || selected[m.UID] {
			w.mu.Lock()
			w.see(indexes[max(0, index)], observe.Change{Meta: m, Gone: event == watch.Deleted || index < 0, Witnessed: true})
			w.mu.Unlock()
		}
		selected[m.UID] = index >= 0
		return kube.Newer(latest, m.ResourceVersion)
	})
}
