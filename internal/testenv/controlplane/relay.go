package controlplane

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// relay joins client to upstream until either hangs up or ctx ends.
func relay(ctx context.Context, client net.Conn, upstream string, oneWay time.Duration) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()

	var running sync.WaitGroup
	for _, way := range []struct{ from, to net.Conn }{{client, server}, {server, client}} {
		// Deep enough that the queue does not limit bandwidth.
		inFlight := make(chan packet, 4096)
		running.Go(func() { receive(ctx, way.from, inFlight, oneWay) })
		running.Go(func() {
			deliver(ctx, inFlight, way.to)
			hangUp()
		})
	}
	<-ctx.Done()
	client.Close()
	server.Close()
	running.Wait()
}

// packet is stamped on arrival, so that the delays of packets overlap.
type packet struct {
	data []byte
	due  time.Time
}

func receive(ctx context.Context, from io.Reader, inFlight chan<- packet, delay time.Duration) {
	defer close(inFlight)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			select {
			case inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}:
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func deliver(ctx context.Context, inFlight <-chan packet, to io.Writer) {
	for p := range inFlight {
		if wait := time.Until(p.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
