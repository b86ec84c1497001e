package kube

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

// InFlight is the most requests of one sort that a connection has open. It
// fills a server over a 30 ms round trip, and leaves seats for other clients.
const InFlight = 96

// patience is how long a request counts against the limit. One that hangs in a
// dead webhook must not hold up the other clusters of its connection.
const patience = time.Second

// gated limits requests. Deletes and creates queue apart from the rest, so that
// the read of an anchor never waits behind a removal or a sync.
type gated struct {
	next        http.RoundTripper
	bulk, other gate
}

func newGated(next http.RoundTripper) *gated {
	return &gated{next: next, bulk: gate{limit: InFlight}, other: gate{limit: InFlight}}
}

func (t *gated) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *gated) RoundTrip(r *http.Request) (*http.Response, error) {
	g := &t.other
	if r.Method == http.MethodDelete || r.Method == http.MethodPost {
		g = &t.bulk
	}
	if err := g.enter(r.Context()); err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	start, timer := time.Now(), time.AfterFunc(patience, g.leave)
	response, err := t.next.RoundTrip(r)
	if err == nil {
		g.learn(start, overloaded(response))
	}
	if timer.Stop() {
		g.leave()
	}
	return response, err
}

// overloaded recognises API Priority and Fairness, which answers in plain text.
// A 429 with a Status comes from one kind's cache that is not ready, and says
// nothing about load. client-go itself waits out either one's Retry-After.
func overloaded(r *http.Response) bool {
	return r.StatusCode == http.StatusTooManyRequests && strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain")
}

// gate is a first-come semaphore whose size halves on overload and creeps back.
type gate struct {
	mu      sync.Mutex
	limit   float64
	open    int
	waiting []chan struct{}
	shrunk  time.Time
}

func (g *gate) enter(ctx context.Context) error {
	turn := make(chan struct{})
	g.mu.Lock()
	g.waiting = append(g.waiting, turn)
	g.admit()
	g.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		go func() {
			<-turn
			g.leave()
		}()
		return ctx.Err()
	}
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open--
	g.admit()
}

func (g *gate) admit() {
	for len(g.waiting) > 0 && g.open < int(g.limit) {
		close(g.waiting[0])
		g.waiting = g.waiting[1:]
		g.open++
	}
}

func (g *gate) learn(start time.Time, overloaded bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !overloaded:
		g.limit = min(InFlight, g.limit+0.25/g.limit)
	case start.After(g.shrunk): // the requests of one burst count once
		g.limit, g.shrunk = max(1, g.limit/2), time.Now()
	}
}
