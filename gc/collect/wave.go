package collect

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// attempt is one object's DELETE.
type attempt struct {
	plan.Verdict
	answer Answer
	err    error
}

// chunk is how many intents go into one commit. The first deletes start while
// the later intents are still being written.
const chunk = 256

// tryAsDryRun answers for the objects whose DELETE has failed before and would again, so that retries write no events.
func (r *run) tryAsDryRun(ctx context.Context, attempts []attempt) {
	var again []*attempt
	for i := range attempts {
		a := &attempts[i]
		if a.Intent != nil && (a.Intent.Failure != "" || (r.readAt.IsZero() && !a.Live.Terminating)) {
			again = append(again, a)
		}
	}
	inParallel(len(again), func(i int) {
		a := again[i]
		if answer, err := send(ctx, r.tracker.Conn, a.Live, a.Orphan, true); answer == Refused || answer == Failed {
			a.answer, a.err = answer, err
		}
	})
}

// sendAll deletes the objects in parallel, each after its manifest and its intent are durable.
func (r *run) sendAll(ctx context.Context, attempts []attempt) error {
	if err := r.saveWave(ctx, attempts); err != nil {
		return err
	}

	queue := make(chan *attempt, 2*chunk)
	var workers sync.WaitGroup
	for range min(kube.InFlight, len(attempts)) {
		workers.Go(func() {
			for a := range queue {
				r.sendOne(ctx, a)
			}
		})
	}
	var err error
	for some := range slices.Chunk(attempts, chunk) {
		err = r.intend(ctx, some, false)
		if err != nil {
			break
		}
		for i := range some {
			if some[i].answer == "" {
				queue <- &some[i]
			}
		}
	}
	close(queue)
	workers.Wait()
	for _, a := range attempts {
		if errors.Is(a.err, errCannotSave) {
			return a.err
		}
	}
	return err
}

// saveWave answers for the objects whose manifests cannot be read, so that no DELETE is sent for them.
func (r *run) saveWave(ctx context.Context, attempts []attempt) error {
	var deletes []*plan.Verdict
	for i := range attempts {
		if attempts[i].answer == "" {
			deletes = append(deletes, &attempts[i].Verdict)
		}
	}
	unread, err := r.saver.saveAll(ctx, deletes, func(uid string) bool { return r.judged[uid] != nil })
	for i := range attempts {
		if failure := unread[attempts[i].UID]; failure != nil {
			attempts[i].answer, attempts[i].err = answerToRead(failure), failure
		}
	}
	return err
}

func answerToRead(failure error) Answer {
	if kube.Denied(failure) {
		return Refused
	}
	return Failed
}

func inParallel(n int, fn func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(kube.InFlight, n) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				fn(i)
			}
		})
	}
	workers.Wait()
}

// intend commits the intents. An object whose record has changed hands since it
// was judged gets the answer Conflict instead.
func (x *Executor) intend(ctx context.Context, attempts []attempt, last bool) error {
	// The transaction writes to attempts, so it is waited for even after ctx has ended.
	if err := ctx.Err(); err != nil {
		return err
	}
	return x.planner.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for i := range attempts {
			a := &attempts[i]
			switch r := tx.Record(x.planner.Cluster, a.UID); {
			case a.answer != "":
			case a.Anchor && r == nil:
			case r == nil || (!a.Anchor && (r.State != model.Live || r.Origin != a.Origin)):
				a.answer = Conflict
			case r.Intent == nil || r.Intent.Failure != "" || (a.Orphan && !r.Intent.Orphan) || r.Intent.Last != last:
				tx.Append(model.Event{
					Type: model.EventDeleteIntended, Cluster: x.planner.Cluster, Object: a.Ref,
					ResourceVersion: a.Live.ResourceVersion, Orphan: a.Orphan, Last: last,
				})
			}
		}
		return nil
	})
}

// tries bounds how often a busy object is read again within one wave.
const tries = 5

