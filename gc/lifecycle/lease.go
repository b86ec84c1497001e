package lifecycle

import (
	"errors"
	"sync"
	"time"
)

var errNoLease = errors.New("this daemon does not hold its Lease")

// lease says until when this daemon may delete, and write to an API server.
// Recording goes on without it.
type lease struct {
	onChange func()

	mu     sync.Mutex
	until  time.Time
	expiry *time.Timer
}

// LeadUntil follows each renewal of the Lease. A time that has passed stops every delete at once.
func (c *Controller) LeadUntil(until time.Time) {
	l := &c.lease
	held := l.err() == nil
	l.mu.Lock()
	l.until = until
	if l.expiry == nil {
		l.expiry = time.AfterFunc(time.Until(until), l.onChange)
	} else {
		l.expiry.Reset(time.Until(until))
	}
	l.mu.Unlock()
	if held != (l.err() == nil) {
		l.onChange()
	}
}

// err goes by the clock and not by the timer, which may fire late in a process that was stalled.
func (l *lease) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return nil
	}
	return errNoLease
}
