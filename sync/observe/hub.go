// Package observe watches the metadata of a target's objects, and records in
// the store which of them belong to which cluster, and who made them. It only
// ever reads from an API server.
//
// It drives client-go's reflectors without an informer's queue between. That
// queue cannot tell a birth from an object found by a relist, and the
// difference is evidence.
package observe

import (
	"context"
	"strings"
	"sync"
	"time"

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
	store    *store.Store
	mu       sync.Mutex
	sessions map[targetKey]*Session
}

// NewHub returns a hub whose trackers record in s.
func NewHub(s *store.Store) *Hub { return &Hub{store: s, sessions: map[targetKey]*Session{}} }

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
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		s.mu.RLock()
		stats.Sessions++
		stats.Cached += len(s.byUID)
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

// shared runs one job for many callers. Each gets the result of a run that
// started after its call, so the result is as fresh as a run of its own.
type shared[T any] struct {
	run func() (T, error)
	// gather is how long a run that follows another may wait while callers keep coming.
	gather  time.Duration
	called  time.Time
	mu      sync.Mutex
	running bool
	next    *sharedRun[T]
}

type sharedRun[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (s *shared[T]) do(ctx context.Context) (value T, err error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &sharedRun[T]{done: make(chan struct{})}
	}
	run := s.next
	if s.called = time.Now(); !s.running {
		s.running = true
		go s.loop()
	}
	s.mu.Unlock()
	select {
	case <-run.done:
		return run.value, run.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (s *shared[T]) loop() {
	for {
		s.mu.Lock()
		run := s.next
		s.next, s.running = nil, run != nil
		s.mu.Unlock()
		if run == nil {
			return
		}
		run.value, run.err = s.run()
		close(run.done)
		for start := time.Now(); time.Since(start) < s.gather && s.busy(); {
			time.Sleep(lull / 4)
		}
	}
}

// lull is the pause between callers that ends a gathering.
const lull = 100 * time.Millisecond

func (s *shared[T]) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next != nil && time.Since(s.called) < lull
}

// broadcast wakes all who wait, and costs nothing while nobody does.
type broadcast struct {
	mu sync.Mutex
	c  chan struct{}
}

func (b *broadcast) wait() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}
