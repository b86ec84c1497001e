package owned

import (
	"sync/atomic"
	"time"

	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Watch tells when someone may have edited or deleted objects. Nil watches nothing.
type Watch struct {
	followers []*observe.Follower
	touched   atomic.Bool
	// last holds the latest news of each kind's object.
	last map[*model.Kind]*atomic.Pointer[observe.Change]
}

// NewWatch follows the objects of one name. wake may not block.
func NewWatch(session *observe.Session, name string, wake func(), kinds ...*model.Kind) *Watch {
	w := &Watch{last: map[*model.Kind]*atomic.Pointer[observe.Change]{}}
	w.touched.Store(true)
	for _, kind := range kinds {
		last := new(atomic.Pointer[observe.Change])
		w.last[kind] = last
		w.followers = append(w.followers, session.Follow(observe.Selection{Ref: kind.Named("", name)}, func(change observe.Change) {
			if change.Meta != nil {
				last.Store(&change)
			}
			w.touched.Store(true)
			wake()
		}))
	}
	return w
}

// Touched tells whether the objects may have changed since it was last asked.
func (w *Watch) Touched() bool { return w.touched.Swap(false) || !w.watching() }

// SawAllGo tells whether the last news of each object was that it had gone.
func (w *Watch) SawAllGo() bool {
	if w == nil {
		return false
	}
	for _, last := range w.last {
		if change := last.Load(); change == nil || !change.Gone {
			return false
		}
	}
	return true
}

// UID returns that of a kind's object as it was last seen, or "".
func (w *Watch) UID(kind *model.Kind) string {
	if w == nil {
		return ""
	}
	if change := w.last[kind].Load(); change != nil {
		return change.UID
	}
	for _, f := range w.followers {
		if objects, _ := f.Objects(); len(objects) > 0 && objects[0].Is(kind.GroupKind) {
			return objects[0].UID
		}
	}
	return ""
}

func (w *Watch) watching() bool {
	for _, f := range w.followers {
		if _, watching := f.Objects(); !watching {
			return false
		}
	}
	return true
}

// Interval is how soon to look again with no cause: seldom, unless the identity may not watch.
func (w *Watch) Interval() time.Duration {
	if w != nil && !w.watching() {
		return 15 * time.Second
	}
	return time.Hour
}

// Stop ends the calls.
func (w *Watch) Stop() {
	if w != nil {
		for _, f := range w.followers {
			f.Stop()
		}
	}
}

// Retries paces the attempts to keep an object in place.
var Retries = pace.Backoff{First: 100 * time.Millisecond, Longest: 15 * time.Second}
