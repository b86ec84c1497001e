package observe

import (
	"time"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// A cursor is the version up to which a watch's events are in the store.

const (
	// cursorLife is longer than any server keeps events.
	cursorLife = 24 * time.Hour
	// idleCursorEvery is how often the cursors are written while only bookmarks and Leases move them.
	idleCursorEvery = time.Hour
)

func (s *Session) cursorName(key feedKey) string {
	return "watch " + s.ID + " " + key.kind.String() + " " + key.namespace
}

// Cursor returns the stored one for the watch that covers a kind and namespace, or "".
func (s *Session) Cursor(kind model.GroupKind, namespace string) string {
	name := s.cursorName(s.feedKeyOf(kind, namespace))
	cursor, _ := store.Get(s.hub.store, func(tx *store.Tx) string { return tx.Checkpoint(name) }) // without one, a list serves
	return cursor
}

// storedCursor is where the last process left off. Only a feed's first list has a use for it.
func (r *round) storedCursor() (cursor string) {
	if r.reached != "" {
		return ""
	}
	stored := r.feed.session.Cursor(r.kind.GroupKind, r.feed.namespace)
	r.locked(func(f *feed) {
		if !f.session.rewound {
			cursor, f.saved = stored, stored
		}
	})
	return cursor
}

// SaveCursors notes how far each watch has come. The caller knows that all who
// follow or track have had their turn at what was replayed.
func (h *Hub) SaveCursors() {
	for _, s := range h.openSessions() {
		s.mu.Lock()
		var moved []*feed
		due := false
		for _, f := range s.feeds {
			if f.version != "" && f.version != f.saved {
				moved = append(moved, f)
				due = due || (f.heard.After(f.savedAt) && f.kind.GroupKind != model.Lease) || time.Since(f.savedAt) > idleCursorEvery
			}
		}
		if due {
			s.saveCursors(moved)
		}
		s.mu.Unlock()
	}
}

// saveCursors is called under the lock, so that the cursors follow the sightings in the store's queue.
func (s *Session) saveCursors(feeds []*feed) {
	for t := range s.trackers {
		if t.behind.Load() {
			return
		}
	}
	for _, f := range feeds {
		name, version := s.cursorName(f.feedKey), f.version
		f.saved, f.savedAt = version, time.Now()
		s.hub.store.Enqueue(func(tx *store.Tx) error {
			tx.SetCheckpoint(name, store.Checkpoint{Value: version, Expires: tx.Now().Add(cursorLife)})
			return nil
		}, func(error) {}) // an older cursor only means a longer replay
	}
}
