package lifecycle

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"inventoryd.dev/inventoryd/internal/pace"
)

// inbox is how other goroutines reach a cluster's.
type inbox struct {
	// nudges is woken for news that may turn out to be none.
	woken, nudges pace.Signal
	commands      chan *command
	// attentive is true in the phases in which a change to an object matters, and nudged once there has been one.
	attentive, nudged atomic.Bool

	mu sync.Mutex
	// fence ends with the next interrupt.
	fence    context.Context
	endFence context.CancelFunc
}

func (i *inbox) wake() { i.woken.Raise() }

// interrupt is wake for news after which no further DELETE may be sent unchecked.
func (i *inbox) interrupt() {
	i.mu.Lock()
	if i.fence != nil {
		i.endFence()
		i.fence = nil
	}
	i.mu.Unlock()
	i.wake()
}

// untilInterrupt returns the context for the deletes that follow from what is read after this call.
func (i *inbox) untilInterrupt(ctx context.Context) context.Context {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.fence == nil {
		i.fence, i.endFence = context.WithCancel(ctx)
	}
	return i.fence
}

// nudge follows every change to an object, so it wakes the cluster seldom.
func (i *inbox) nudge() {
	if !i.attentive.Load() {
		return
	}
	if already := i.nudged.Swap(true); !already {
		time.AfterFunc(300*time.Millisecond, i.nudges.Raise)
	}
}
