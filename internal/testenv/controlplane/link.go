package controlplane

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Link is a loopback relay to an API server that can be slow, and can be cut.
type Link struct {
	// Config reaches the server through the link.
	Config *rest.Config

	address, upstream string
	oneWay            time.Duration
	open              atomic.Int64

	mu     sync.Mutex
	cut    func() // nil while the link is down
	closed bool
}

// Delay returns a link to the server of cfg that adds rtt, which may be 0, to
// each round trip. Requests in flight wait side by side, as on a long wire.
func Delay(cfg *rest.Config, rtt time.Duration) (*Link, error) {
	if rtt < 0 {
		return nil, fmt.Errorf("relay to %s: the round trip %s is negative", cfg.Host, rtt)
	}
	server, err := url.Parse(cfg.Host)
	if err != nil || server.Port() == "" {
		return nil, fmt.Errorf("relay to %q: the server must be a URL with a port", cfg.Host)
	}
	listener, err := listenOnFreeAddress()
	if err != nil {
		return nil, err
	}
	l := &Link{Config: rest.CopyConfig(cfg), address: listener.Addr().String(), upstream: server.Host, oneWay: rtt / 2}
	if l.Config.ServerName == "" {
		l.Config.ServerName = server.Hostname()
	}
	server.Host = l.address
	l.Config.Host = server.String()
	l.serve(listener)
	return l, nil
}

// serve relays what listener accepts until l.cut is called.
func (l *Link) serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.open.Add(1)
			running.Go(func() {
				defer l.open.Add(-1)
				relay(ctx, client, l.upstream, l.oneWay)
			})
		}
	})
	l.cut = func() {
		// The port is given up, so that clients are refused. If they were
		// accepted and dropped, client-go would retry each GET for ten seconds.
		listener.Close()
		cancel()
		running.Wait()
	}
}

// Cut drops the open connections, and refuses new ones until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		l.cut()
		l.cut = nil
	}
}

// Mend accepts connections again, at the same address. It panics if another
// program has taken that address, as no test could go on.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil || l.closed {
		return
	}
	// A child that is being started holds the old listener until it execs.
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(pollInterval) {
		listener, err := net.Listen("tcp", l.address)
		if err == nil {
			l.serve(listener)
			return
		}
		if time.Now().After(deadline) {
			panic(fmt.Errorf("mend the link to %s: %w", l.upstream, err))
		}
	}
}

// Connections returns how many connections are open now.
func (l *Link) Connections() int { return int(l.open.Load()) }

// Close cuts the link for good.
func (l *Link) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.Cut()
}
