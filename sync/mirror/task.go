package mirror

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// task is one look at one name.
type task struct {
	*copier
	name model.Ref
	original
	listedBody *object
	*memory
	// record is that of whatever has the name.
	record *model.Record
	// awaitsClaim is true for a volume whose claim has no copy yet.
	awaitsClaim bool
}

// memory saves requests. Losing it costs one read.
type memory struct {
	// checked is the version of the copy that was last found, or made, right.
	checked checked
	// missingSince is from the annotation, on a checked copy that has no source.
	missingSince time.Time
	// kept is true if the plan last refused to delete the copy.
	kept         bool
	failingSince time.Time
	retries      pace.Backoff
	repairs      repairs
}

type checked struct{ uid, version, digest string }

func (t *task) do(ctx context.Context) outcome {
	if t.source != nil {
		if p := t.refusal(t.kind.GroupKind, t.source); p != nil {
			return outcome{problem: p}
		}
	}
	if !t.target.Covers(t.name.Namespace) {
		if t.source == nil {
			return outcome{}
		}
		return outcome{problem: problemf(misplaced, "its copy belongs in %s, which is not among target.namespaces", t.name.Namespace)}
	}
	if err := t.targetFault(); kube.Denied(err) {
		return outcome{problem: problemf(denied, "%v", err)}
	} else if err != nil {
		return outcome{problem: passing(unreachable, err.Error())}
	}
	var m *model.Meta
	t.target.Read(func(view observe.View) { m = view.Named(t.name) })
	var r *model.Record
	if m != nil {
		var err error
		r, err = t.recordOf(ctx, m)
		if err != nil {
			return outcome{problem: problemOf(t.name, err)}
		}
	}
	t.record = r
	if t.source == nil {
		return t.retire(ctx, m, r)
	}
	p := t.sync(ctx, m, r)
	now := outcome{problem: p, copied: p == nil || t.owns(m, r), retry: t.awaitsClaim}
	if p != nil && p.reason == contested && !p.passing {
		now.after = max(time.Millisecond, t.repairs.wait(time.Now()))
	}
	return now
}

// targetFault is nil if a copy would be recorded, and a missing one is known to be missing.
func (t *task) targetFault() error {
	if err := t.target.Err(); err != nil {
		return err
	}
	return t.target.Current().Fault(t.name)
}

func (t *task) recordOf(ctx context.Context, m *model.Meta) (*model.Record, error) {
	var intent *store.CreateIntent
	read := func() (*model.Record, error) {
		return store.Get(t.planner().Store, func(tx *store.Tx) *model.Record {
			intent = tx.CreateIntent(t.cluster, t.name)
			return tx.Record(t.cluster, m.UID)
		})
	}
	if r, err := read(); r != nil || err != nil {
		return r, err
	}
	if err := t.target.Flush(ctx); err != nil {
		return nil, err
	}
	r, err := read()
	if r != nil || intent == nil || !m.Has(model.Annotation(v1alpha1.IntentAnnotation, intent.Token)) {
		return r, err
	}
	// It lost its label before the observer had seen it.
	if err := t.target.Declare(ctx, m, observe.Declaration{Origin: model.Created, Evidence: "the built-in syncer made it"}); err != nil {
		return nil, err
	}
	return read()
}

// owns tells whether an object is a copy that the syncer may replace or delete,
// and not something else that the cluster's system made.
func (t *task) owns(m *model.Meta, r *model.Record) bool {
	if r == nil || r.Origin != model.Created || r.State != model.Live {
		return false
	}
	written := slices.ContainsFunc(m.Writers, func(w model.Writer) bool { return w.Manager == v1alpha1.SyncManager })
	return (r.Source != "" && (!r.Marked || m.Has(t.label))) || (written && m.Has(t.label))
}

