// Package pace holds the ways in which a goroutine waits: for a time, for a
// time that grows with each failure, for a signal, and for work that it shares.
package pace

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Sleep tells whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Backoff doubles a delay with each failure in a row, from First up to Longest.
type Backoff struct {
	First, Longest time.Duration
	failures       int
}

// Delay is how long to wait after the failures so far. It has some jitter, so
// that a fleet does not retry in step.
func (b *Backoff) Delay() time.Duration {
	const mostDoublings = 20
	return wait.Jitter(min(b.Longest, b.First<<min(b.failures, mostDoublings)), 0.2)
}

// Fail counts a failure, and returns how long to wait before the next attempt.
func (b *Backoff) Fail() time.Duration {
	delay := b.Delay()
	b.failures++
	return delay
}

// Failures counts those since the last Reset.
func (b *Backoff) Failures() int { return b.failures }

// Reset follows a success.
func (b *Backoff) Reset() { b.failures = 0 }

// Relaxed is how long to wait before another look at something that has been as it is for some time.
func Relaxed(unchangedFor time.Duration) time.Duration {
	return min(max(time.Second, unchangedFor/10), 5*time.Minute)
}

// Signal wakes one goroutine. Several raises before it wakes count as one.
type Signal chan struct{}

// NewSignal returns one that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
