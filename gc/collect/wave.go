package collect

import (
	"context"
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

// sendAll deletes the objects in parallel, each after its intent is durable.
func (j *Job) sendAll(ctx context.Context, verdicts []plan.Verdict) ([]attempt, error) {
	attempts := make([]attempt, len(verdicts))
	for i, v := range verdicts {
		attempts[i].Verdict = v
	}
	// What was refused before is tried as a dry run first, so that retries write no events.
	inParallel(len(attempts), func(i int) {
		if a := &attempts[i]; a.Intent != nil && a.Intent.Failure != "" {
			if answer, err := send(ctx, j.Tracker.Conn, a.Live, a.Orphan, true); answer == Refused {
				a.answer, a.err = answer, err
			}
		}
	})

	queue := make(chan *attempt, 2*chunk)
	var workers sync.WaitGroup
	for range min(kube.InFlight, len(attempts)) {
		workers.Go(func() {
			for a := range queue {
				j.sendOne(ctx, a)
			}
		})
	}
	var err error
	for some := range slices.Chunk(attempts, chunk) {
		if err = j.intend(ctx, some, false); err != nil {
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
	return attempts, err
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
func (j *Job) intend(ctx context.Context, attempts []attempt, last bool) error {
	// The transaction writes to attempts, so it is waited for even after ctx has ended.
	if err := ctx.Err(); err != nil {
		return err
	}
	return j.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for i := range attempts {
			a := &attempts[i]
			switch r := tx.Record(j.Cluster, a.UID); {
			case a.answer != "":
			case r == nil || r.State != model.Live || r.Origin != a.Origin:
				a.answer = Conflict
			case r.Intent == nil || r.Intent.Failure != "" || (a.Orphan && !r.Intent.Orphan) || r.Intent.Last != last:
				tx.Append(model.Event{
					Type: model.EventDeleteIntended, Cluster: j.Cluster, Object: a.Ref,
					ResourceVersion: a.Live.ResourceVersion, Orphan: a.Orphan, Last: last,
				})
			}
		}
		return nil
	})
}

// tries bounds how often a busy object is read again within one wave.
const tries = 5

func (j *Job) sendOne(ctx context.Context, a *attempt) {
	m := a.Live
	for range tries {
		if a.answer, a.err = Conflict, nil; ctx.Err() != nil || !j.unchanged(a, &m) {
			return
		}
		if m.Terminating && (!a.Orphan || slices.Contains(m.Finalizers, metav1.FinalizerOrphanDependents)) {
			a.answer = Accepted // another DELETE could only undo an earlier one's policy
			return
		}
		if a.Orphan && m.Is(model.CRD) && !slices.Contains(m.Finalizers, metav1.FinalizerOrphanDependents) {
			// A CRD's DELETE ignores the policy, but Kubernetes heeds the finalizer that the policy stands for.
			err := Patch(ctx, j.Tracker.Conn, m, map[string]any{"finalizers": append(slices.Clone(m.Finalizers), metav1.FinalizerOrphanDependents)})
			if answer := answerTo(err); answer == Refused || answer == Failed {
				a.answer, a.err = answer, err
			}
		} else if a.answer, a.err = send(ctx, j.Tracker.Conn, m, a.Orphan, false); j.OnDelete != nil && ctx.Err() == nil {
			j.OnDelete(a.answer)
		}
		if a.answer != Conflict {
			return
		}
		live, err := observe.Get(ctx, j.Tracker.Conn, m.Kind, m.Namespace, m.Name)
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

// unchanged tells whether the verdict still holds for the newest version that
// is known, which it leaves in m. A long wave outlasts the state it was judged on.
func (j *Job) unchanged(a *attempt, m **model.Meta) (same bool) {
	j.Tracker.Read(func(view observe.View) {
		if cached := view.Object(a.UID); cached != nil && cached.Seen > (*m).Seen {
			*m = cached
		}
		same = (a.Orphan || !j.gainedDependent(view, a.Object, map[string]bool{})) && !gainedContent(view, a.Object)
	})
	return same && sameEvidence(a.Live, *m)
}

func (j *Job) remember(deletes []plan.Verdict) {
	j.judged = make(map[string]*plan.Object, len(deletes))
	for _, v := range deletes {
		j.judged[v.UID] = v.Object
	}
}

// gainedDependent tells whether a cascade from o would now reach further than was judged.
func (j *Job) gainedDependent(view observe.View, o *plan.Object, visited map[string]bool) bool {
	now := view.Dependents(o.UID)
	if len(now) == 0 || visited[o.UID] {
		return false
	}
	visited[o.UID] = true
	known := make(map[string]bool, len(o.Dependents))
	for _, m := range o.Dependents {
		known[m.UID] = true
	}
	return slices.ContainsFunc(now, func(m *model.Meta) bool {
		judged := j.judged[m.UID]
		return !known[m.UID] || judged == nil || !sameEvidence(judged.Live, m) || j.gainedDependent(view, judged, visited)
	})
}

func gainedContent(view observe.View, o *plan.Object) bool {
	if o.GroupKind() != model.Namespace && o.GroupKind() != model.CRD {
		return false
	}
	for m := range contentOf(view, o.Live) {
		if !slices.ContainsFunc(o.Content.Objects, func(known *model.Meta) bool { return known.UID == m.UID && sameEvidence(known, m) }) {
			return true
		}
	}
	return false
}

// sameEvidence tells whether two versions differ in nothing that a verdict rests on.
func sameEvidence(a, b *model.Meta) bool {
	if a == b {
		return true
	}
	sameOwner := func(x, y model.Owner) bool { return x.UID == y.UID }
	sameMarker := func(x, y model.KeepMarker) bool { return x == y }
	return slices.EqualFunc(a.Owners, b.Owners, sameOwner) && slices.EqualFunc(a.Keep, b.Keep, sameMarker) &&
		slices.Equal(plan.ThirdPartyFinalizers(a), plan.ThirdPartyFinalizers(b)) && observe.SameFields(a, b)
}

// recordAnswers commits the outcomes. That of an object that is gone is the Deleted event.
func (j *Job) recordAnswers(ctx context.Context, attempts []attempt) error {
	return j.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		for _, a := range attempts {
			if a.answer != Accepted && a.answer != Refused {
				continue
			}
			r := tx.Record(j.Cluster, a.UID)
			e := model.Event{Cluster: j.Cluster, Object: a.Ref}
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
func (j *Job) await(ctx context.Context, pending []attempt, limit time.Duration) []attempt {
	for timeout := time.After(limit); ; {
		changed := j.Tracker.Changed()
		j.Tracker.Read(func(view observe.View) {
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
		j.Tracker.Read(func(view observe.View) {
			for _, a := range pending {
				if m := view.Object(a.UID); m != nil {
					left = append(left, a)
				}
			}
		})
		return left
	}
}
