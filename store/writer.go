package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"inventoryd.dev/inventoryd/internal/pace"
)

const (
	// linger is how long work that nobody waits for may gather company. Each
	// commit costs two fsyncs.
	linger = 20 * time.Millisecond
	// A commit ends after this many events: bbolt splits pages only then, and
	// slows down as they swell.
	batchEvents = 4000
	// queueLimit is the backlog at which Throttle starts to wait.
	queueLimit = 20_000
	// probeEvery is how often a store that failed to commit tries again.
	probeEvery = 500 * time.Millisecond
	probeSize  = 256 << 10
	minGrowth  = 16 << 10
)

// ErrClosed is the answer to a write after Close.
var ErrClosed = errors.New("the store is closed")

// ErrUnavailable wraps the cause of a failed commit, such as a full disk.
var ErrUnavailable = errors.New("the store cannot record")

type job struct {
	fn   func(*Tx) error
	done func(error)
	err  error
}

// writer commits the jobs of all callers in order, many to a transaction.
type writer struct {
	mu        sync.Mutex
	queue     []job
	closed    bool
	failure   error
	committed chan struct{}

	wake, hurry pace.Signal
	stopped     chan struct{}
}

func (s *Store) startWriter() {
	s.committed, s.stopped = make(chan struct{}), make(chan struct{})
	s.wake, s.hurry = pace.NewSignal(), pace.NewSignal()
	go s.write()
}

func (s *Store) stopWriter() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.wake.Raise()
	s.hurry.Raise()
	<-s.stopped
}

// Enqueue has fn run in a write transaction after all that was enqueued before
// it, and then tells done whether it is durable. It never blocks.
//
// fn shares its transaction with others. An error from it goes to done and
// undoes nothing, so it checks first and appends last. Neither fn nor done may
// wait for the store.
func (s *Store) Enqueue(fn func(*Tx) error, done func(error)) {
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.queue = append(s.queue, job{fn: fn, done: done})
	}
	s.mu.Unlock()
	if closed {
		done(ErrClosed)
	}
	s.wake.Raise()
}

// Update is Enqueue that waits. If ctx ends first, fn may still run.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	result := make(chan error, 1)
	s.Enqueue(fn, func(err error) { result <- err })
	s.hurry.Raise()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Throttle waits while the queue is long. Callers of Enqueue call it when they hold no lock.
func (s *Store) Throttle(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		backlog, committed := len(s.queue), s.committed
		s.mu.Unlock()
		if backlog < queueLimit {
			return
		}
		select {
		case <-committed:
		case <-ctx.Done():
		}
	}
}

// Committed returns a channel that is closed after the next commit.
func (s *Store) Committed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.committed
}

func (s *Store) lastFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

func (s *Store) write() {
	defer close(s.stopped)
	// The timer outlasts a wake, or callers that write nothing would put it off for ever.
	var probe <-chan time.Time
	for {
		if s.lastFailure() == nil {
			probe = nil
		} else if probe == nil {
			probe = time.After(probeEvery)
		}
		select {
		case <-probe:
			probe = nil
			s.probe()
			continue
		case <-s.wake:
		}
		select {
		case <-s.hurry:
		case <-time.After(linger):
		}

		s.mu.Lock()
		jobs, closed := s.queue, s.closed
		s.queue = nil
		s.mu.Unlock()
		for len(jobs) > 0 {
			jobs = jobs[s.commit(jobs):]
		}
		if closed {
			return
		}
	}
}

// commit runs the first of jobs in one transaction, and returns how many.
func (s *Store) commit(jobs []job) (taken int) {
	start := time.Now()
	wrote, err := s.transact(func(tx *Tx) {
		for ; taken < len(jobs) && tx.events < batchEvents; taken++ {
			jobs[taken].err = jobs[taken].fn(tx)
		}
	})
	if wrote && err == nil && s.options.OnCommit != nil {
		s.options.OnCommit(time.Since(start))
	}
	if err != nil {
		// What follows may rest on what was lost.
		taken = len(jobs)
	}
	s.mu.Lock()
	if wrote || err != nil {
		s.failure = err
	}
	close(s.committed)
	s.committed = make(chan struct{})
	s.mu.Unlock()
	for _, j := range jobs[:taken] {
		if err != nil {
			j.err = err
		}
		j.done(j.err)
	}
	return taken
}

// transact leaves the file alone if fn changes nothing.
func (s *Store) transact(fn func(*Tx)) (wrote bool, err error) {
	tx := &Tx{index: s.index, now: s.options.Now}
	err = s.guard(func() (err error) {
		if err := s.inPlace(); err != nil {
			return err
		}
		tx.bolt, err = s.db.Begin(true)
		if err != nil {
			return err
		}
		defer rollback(tx.bolt)
		fn(tx)
		if tx.events > 0 {
			tx.delete(metaBucket, probeKey) // a kill may have left it
		}
		wrote = tx.finish()
		if !wrote {
			return nil
		}
		// bbolt's default of 16 MiB a step would pad a small store with space
		// in which a truncation goes unseen.
		s.db.AllocSize = int(min(max(minGrowth, tx.Size()/16), 64<<20))
		id := uint64(tx.bolt.ID())
		if err := tx.bolt.Commit(); err != nil {
			return s.failedCommit(id, err)
		}
		s.txID.Store(id)
		return nil
	})
	if err == nil {
		s.index.remove(tx.forgotten)
	} else {
		s.index.remove(tx.added)
	}
	return wrote, err
}

// failedCommit ends the store if only the last fsync failed. The commit is then
// in sight and may not be on disk, and only a restart can tell which.
func (s *Store) failedCommit(id uint64, cause error) error {
	err := fmt.Errorf("%w: %w", ErrUnavailable, cause)
	if metas, _ := s.intact(); len(metas) > 0 && metas[0].TxID == id {
		s.end(fmt.Errorf("%w; check the volume, and start again", err))
	}
	return err
}

// rollback ends a transaction, unless its commit already has.
func rollback(btx *bolt.Tx) { _ = btx.Rollback() }

// probe learns whether there is room again while nobody else writes.
func (s *Store) probe() {
	for _, fn := range []func(*Tx){
		func(tx *Tx) { tx.put(metaBucket, probeKey, seal(probeKey, nil, make([]byte, probeSize))) },
		func(tx *Tx) { tx.delete(metaBucket, probeKey) },
	} {
		s.commit([]job{{fn: func(tx *Tx) error { fn(tx); return nil }, done: func(error) {}}})
		if s.lastFailure() != nil {
			return
		}
	}
}
