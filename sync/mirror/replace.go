package mirror

import (
	"cmp"
	"context"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// updateAround writes the source's fields and leaves what others added, since
// that may be all that cannot be undone. It returns nil if that is no way out.
func (t *task) updateAround(ctx context.Context, want, live, refused *object) *problem {
	next := merge(t.kind.GroupKind, want, live, true)
	restrain(t.kind.GroupKind, next)
	if reflect.DeepEqual(next.Object, live.Object) || reflect.DeepEqual(next.Object, refused.Object) {
		return nil
	}
	switch written, err := t.put(ctx, next, v1alpha1.SyncManager); {
	case err == nil && written.GetResourceVersion() != live.GetResourceVersion():
		t.repairs.count(time.Now())
		return changedMeanwhile
	case err != nil && !mayBeImmutable(err):
		return problemOf(t.name, err)
	}
	return nil
}

// replace deletes a copy that no update can make right. Its going queues the create.
func (t *task) replace(ctx context.Context, want, live *object, adopted bool) *problem {
	if !adopted {
		if p := whyIrreplaceable(t.name, want, live, t.record.Source); p != nil {
			return p
		}
	}
	// The server validates and admits an object before it looks at the name, so
	// AlreadyExists shows that only the old copy is in the way.
	if _, err := t.post(ctx, want, metav1.DryRunAll); err == nil {
		return changedMeanwhile
	} else if !apierrors.IsAlreadyExists(err) {
		return problemOf(t.name, err)
	}
	if adopted {
		return problemf(immutable, "an immutable field of %s differs, and an adopted object is never deleted", t.name)
	}
	stays, p := t.delete(ctx, string(live.GetUID()))
	switch {
	case p != nil:
		return p
	case stays != nil:
		return problemf(immutable, "an immutable field of %s differs, and it is kept: %s: %s", t.name, stays.Reason, stays.Detail)
	}
	return passing(terminating, "its copy is being replaced")
}

// whyIrreplaceable returns nil if a copy may be deleted to make room for want.
// recorded is the UID of its source as the inventory has it.
func whyIrreplaceable(name model.Ref, want, live *object, recorded string) *problem {
	was, now := live.GetAnnotations(), want.GetAnnotations()
	sourceChanged := was[digestAnnotation] != "" && was[digestAnnotation] != now[digestAnnotation]
	sourceUID := cmp.Or(was[v1alpha1.SourceUIDAnnotation], recorded)
	switch {
	case !sourceChanged && !remade(live):
		return problemf(conflict, "%s was changed on the target in a way that no update undoes: make the source agree, or delete the copy", name)
	case name.GroupKind().IsVolume() && (sourceUID == "" || sourceUID == now[v1alpha1.SourceUIDAnnotation]):
		return problemf(immutable, "an immutable field of %s differs, and what holds data is replaced only for a source with a new UID", name)
	}
	return nil
}

// remade tells whether someone else wrote a copy's digest, which then says
// nothing of what the copy was made from.
func remade(live *object) bool {
	digest := ownersOf(live, true, true).field("metadata").field(string(annotations)).field(digestAnnotation)
	return len(digest.all) > 0 && len(digest.settled) == 0
}
