package lifecycle

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// follow is a follower with the session that it needs. Nil follows nothing.
type follow struct {
	*observe.Follower
	session *observe.Session
}

func (c *Controller) follow(identity *kube.Conn, selection observe.Selection, on func(*model.Meta, bool)) *follow {
	if c.Store == nil {
		return nil // a Visitor's
	}
	session := c.openHome(identity, selection.Namespace)
	return &follow{session.Follow(selection, on), session}
}

func (f *follow) objects() (objects []*model.Meta, watching bool) {
	if f == nil {
		return nil, false
	}
	return f.Objects()
}

func (f *follow) close() {
	if f != nil {
		f.Stop()
		f.session.Close()
	}
}

// anchorWatch wakes a cluster when its anchors change. Decisions rest on live
// reads, but only a watch sees what an anchor carried as it left. Nil watches nothing.
type anchorWatch struct {
	identity *kube.Conn
	anchors  []Anchor
	follows  []*follow

	mu sync.Mutex
	// last is what mattered in the last version of each object.
	last map[string]anchorTraits
	// departed tells, by the anchor's index, whether the last to leave was moving.
	departed map[int]bool
	// alive is the last live read and what the watch has shown since, by UID.
	alive map[string]*model.Meta
}

type anchorTraits struct {
	terminating, moving, marked bool
	generation                  int64
}

func (r *runner) watchAnchors(anchors []Anchor) *anchorWatch {
	w := &anchorWatch{identity: r.identity, anchors: anchors, last: map[string]anchorTraits{}, departed: map[int]bool{}, alive: map[string]*model.Meta{}}
	readsBody := r.spec.Target != nil && r.spec.Target.ServerFromAnchor != ""
	for i, anchor := range anchors {
		if anchor.Kind == nil {
			w.follows = append(w.follows, nil)
			continue
		}
		selection := observe.Selection{Ref: anchor.Kind.Named(anchor.Namespace, anchor.Name), Marks: match.Labels(anchor.Labels)}
		w.follows = append(w.follows, r.follow(r.identity, selection, func(m *model.Meta, gone bool) {
			if m == nil {
				r.poke()
				return
			}
			now := anchorTraits{terminating: m.Terminating, moving: m.Moving, marked: m.MarkedForRemoval}
			if readsBody {
				now.generation = m.Generation
			}
			w.mu.Lock()
			before, known := w.last[m.UID]
			if w.last[m.UID] = now; gone {
				delete(w.last, m.UID)
				w.departed[i] = m.Moving
			} else if !known {
				delete(w.departed, i)
			}
			if w.alive[m.UID] = m; gone || m.Terminating {
				delete(w.alive, m.UID)
			}
			w.mu.Unlock()
			switch {
			case !gone && !m.Terminating && !known:
				r.interrupt()
			case gone || !known || now != before:
				r.poke()
			}
		}))
	}
	return w
}

func (w *anchorWatch) close() {
	if w != nil {
		for _, f := range w.follows {
			f.close()
		}
	}
}

func (w *anchorWatch) covers(identity *kube.Conn, anchors []Anchor) bool {
	return w != nil && w.identity == identity && slices.EqualFunc(w.anchors, anchors, func(a, b Anchor) bool { return a.Kind == b.Kind })
}

func (w *anchorWatch) served() []Anchor {
	return slices.DeleteFunc(slices.Clone(w.anchors), func(a Anchor) bool { return a.Kind == nil })
}

// watching is false if a change to an anchor could go unseen.
func (w *anchorWatch) watching() bool {
	return w != nil && !slices.ContainsFunc(w.follows, func(f *follow) bool {
		_, watching := f.objects()
		return !watching
	})
}

// catchUp waits until the watch has seen the departures that a live read has.
func (w *anchorWatch) catchUp(ctx context.Context, s *sighting) {
	deadline := time.Now().Add(2 * time.Second)
	for i, f := range w.follows {
		for len(s.objects[i]) == 0 && ctx.Err() == nil && time.Now().Before(deadline) {
			if objects, watching := f.objects(); !watching || len(objects) == 0 {
				break
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// setLive may undo what the watch showed during the read. That has asked for another read.
func (w *anchorWatch) setLive(live []*model.Meta) {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.alive)
	for _, m := range live {
		w.alive[m.UID] = m
	}
}

func (w *anchorWatch) live() []*model.Meta {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.alive))
}

func (w *anchorWatch) leftMoving(i int, otherwise bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if moving, seen := w.departed[i]; seen {
		return moving
	}
	return otherwise
}

func (w *anchorWatch) forgetDepartures() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.departed)
}
