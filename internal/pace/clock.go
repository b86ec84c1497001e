package pace

import (
	"sync/atomic"
	"time"
)

// Clock tells the time by the machine's monotonic clock, from a start that is
// fixed once. No later change to the machine's date moves it.
type Clock struct {
	start time.Time
	// correction is in nanoseconds.
	correction atomic.Int64
}

// NewClock starts at the machine's date.
func NewClock() *Clock { return &Clock{start: time.Now()} }

// Now returns the time.
func (c *Clock) Now() time.Time {
	return c.start.Round(0).Add(time.Since(c.start) + time.Duration(c.correction.Load()))
}

// tolerance allows for a Date header's whole seconds, and for its way here.
const tolerance = 5 * time.Second

// Agree sets the clock by another that is trusted more, if the two differ by
// more than can be measured. It returns by how much it has moved.
func (c *Clock) Agree(trusted time.Time) time.Duration {
	difference := trusted.Sub(c.Now())
	if difference.Abs() <= tolerance {
		return 0
	}
	c.correction.Add(int64(difference))
	return difference
}
