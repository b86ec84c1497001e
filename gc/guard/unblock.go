package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// letGo is how far the unmarking has come while an anchor is terminating.
type letGo struct {
	// next spaces the rounds out, since a system may put its marker back until it has begun to delete.
	next time.Time
	// began is when the anchor was first seen terminating.
	began time.Time
	// preserved holds the UIDs of the objects that the system is to spare by itself.
	preserved map[string]bool
}

const (
	roundEvery    = time.Second
	unmarksAtOnce = 16
	// claimsGoWithin is how long the system gets to delete its own claims.
	claimsGoWithin = 20 * time.Second
	// mostNamed bounds the objects in a condition.
	mostNamed = 10
)

var errNextRound = errors.New("some objects have to wait for the next round")

// unblock is for a terminating anchor, whose system may be retrying DELETEs that the policy refuses. Where the
// system is known to let go of what has no marker, that is taken off. It returns the condition GuardBlocking, or nil.
func (g *guard) unblock(ctx context.Context, s *lifecycle.Snapshot) (*metav1.Condition, error) {
	if s.Leaving == nil || len(s.Live()) > 0 {
		g.letGo = letGo{}
		return nil, nil
	}
	if g.letGo.began.IsZero() {
		g.letGo.began = time.Now()
	}
	var marked []*model.Meta
	rules := s.Tracker.Rules()
	for _, o := range g.guarded {
		if o.live != nil && rules.Matches(o.live) {
			marked = append(marked, o.live)
		}
	}
	var err error
	if how := preset.AnchorKindOf(s.Spec.Anchors).LetGo; how != nil {
		marked = slices.DeleteFunc(marked, func(m *model.Meta) bool { return !m.Has(model.Label(how.Label, "true")) })
		err = g.unmarkAll(ctx, s, how, marked)
	}
	if len(marked) == 0 || !g.standing {
		return nil, err
	}
	return g.describeBlock(s, marked, err), err
}

func (g *guard) unmarkAll(ctx context.Context, s *lifecycle.Snapshot, how *preset.LetGo, marked []*model.Meta) error {
	marked = slices.DeleteFunc(slices.Clone(marked), func(m *model.Meta) bool { return g.letGo.preserved[m.UID] })
	switch {
	case len(marked) == 0:
		return nil
	case time.Now().Before(g.letGo.next):
		return errNextRound
	case g.letGo.preserved == nil:
		g.letGo.preserved = map[string]bool{}
	}
	g.retries.Reset()
	before := len(marked)
	marked = slices.DeleteFunc(marked, func(m *model.Meta) bool { return g.mayBeFreed(s, m) })
	preserved := make([]bool, len(marked))
	var all errgroup.Group
	all.SetLimit(unmarksAtOnce)
	for i, m := range marked {
		all.Go(func() (err error) {
			preserved[i], err = isPreserved(ctx, s, how, m)
			if err != nil || preserved[i] {
				return err
			}
			return collect.Unmark(ctx, s.Planner.Store, s.Tracker, m, "")
		})
	}
	err := all.Wait()
	for i, m := range marked {
		g.letGo.preserved[m.UID] = preserved[i]
	}
	g.letGo.next = time.Now().Add(roundEvery)
	if err == nil && len(marked) < before {
		return errNextRound
	}
	return err
}

// mayBeFreed is true for a namespace with a claim that the system is about to delete.
// That may be all that it is guarded for, and once unmarked it would be left behind.
func (g *guard) mayBeFreed(s *lifecycle.Snapshot, m *model.Meta) (may bool) {
	if !m.Is(model.Namespace) || time.Since(g.letGo.began) > claimsGoWithin {
		return false
	}
	rules := s.Tracker.Rules()
	s.Tracker.Read(func(view observe.View) {
		for claim := range view.OfKind(model.PersistentVolumeClaim, m.Name) {
			may = may || (rules.Matches(claim) && !claim.Terminating)
		}
	})
	return may
}

// isPreserved tells whether the system will take its marker off by itself. It refuses to, for ever, once that is off.
func isPreserved(ctx context.Context, s *lifecycle.Snapshot, how *preset.LetGo, m *model.Meta) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	live, err := s.Tracker.Conn.Metadata.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if err != nil || live.Annotations[how.NameAnnotation] == "" || live.Annotations[how.NamespaceAnnotation] == "" {
		return false, nil //nolint:nilerr // the unmarking reads it again, and says why it cannot
	}
	record, err := s.Identity.Dynamic.Resource(how.Record).Namespace(live.Annotations[how.NamespaceAnnotation]).
		Get(ctx, live.Annotations[how.NameAnnotation], metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || kube.Denied(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read the system's record of %s: %w", m.Ref(), err)
	}
	preserves, _, _ := unstructured.NestedBool(record.Object, how.Preserves...)
	return preserves, nil
}

func (g *guard) describeBlock(s *lifecycle.Snapshot, marked []*model.Meta, failure error) *metav1.Condition {
	var names []string
	for _, m := range marked {
		names = append(names, m.Ref().String())
	}
	slices.Sort(names)
	if more := len(names) - mostNamed; more > 0 {
		names = append(names[:mostNamed], fmt.Sprintf("%d more", more))
	}
	message := fmt.Sprintf("the anchor %s is terminating, and may be waiting for DELETEs that the guard refuses: %s. To keep one and have the system let go, "+
		"run `inventoryd release -n %s %s KIND/NAMESPACE/NAME --unmark`. If it may go, delete it as another user. %s",
		s.Leaving.Ref(), strings.Join(names, ", "), g.key.Namespace, g.key.Name, s.Spec.Policy().GuardHint)
	if failure != nil && !errors.Is(failure, errNextRound) {
		message += " The marker could not be taken off: " + failure.Error()
	}
	return &metav1.Condition{Type: v1alpha1.ConditionGuardBlocking, Status: metav1.ConditionTrue, Reason: "RefusesDeletes", Message: strings.TrimSpace(message)}
}