// sync makes whatever has the name, which may be nothing, the source's copy.
func (t *task) sync(ctx context.Context, m *model.Meta, r *model.Record) *problem {
	want := t.translate(t.kind.GroupKind, t.source)
	if t.same && t.kind.GroupKind == model.PersistentVolume {
		t.awaitsClaim = t.reserveOnlyForCopy(want)
	}
	// Anchors have a pass of their own, since another cluster's claim on the place leaves every label on.
	disown(t.kind, want, t.isSignOfLife)
	err := t.planner().Store.View(func(tx *store.Tx) error {
		disown(t.kind, want, func(m *model.Meta) bool { return t.claimed(tx, m) })
		return nil
	})
	if err != nil {
		return problemOf(t.name, err)
	}
	digest := t.stamp(want, t.source, t.sourceID)
	if t.isSignOfLife(observe.MetaOf(t.kind, want)) {
		return problemf(unsafe, "its copy %s would be an anchor, or in a removal.waitFor, and keep a cluster from being removed", t.name)
	}
	if m == nil {
		return t.create(ctx, want, digest)
	}
	owned := t.owns(m, r)
	if p := t.whyTaken(m, r); !owned && p != nil {
		return p
	}
	if m.Terminating {
		return passing(terminating, "the object that has its copy's name is being deleted, and a finalizer holds it")
	}
	if t.checked == (checked{m.UID, m.ResourceVersion, digest}) {
		return nil
	}
	live, p := t.read(ctx, m, want.GroupVersionKind().Version)
	if p == nil && !owned {
		p = t.takeOver(ctx, m, live)
	}
	if p != nil {
		return p
	}
	return t.update(ctx, want, live, digest, !owned)
}

// claimed tells whether an object is another live cluster's, or a sign of any cluster's life.
func (t *task) claimed(tx *store.Tx, m *model.Meta) bool {
	otherOwner := t.planner().OtherOwner
	return t.isSignOfLife(m) || (otherOwner != nil && otherOwner(tx, m).Name != "")
}

func (t *task) isSignOfLife(m *model.Meta) bool { return t.latest.Load().IsSignOfLife(m) }

// whyTaken returns nil if an object that is no copy may be adopted, as far as its record goes.
func (t *task) whyTaken(m *model.Meta, r *model.Record) *problem {
	switch {
	case r != nil && r.ReleasedBy != "":
		return problemf(released, "an operator released its copy %s: `inventoryd claim` has it synced again", t.name)
	case m.UID == string(t.source.GetUID()):
		return nameTaken(t.name, "the source itself: use naming Translate")
	case r != nil && r.State == model.Live && (r.Origin == model.Created || r.Origin == model.Derived):
		return nameTaken(t.name, "an object of the cluster's own system")
	case t.adopt:
		return nil
	case m.Has(t.label):
		return nameTaken(t.name, "an object that the syncer is not known to have made: claim it, delete it or set sync.adopt")
	}
	return nameTaken(t.name, "an object that is not this cluster's copy: rename either, or set sync.adopt")
}

func nameTaken(name model.Ref, by string) *problem {
	return problemf(conflict, "name conflict: on the target, %s is taken by %s", name, by)
}

// takeOver records an object as adopted before anything is written to it.
func (t *task) takeOver(ctx context.Context, m *model.Meta, live *object) *problem {
	claimed, err := store.Get(t.planner().Store, func(tx *store.Tx) bool { return t.claimed(tx, m) })
	switch marks := live.GetLabels(); {
	case err != nil:
		return problemOf(t.name, err)
	case claimed || (marks[v1alpha1.CopyLabel] != "" && !m.Has(t.label)):
		return nameTaken(t.name, "an anchor or another cluster's object, which is never adopted")
	case shipped(t.kind.GroupKind, live) || marks[v1alpha1.NameLabel] == v1alpha1.AppName || (t.name.GroupKind() == model.CRD && strings.HasSuffix(t.name.Name, "."+v1alpha1.Group)):
		return nameTaken(t.name, "a part of Kubernetes or of inventoryd, which is never adopted")
	}
	if err := t.target.Declare(ctx, m, observe.Declaration{Origin: model.Adopted, Evidence: "it had a copy's name, and sync.adopt is set"}); err != nil {
		return problemOf(t.name, err)
	}
	return nil
}

func (t *task) client(version string) dynamic.ResourceInterface {
	return t.target.Conn.Dynamic.Resource(schema.GroupVersionResource{Group: t.kind.Group, Version: version, Resource: t.kind.Resource}).Namespace(t.name.Namespace)
}

// read returns the body of the object that m shows, or of a later version of it.
func (t *task) read(ctx context.Context, m *model.Meta, version string) (*object, *problem) {
	live := t.listedBody
	if live == nil || live.GetResourceVersion() != m.ResourceVersion || live.GroupVersionKind().Version != version {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		var err error
		live, err = t.client(version).Get(ctx, t.name.Name, metav1.GetOptions{})
		if err != nil {
			return nil, problemOf(t.name, err)
		}
	}
	if string(live.GetUID()) != m.UID || live.GetDeletionTimestamp() != nil {
		return nil, changedMeanwhile
	}
	return live, nil
}
