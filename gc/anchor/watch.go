package anchor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Watcher follows one cluster's anchors. Decisions rest on live reads, but only
// a watch sees what an anchor carried as it left. Live is safe on any goroutine.
type Watcher struct {
	// Open returns the session through which an identity follows a namespace.
	Open func(identity *kube.Conn, namespace string) *observe.Session
	// OnChange follows a change that matters, and OnArrival a new live anchor. Neither may block.
	OnChange, OnArrival func()

	identity *kube.Conn
	anchors  []Anchor
	follows  []follow
	// since holds, for each anchor, the version from which to replay what no watch has shown.
	since []string
	// readRecords holds the UIDs of the Helm records whose hooks are known.
	readRecords map[string]bool
	sawAlive    bool

	mu sync.Mutex
	history
	// traits is what mattered in the last version of each object.
	traits map[string]traits
	// alive is the last live read and what the watch has shown since, by UID.
	alive map[string]*model.Meta
}

type follow struct {
	*observe.Follower
	session *observe.Session
}

type traits struct {
	terminating, moving, marked bool
	finalizers                  int
	generation                  int64
}

// Question says what a caller needs to know of the anchors, beyond which exist.
type Question struct {
	// Notes are those of the last sighting.
	Notes model.AnchorNotes
	// Departure asks for the work of learning how they went, if they have.
	Departure bool
	// ServerPath is the field of the first anchor that holds the target's address, if any.
	ServerPath string
	// MemberPaths are those of its fields that say which member it stands for, if any.
	MemberPaths model.Member
	// Hooks asks for those that Helm's records list.
	Hooks bool
}

// Sighting is a live read, and what the watch adds to it.
type Sighting struct {
	Reading
	Departure phase.Departure
	Notes     model.AnchorNotes
	// WentBack is true if the API server turned out to have gone back in time.
	WentBack bool
	// FieldsErr says why the first anchor's word on its target could not be read just now.
	FieldsErr error
	// Poll is true if a change could go unseen, or something is still to be read.
	Poll bool
	// SawAlive is true once this watcher has seen an anchor alive.
	SawAlive bool
}

// Look reads the anchors live, and keeps a watch on them.
func (w *Watcher) Look(ctx context.Context, reader Reader, q Question) Sighting {
	reader.KnownCRDs = q.Notes.CRDs
	// Asked before the read: a watch that starts after it could miss a delete in between.
	watching, news := w.watching(), w.newsCount()
	s := Sighting{Reading: reader.Read(ctx), Notes: q.Notes, Poll: !watching}
	if len(s.Served()) > 0 && !w.covers(reader.Identity, s.Anchors) {
		w.follow(reader.Identity, s.Anchors, q.readsFields())
		s.Poll = true
	}
	if s.Err != nil {
		s.Poll = true
		return s
	}
	live := s.Live()
	w.setAlive(live)
	w.catchUp(ctx, &s.Reading)
	if len(live) > 0 {
		w.noteAlive(&s.Reading, news)
		s.Notes.CRDs = s.crds
	} else if q.Departure && s.KindGone == "" && len(s.All()) == 0 {
		s.WentBack, s.Err = w.replay(ctx, reader.Identity)
	}
	s.SawAlive = w.sawAlive
	w.takeNotes(&s)
	if len(live) == 0 && s.Err == nil {
		s.Departure, s.Err = w.departure(ctx, reader, &s, q.Departure)
	}
	w.readBodies(ctx, reader, &s, q)
	s.Poll = s.Poll || s.Err != nil
	return s
}

func (w *Watcher) readBodies(ctx context.Context, reader Reader, s *Sighting, q Question) {
	if q.ServerPath == "" {
		s.Notes.Server = ""
	}
	if q.readsFields() {
		s.FieldsErr = readFields(ctx, reader, s, q)
	}
	if q.Hooks && w.readHooks(ctx, reader.Identity, s) != nil {
		s.Poll = true
	}
}

func (q Question) readsFields() bool { return q.ServerPath != "" || q.MemberPaths != model.Member{} }

