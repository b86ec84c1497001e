// Package observe watches the metadata of a target's objects, and records in
// the store which of them belong to which cluster, and who made them. It only
// ever reads from an API server.
//
// It lists and watches with no informer between. An informer cannot tell a birth
// from an object found by a relist, and the difference is evidence. It also
// costs goroutines, for each of hundreds of kinds on each of hundreds of members.
package observe

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/store"
)

// Target is an API server as one identity sees it.
type Target struct {
	Conn *kube.Conn
	// Namespaces, if any, are all that is watched. They are sorted.
	Namespaces []string
	// ID is the server's identity. Nothing from another server is believed.
	ID string
	// Witness reads the identity. It defaults to Conn.
	Witness *kube.Conn
}

type targetKey struct {
	conn           *kube.Conn
	namespaces, id string
}

func (t Target) key() targetKey { return targetKey{t.Conn, strings.Join(t.Namespaces, ","), t.ID} }

// Same tells whether two targets share a session.
func (t Target) Same(other Target) bool { return t.key() == other.key() }

// Hub gives all who look at one target the same session.
type Hub struct {
	store *store.Store
	// wentBack is told the identity of a server that has gone back in time. It may not block.
	wentBack func(id string)
	mu       sync.Mutex
	sessions map[targetKey]*Session
}

// NewHub returns a hub whose trackers record in s.
func NewHub(s *store.Store) *Hub {
	return &Hub{store: s, wentBack: func(string) {}, sessions: map[targetKey]*Session{}}
}

// OnWentBack sets who is told of a server that has gone back in time. It comes before Open.
func (h *Hub) OnWentBack(tell func(id string)) { h.wentBack = tell }

func (h *Hub) openSessions() []*Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.sessions))
}

// Open returns the target's session. It watches nothing until asked to. The
// caller closes it once.
func (h *Hub) Open(t Target) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.sessions[t.key()]
	if s == nil {
		s = newSession(h, t)
		h.sessions[t.key()] = s
	}
	s.users++
	return s
}

// Close ends the session's watches once its last user has closed it.
func (s *Session) Close() {
	s.hub.mu.Lock()
	s.users--
	last := s.users == 0
	if last {
		delete(s.hub.sessions, s.key())
	}
	s.hub.mu.Unlock()
	if last {
		s.stop()
	}
}

// Stats describes the watches of all sessions.
type Stats struct {
	Sessions, Watching, Failing, Cached int
}

// Stats counts them now.
func (h *Hub) Stats() (stats Stats) {
	for _, s := range h.openSessions() {
		s.mu.RLock()
		stats.Sessions++
		stats.Cached += s.cache.Len()
		for _, f := range s.feeds {
			if f.fault() == nil {
				stats.Watching++
			} else {
				stats.Failing++
			}
		}
		s.mu.RUnlock()
	}
	return stats
}
