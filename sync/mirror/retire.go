package mirror

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

// linger is how long a copy outlives its source, so that one that is deleted
// and made again, as by `kubectl replace --force`, updates it in place.
const linger = time.Second

// retire deals with whatever has a name for which there is no source.
func (t *task) retire(ctx context.Context, m *model.Meta, r *model.Record) outcome {
	if !t.owns(m, r) {
		return outcome{}
	}
	t.mu.Lock()
	listed := t.listed
	t.mu.Unlock()
	if m.Terminating || !listed {
		return outcome{copied: true}
	}
	if wait := linger - time.Since(t.lost); wait > 0 {
		return outcome{copied: true, after: wait}
	}
	deletedThere := t.seenDeleted || (t.sourceID != unknownSource && m.Has(model.Annotation(sourceClusterAnnotation, t.sourceID)))
	if !deletedThere && t.grace > 0 {
		if p := t.noteMissing(ctx, m); p != nil {
			return outcome{copied: true, problem: p}
		}
		if due := t.missingSince.Add(t.grace); time.Until(due) > 0 {
			return outcome{copied: true, lingering: "the source cluster is a new one, so it waits until " + due.Format(time.RFC3339), after: time.Until(due)}
		}
	}
	stays, p := t.delete(ctx, m.UID)
	if stays == nil {
		return outcome{copied: true, problem: p, retry: true}
	}
	// What keeps it for good is on the copy or in the spec, and a change to either brings it back here.
	return outcome{copied: true, lingering: fmt.Sprintf("%s: %s", stays.Reason, stays.Detail), retry: stays.Term != plan.ForGood}
}

// noteMissing learns when the copy's grace period began, or begins it. The time
// is kept on the copy, where it outlasts both this process and its store.
func (t *task) noteMissing(ctx context.Context, m *model.Meta) *problem {
	if t.checked == (checked{uid: m.UID, version: m.ResourceVersion}) {
		return nil
	}
	live, p := t.read(ctx, m, t.kind.Version)
	if p != nil {
		return p
	}
	next := live.DeepCopy()
	restrain(t.kind.GroupKind, next)
	text, cluster, _ := strings.Cut(live.GetAnnotations()[missingAnnotation], " ")
	since, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || cluster != t.sourceID {
		since = time.Now().UTC()
		annotate(next, missingAnnotation, since.Format(time.RFC3339Nano)+" "+t.sourceID)
	}
	if !reflect.DeepEqual(next.Object, live.Object) {
		live, err = t.put(ctx, next, v1alpha1.SyncManager)
		if err != nil {
			return problemOf(t.name, err)
		}
	}
	t.remember(live, "")
	t.missingSince = since
	return nil
}