func readFields(ctx context.Context, reader Reader, s *Sighting, q Question) error {
	values, err := reader.Fields(ctx, &s.Reading, q.ServerPath, q.MemberPaths.ID, q.MemberPaths.Address)
	if err != nil {
		return err
	}
	s.Notes.Server, s.Notes.Member = cmp.Or(values[0], s.Notes.Server), model.Member{ID: values[1], Address: values[2]}
	if q.ServerPath != "" && values[0] == "" {
		return fmt.Errorf("%s has no address in %s: set target.server", s.Objects[0][0].Ref(), q.ServerPath)
	}
	return nil
}

func (w *Watcher) covers(identity *kube.Conn, anchors []Anchor) bool {
	return w.identity == identity && slices.EqualFunc(w.anchors, anchors, func(a, b Anchor) bool { return a.Kind == b.Kind })
}

// follow starts the new watches before it ends the old ones.
func (w *Watcher) follow(identity *kube.Conn, anchors []Anchor, readsBody bool) {
	old := w.follows
	w.identity, w.anchors, w.follows = identity, anchors, make([]follow, len(anchors))
	if len(w.since) != len(anchors) {
		w.since = make([]string, len(anchors))
	}
	for i, a := range anchors {
		if a.Kind == nil {
			continue
		}
		session := w.Open(identity, a.Namespace)
		if !w.sawAlive && w.since[i] == "" {
			w.since[i] = session.Cursor(a.Kind.GroupKind, a.Namespace) // before the watch moves it on
		}
		selection := observe.Selection{Ref: a.Kind.Named(a.Namespace, a.Name), Marks: a.marks}
		w.follows[i] = follow{session.Follow(selection, func(change observe.Change) { w.changed(i, change, readsBody) }), session}
	}
	stop(old)
}

func stop(follows []follow) {
	for _, f := range follows {
		if f.Follower != nil {
			f.Stop()
			f.session.Close()
		}
	}
}

// Close ends the watches, and forgets what they have shown. The watcher can be used again.
func (w *Watcher) Close() {
	stop(w.follows)
	w.identity, w.anchors, w.follows, w.since, w.readRecords, w.sawAlive = nil, nil, nil, nil, nil, false
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history, w.traits, w.alive = history{}, nil, nil
}

func (w *Watcher) changed(i int, change observe.Change, readsBody bool) {
	m := change.Meta
	if m == nil {
		w.OnChange()
		return
	}
	now := traits{terminating: m.Terminating, moving: m.Moving, marked: m.MarkedForRemoval}
	if m.Terminating {
		now.finalizers = len(m.Finalizers)
	}
	if readsBody {
		now.generation = m.Generation
	}
	w.mu.Lock()
	w.see(i, change)
	before, known := w.traits[m.UID]
	if w.traits == nil {
		w.traits = map[string]traits{}
	}
	if w.alive == nil {
		w.alive = map[string]*model.Meta{}
	}
	w.traits[m.UID], w.alive[m.UID] = now, m
	if change.Gone {
		delete(w.traits, m.UID)
	}
	if change.Gone || m.Terminating {
		delete(w.alive, m.UID)
	}
	w.mu.Unlock()

	switch {
	case !change.Gone && !m.Terminating && !known:
		w.OnArrival()
	case change.Gone || !known || now != before:
		w.OnChange()
	}
}

// watching is false if a change to an anchor could go unseen.
func (w *Watcher) watching() bool {
	return len(w.follows) > 0 && !slices.ContainsFunc(w.follows, func(f follow) bool {
		if f.Follower == nil {
			return true
		}
		_, watching := f.Objects()
		return !watching
	})
}

// catchUp waits a moment for the watch to show the departures that a live read has.
func (w *Watcher) catchUp(ctx context.Context, reading *Reading) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for i, f := range w.follows {
		for f.Follower != nil && i < len(reading.Objects) && len(reading.Objects[i]) == 0 {
			if objects, watching := f.Objects(); !watching || len(objects) == 0 || !pace.Sleep(ctx, 2*time.Millisecond) {
				break
			}
		}
	}
}

// setAlive may undo what the watch showed during the read. That has asked for another read.
func (w *Watcher) setAlive(live []*model.Meta) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alive = map[string]*model.Meta{}
	for _, m := range live {
		w.alive[m.UID] = m
	}
}

// Live returns the anchors that are alive, as the watch last showed them. It never waits.
func (w *Watcher) Live() []*model.Meta {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.alive))
}

// Followed returns the anchors whose kinds were served at the last look that found any.
func (w *Watcher) Followed() []Anchor { return (&Reading{Anchors: w.anchors}).Served() }
