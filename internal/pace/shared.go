package pace

import (
	"context"
	"sync"
	"time"
)

// Shared runs one job for many callers. Each gets the result of a run that
// started after its call, so the result is as fresh as a run of its own.
type Shared[T any] struct {
	Run func() (T, error)
	// Gather is how long a run that follows another may wait while callers keep coming.
	Gather  time.Duration
	called  time.Time
	mu      sync.Mutex
	running bool
	next    *sharedRun[T]
}

type sharedRun[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Do returns the result of the next run.
func (s *Shared[T]) Do(ctx context.Context) (value T, err error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &sharedRun[T]{done: make(chan struct{})}
	}
	run := s.next
	s.called = time.Now()
	if !s.running {
		s.running = true
		go s.loop()
	}
	s.mu.Unlock()
	select {
	case <-run.done:
		return run.value, run.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (s *Shared[T]) loop() {
	for {
		s.mu.Lock()
		run := s.next
		s.next, s.running = nil, run != nil
		s.mu.Unlock()
		if run == nil {
			return
		}
		run.value, run.err = s.Run()
		close(run.done)
		for start := time.Now(); time.Since(start) < s.Gather && s.busy(); {
			time.Sleep(lull / 4)
		}
	}
}

// lull is the pause between callers that ends a gathering.
const lull = 100 * time.Millisecond

func (s *Shared[T]) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next != nil && time.Since(s.called) < lull
}
