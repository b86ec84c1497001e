package observe

import (
	"context"
	"encoding/json"
	"sync"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// TakeManifest is handed an object in JSON, as a list has it, in the given version or a newer one.
type TakeManifest func(m *model.Meta, resourceVersion string, item []byte)

// manifestCall is one call of Manifests.
type manifestCall struct {
	pending sync.WaitGroup
	// mu guards the rest. take is nil once the caller has left.
	mu     sync.Mutex
	take   TakeManifest
	unread map[string]error
}

// manifestOrder is the part of a call that is for one feed.
type manifestOrder struct {
	*manifestCall
	objects []*model.Meta
	markers map[string]*match.Rule
}

// manifestQueue holds the orders that wait while earlier ones are read. They are then read together,
// so that a fleet that goes at once makes a few lists, and not a few for each cluster.
type manifestQueue struct {
	mu sync.Mutex
	// orders has an entry for each feed that is being read.
	orders map[feedKey][]manifestOrder
}

// Manifests reads whole objects, and hands take one at a time. It leaves out those that
// have gone, and returns by UID why any could not be read. The labels of rules narrow the lists.
func (s *Session) Manifests(ctx context.Context, objects []*model.Meta, rules *match.Rules, take TakeManifest) (unread map[string]error, _ error) {
	call, markers := &manifestCall{take: take, unread: map[string]error{}}, markersOf(objects, rules)
	byFeed := map[feedKey][]*model.Meta{}
	for _, m := range objects {
		key := s.feedKeyOf(m.Kind.GroupKind, m.Namespace)
		byFeed[key] = append(byFeed[key], m)
	}
	call.pending.Add(len(byFeed))
	q := &s.manifests
	q.mu.Lock()
	for key, objects := range byFeed {
		if _, busy := q.orders[key]; !busy {
			go s.serveManifests(key)
		}
		q.orders[key] = append(q.orders[key], manifestOrder{call, objects, markers})
	}
	q.mu.Unlock()

	done := make(chan struct{})
	go func() { call.pending.Wait(); close(done) }()
	select {
	case <-done:
		return call.unread, nil
	case <-ctx.Done():
		call.mu.Lock()
		defer call.mu.Unlock()
		call.take = nil
		return nil, ctx.Err()
	}
}

func markersOf(objects []*model.Meta, rules *match.Rules) map[string]*match.Rule {
	markers := map[string]*match.Rule{}
	for _, rule := range rules.All {
		marks := match.Labels(rule.Labels)
		for _, m := range objects {
			if len(marks) > 0 && markers[m.UID] == nil && match.HasAll(&m.Sight, marks) {
				markers[m.UID] = rule
			}
		}
	}
	return markers
}

func (s *Session) serveManifests(key feedKey) {
	for q := &s.manifests; ; {
		q.mu.Lock()
		orders := q.orders[key]
		q.orders[key] = nil
		if len(orders) == 0 {
			delete(q.orders, key)
		}
		q.mu.Unlock()
		if len(orders) == 0 {
			return
		}
		s.readManifests(orders)
		for _, order := range orders {
			order.pending.Done()
		}
	}
}

func (s *Session) readManifests(orders []manifestOrder) {
	var objects []*model.Meta
	calls, markers := map[string][]*manifestCall{}, map[string]*match.Rule{}
	for _, order := range orders {
		for _, m := range order.objects {
			objects, calls[m.UID], markers[m.UID] = append(objects, m), append(calls[m.UID], order.manifestCall), order.markers[m.UID]
		}
	}
	var readings []reading
	s.Read(func(view View) { readings = planReadings(view, objects, markers) })
	var g errgroup.Group
	g.SetLimit(kube.InFlight)
	for _, r := range readings {
		g.Go(func() error { s.readInto(calls, r); return nil })
	}
	_ = g.Wait() // each error is with its calls
}

func (s *Session) readInto(calls map[string][]*manifestCall, r reading) {
	missing := make(map[string]*model.Meta, len(r.objects))
	for _, m := range r.objects {
		missing[m.UID] = m
	}
	tell := func(uid string, fn func(*manifestCall)) {
		for _, call := range calls[uid] {
			call.mu.Lock()
			if call.take != nil {
				fn(call)
			}
			call.mu.Unlock()
		}
	}
	err := s.Conn.EachRaw(s.ctx, r.objects[0].Kind, r.namespace, r.options, func(item json.RawMessage) error {
		var o struct {
			Metadata struct{ UID, ResourceVersion string }
		}
		err := json.Unmarshal(item, &o)
		if m := missing[o.Metadata.UID]; m != nil {
			delete(missing, m.UID)
			tell(m.UID, func(call *manifestCall) { call.take(m, o.Metadata.ResourceVersion, item) })
		}
		return err
	})
	for uid, m := range missing {
		switch {
		case err != nil:
			tell(uid, func(call *manifestCall) { call.unread[uid] = err })
		case r.options.LabelSelector != "" && s.Cached(uid) != nil:
			s.readInto(calls, readingOf(m)) // it may have lost the label
		}
	}
}
