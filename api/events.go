package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// batch is a run of events, and how far the log was read for it.
type batch struct {
	events []wire.Event
	// last is where to go on from, and more tells whether anything lies beyond it.
	last uint64
	more bool
	// head and pruned are the store's.
	head, pruned uint64
}

func (c *call) read(after uint64) (b batch, err error) {
	q := &c.query
	b.events, b.last = []wire.Event{}, after
	err = c.view(func(tx *store.Tx, _ *model.Cluster) error {
		b.head, b.pruned = tx.Head(), tx.Pruned()
		events := tx.Events(c.key, after)
		if q.uid != "" {
			record := tx.Record(c.key, q.uid)
			if record == nil {
				return nil
			}
			events = tx.History(record, after)
		}
		passed := 0
		for e := range events {
			wanted := q.Names(e.Object, c.pluralOf(tx, e)) && allows(q.eventType, e.Type) && allows(q.Incarnation, e.Incarnation)
			b.more = (wanted && len(b.events) == q.limit) || passed == effort
			if b.more {
				break
			}
			b.last = e.Seq
			if wanted {
				b.events = append(b.events, wire.EventOf(e))
			} else {
				passed++
			}
		}
		return nil
	})
	return b, err
}

// pluralOf reads the plural of an event's kind, if the filter needs it.
func (c *call) pluralOf(tx *store.Tx, e *model.Event) string {
	if c.query.OrPlural && e.Object.UID != "" {
		if record := tx.Record(c.key, e.Object.UID); record != nil {
			return record.Resource
		}
	}
	return ""
}

func (c *call) events() (any, error) {
	if _, err := c.resolveKind(c.key); err != nil {
		return nil, err
	}
	after := max(c.query.after, c.query.from.position)
	committed := c.store.Committed()
	b, err := c.read(after)
	if err != nil {
		return nil, err
	}
	page := wire.List[wire.Event]{Items: b.events}
	if after < b.pruned {
		page.Warning = prunedWarning
	}
	warnOfKind(&c.query, &page)
	if c.query.watch {
		return nil, c.stream(b, committed, page.Warning)
	}
	if b.more {
		page.Continue = c.query.next(b.last, 0)
	}
	return page, nil
}

const (
	streamType = "application/x-ndjson"
	// recheckEvery is how long a stream may outlast its caller's credential or right.
	recheckEvery = 10 * time.Second
)

// stream reads from the store at the client's pace. Nothing is queued for it, so the writer never waits.
func (c *call) stream(b batch, committed <-chan struct{}, warning string) error {
	if b.last > b.head {
		return problem(http.StatusGone, "the log ends at %d, before %d: the store is another or an older one, so list again", b.head, b.last)
	}
	leave, err := c.streams.enter(c.Caller)
	if err != nil {
		return err
	}
	defer leave()
	c.w.Header().Set("Content-Type", streamType)
	if warning != "" {
		c.w.Header().Set(wire.WarningHeader, warning)
	}
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	now := make(chan struct{})
	close(now)
	// A stream that pruning overtakes ends, so that the client is warned when it resumes.
	for covered := b.pruned; err == nil && b.pruned <= covered; b, err = c.read(b.last) {
		var lines bytes.Buffer
		for _, e := range b.events {
			_ = json.NewEncoder(&lines).Encode(e) // an event always encodes
		}
		if _, err := c.Write(lines.Bytes()); err != nil {
			break
		}
		covered = b.head
		if b.more {
			committed, covered = now, max(b.last, b.pruned)
		}
		select {
		case <-committed:
		case <-c.r.Context().Done():
			return nil
		case <-recheck.C:
			c.Caller, err = c.identify(c.r)
			if err != nil || c.need(onCluster("get", c.key)) != nil {
				return nil
			}
		}
		committed = c.store.Committed()
	}
	// The status is sent, so the stream just ends. The client learns why when it resumes.
	return nil
}

// streams counts the open ones.
type streams struct {
	mu     sync.Mutex
	total  int
	byUser map[string]int
}

func (s *streams) enter(caller *Caller) (leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.total == wire.MaxStreams:
		return nil, problem(http.StatusTooManyRequests, "%d event streams are open, which is the limit", s.total)
	case !caller.Owner && s.byUser[caller.Name] >= wire.MaxStreamsPerUser:
		return nil, problem(http.StatusTooManyRequests, "%s has %d event streams open, which is the limit", caller.Name, wire.MaxStreamsPerUser)
	case s.byUser == nil:
		s.byUser = map[string]int{}
	}
	s.total++
	s.byUser[caller.Name]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		s.byUser[caller.Name]--
		if s.byUser[caller.Name] == 0 {
			delete(s.byUser, caller.Name)
		}
	}, nil
}