// sendOne leaves the answer Conflict on an object that has to be judged again.
func (r *run) sendOne(ctx context.Context, a *attempt) {
	m := a.Live
	for range tries {
		a.answer, a.err = Conflict, nil
		m = r.newest(m)
		if !r.saver.has(m) && !m.Terminating {
			m, a.err = r.saver.saveLatest(ctx, m)
		}
		switch {
		case a.err != nil:
			a.answer = answerToRead(a.err)
			return
		case m == nil:
			a.answer = Missing
			return
		case ctx.Err() != nil || r.permit.Valid() != nil || !r.stillHolds(a, m):
			return
		}
		a.answer, a.err = r.delete(ctx, m, a.Orphan)
		if a.answer != Conflict {
			return
		}
		live, err := observe.Get(ctx, r.tracker.Conn, m.Kind, m.Namespace, m.Name)
		if err != nil || live.UID != m.UID {
			return
		}
		if live.ResourceVersion == m.ResourceVersion {
			a.answer = Refused // no precondition failed, so the 409 was a webhook's
			return
		}
		m = live
	}
}

// needsNoDelete is true of an object that is on its way out. Another DELETE could only undo an earlier one's policy.
func needsNoDelete(m *model.Meta, orphan bool) bool {
	return m.Terminating && (!orphan || slices.Contains(m.Finalizers, metav1.FinalizerOrphanDependents))
}

func (r *run) delete(ctx context.Context, m *model.Meta, orphan bool) (Answer, error) {
	if needsNoDelete(m, orphan) {
		return Accepted, nil
	}
	if orphan && m.Is(model.CRD) && !slices.Contains(m.Finalizers, metav1.FinalizerOrphanDependents) {
		// A CRD's DELETE ignores the policy, but Kubernetes heeds the finalizer that the policy stands for.
		err := Patch(ctx, r.tracker.Conn, m, map[string]any{"finalizers": append(slices.Clone(m.Finalizers), metav1.FinalizerOrphanDependents)})
		if answer := answerTo(err); answer == Refused || answer == Failed {
			return answer, err
		}
		return Conflict, nil // the DELETE is for the next version
	}
	answer, err := send(ctx, r.tracker.Conn, m, orphan, false)
	// Kubernetes answers for its own kinds in time, if only to say that a webhook has not.
	if errors.Is(err, context.DeadlineExceeded) && m.Kind.Builtin {
		r.cutOff(err)
	}
	if ctx.Err() == nil {
		r.count(answer)
	}
	return answer, err
}

// recordAnswers commits the outcomes. That of an object that is gone is the Deleted event.
func (x *Executor) recordAnswers(ctx context.Context, attempts []attempt) error {
	return x.planner.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, a := range attempts {
			if a.answer != Accepted && a.answer != Refused {
				continue
			}
			r := tx.Record(x.planner.Cluster, a.UID)
			e := model.Event{Cluster: x.planner.Cluster, Object: a.Ref}
			switch {
			case r == nil || r.State == model.Gone || r.Intent == nil:
			case a.answer == Accepted && !r.Intent.Accepted:
				e.Type = model.EventDeleteAccepted
				tx.Append(e)
			case a.answer == Refused && r.Intent.Failure == "":
				e.Type, e.Detail = model.EventDeleteFailed, a.err.Error()
				tx.Append(e)
			}
		}
		return nil
	})
}

// await waits up to a time for the objects to leave the cache, and returns those that have not.
func (r *run) await(ctx context.Context, pending []attempt, limit time.Duration) []attempt {
	for timeout := time.After(limit); ; {
		changed := r.tracker.Changed()
		r.tracker.Read(func(view observe.View) {
			for len(pending) > 0 && view.Object(pending[0].UID) == nil {
				pending = pending[1:]
			}
		})
		if len(pending) == 0 {
			return nil
		}
		select {
		case <-changed:
			continue
		case <-timeout:
		case <-ctx.Done():
		}
		var left []attempt
		r.tracker.Read(func(view observe.View) {
			for _, a := range pending {
				if m := view.Object(a.UID); m != nil {
					left = append(left, a)
				}
			}
		})
		return left
	}
}

func attemptsAt(verdicts []plan.Verdict) []attempt {
	attempts := make([]attempt, len(verdicts))
	for i, v := range verdicts {
		attempts[i].Verdict = v
	}
	return attempts
}
