package mirror

import (
	"context"
	"crypto/rand"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// writeTimeout outlasts the slowest webhook that Kubernetes allows.
const writeTimeout = 40 * time.Second

// send starts a write unless ctx has ended, and then sees it through.
func (t *task) send(ctx context.Context, write func(context.Context) (*object, error)) (*object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	writing, cancel := context.WithTimeout(t.writes, writeTimeout)
	defer cancel()
	return write(writing)
}

func (t *task) post(ctx context.Context, o *object, dryRun ...string) (*object, error) {
	return t.send(ctx, func(ctx context.Context) (*object, error) {
		return t.client(o.GroupVersionKind().Version).Create(ctx, o, metav1.CreateOptions{FieldManager: v1alpha1.SyncManager, DryRun: dryRun})
	})
}

// put carries the UID and resourceVersion that were read, so it creates nothing and overwrites nothing unseen.
func (t *task) put(ctx context.Context, o *object, manager string) (*object, error) {
	return t.send(ctx, func(ctx context.Context) (*object, error) {
		return t.client(o.GroupVersionKind().Version).Update(ctx, o, metav1.UpdateOptions{FieldManager: manager})
	})
}

func (t *task) remember(o *object, digest string) {
	t.checked, t.kept = checked{string(o.GetUID()), o.GetResourceVersion(), digest}, false
}

func (t *task) create(ctx context.Context, want *object, digest string) *problem {
	if p := t.pace(digest); p != nil {
		return p
	}
	token, err := t.intend(ctx)
	if err != nil {
		return problemOf(t.name, err)
	}
	annotate(want, v1alpha1.IntentAnnotation, token)
	made, err := t.post(ctx, want)
	if err != nil {
		return problemOf(t.name, err)
	}
	t.repairs.count(time.Now())
	t.remember(made, digest)
	return nil
}

// intend returns the token of a durable intent. The store commits those of all workers together.
func (t *task) intend(ctx context.Context) (token string, err error) {
	source := string(t.source.GetUID())
	// The transaction writes to token, so it is waited for even after ctx has ended.
	err = t.planner().Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if open := tx.CreateIntent(t.cluster, t.name); open != nil && open.Source == source {
			token = open.Token
		} else if ctx.Err() == nil {
			token = rand.Text()
			tx.Append(model.Event{Type: model.EventCreateIntended, Cluster: t.cluster, Object: t.name, Source: source, Token: token})
		}
		return nil
	})
	return token, err
}

func (t *task) update(ctx context.Context, want, live *object, digest string, adopted bool) *problem {
	// The server answers a request to drop "None" by putting it back.
	if t.kind.GroupKind == model.Service && headless(live) && !headless(want) {
		return t.replace(ctx, want, live, adopted)
	}
	next := merge(t.kind.GroupKind, want, live, adopted)
	if reflect.DeepEqual(next.Object, live.Object) {
		t.remember(live, digest)
		return nil
	}
	if p := t.pace(digest); p != nil {
		return p
	}
	manager := v1alpha1.SyncManager
	if adopted {
		manager = v1alpha1.AdoptManager
	}
	written, err := t.put(ctx, next, manager)
	if err != nil && mayBeImmutable(err) {
		if !adopted {
			if p := t.updateAround(ctx, want, live, next); p != nil {
				return p
			}
		}
		return t.replace(ctx, want, live, adopted)
	} else if err != nil {
		return problemOf(t.name, err)
	}
	if written.GetResourceVersion() != live.GetResourceVersion() {
		t.repairs.count(time.Now())
	}
	t.remember(written, digest)
	return nil
}

func (t *task) pace(digest string) *problem {
	if now := time.Now(); t.repairs.digest != digest || now.Sub(t.repairs.last) > 2*longestTruce {
		t.repairs = repairs{digest: digest}
	} else if t.repairs.wait(now) > 0 {
		return problemf(contested, "something on the target keeps changing or deleting %s, so repairs are slowed", t.name)
	}
	return nil
}

// repairs counts the writes of one translation, so that a fight with a
// controller on the target floods neither the server nor the store.
type repairs struct {
	digest string
	writes int
	last   time.Time
}

const (
	freeRepairs  = 16
	longestTruce = time.Minute
)

func (r *repairs) count(now time.Time) { r.writes, r.last = r.writes+1, now }

func (r *repairs) wait(now time.Time) time.Duration {
	if r.writes < freeRepairs {
		return 0
	}
	return min(longestTruce, 250*time.Millisecond<<min(r.writes-freeRepairs, 10)) - now.Sub(r.last)
}
