// Package guard keeps a ValidatingAdmissionPolicy on a cluster's target, which
// refuses the system's own DELETE of what has to stay. It acts only with the
// cluster's identity there, and writes nothing but that policy and its binding.
package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// Config is what the guards of one daemon share.
type Config struct {
	// HomeID is the identity of inventoryd's own API server, and Namespace its own there.
	HomeID, Namespace string
	Log               *slog.Logger
	// Suspended returns an error while the daemon may not write.
	Suspended func() error
}

// The reasons of the condition Guarded.
const (
	reasonInForce     = "PolicyInPlace"
	reasonTooMany     = "TooManyObjects"
	reasonNotLifted   = "NotLifted"
	reasonFailed      = "Failed"
	reasonDenied      = "Denied"
	reasonAPIMissing  = "APIMissing"
	reasonLifted      = "RemovalEnded"
	reasonUnconnected = "TargetNotConnected"
)

// Standing tells whether a cluster's conditions say that its policy is on the target.
func Standing(conditions []metav1.Condition) bool {
	c := meta.FindStatusCondition(conditions, v1alpha1.ConditionGuarded)
	return c != nil && (c.Reason == reasonInForce || c.Reason == reasonTooMany || c.Reason == reasonNotLifted || c.Reason == reasonFailed)
}

const (
	// debounce gathers a burst of changes into one pass.
	debounce = 50 * time.Millisecond
	// lastTries bounds the attempts to lift the policy of a TrackedCluster that is gone, whose credential has ended.
	lastTries = 25
)

type guard struct {
	Config
	key     model.Key
	name    string
	changed pace.Signal
	// snapshot is the latest, and condition the outcome of the last pass.
	snapshot  atomic.Pointer[lifecycle.Snapshot]
	condition atomic.Pointer[metav1.Condition]
	// revoking is the removal that has lifted the policy ahead of its last step.
	revoking atomic.Pointer[context.Context]

	// Only the cluster's goroutine touches these.
	orders  orders
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu is held for a pass, and guards the rest.
	mu sync.Mutex
	post
	// conn is the last one that led to the policy.
	conn *kube.Conn
	// standing is true if the policy is known to be there, and clear if it is known not to be.
	standing, clear bool
	retries         pace.Backoff
}

// orders is what a cluster waits for the policy to follow. Its objects are followed in the background.
type orders struct {
	wanted, connected bool
	users             string
	releases          int64
}

// New returns one cluster's guard.
func New(config Config, key model.Key) lifecycle.SubReconciler {
	return &guard{Config: config, key: key, name: Name(config.HomeID, key), changed: pace.NewSignal(), retries: owned.Retries}
}

// wanted is true until the removal has ended and no anchor is terminating.
func wanted(s *lifecycle.Snapshot) bool {
	return s.Object != nil && len(s.Spec.Policy().Guard) > 0 && (!s.Phase.Ended() || s.Terminating)
}

func (g *guard) Reconcile(ctx context.Context, s *lifecycle.Snapshot) (report lifecycle.Report) {
	g.snapshot.Store(s)
	if removal := g.revoking.Load(); removal != nil && (*removal).Err() != nil {
		g.revoking.CompareAndSwap(removal, nil)
	}
	now := orders{wanted(s), s.Tracker != nil, strings.Join(s.Spec.Policy().Guard, "\n"), s.Releases}
	first := g.stop == nil
	if first {
		if now.users == "" && !Standing(s.Conditions) {
			return report
		}
		g.standing = Standing(s.Conditions)
		if published := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionGuarded); published != nil {
			g.condition.Store(condition(published.Reason, published.Message))
		}
	}
	if first || now != g.orders {
		g.orders = now
		g.pass(ctx)
	}
	if first {
		ctx, g.stop = context.WithCancel(ctx)
		g.running.Go(func() { g.run(ctx) })
	}
	g.changed.Raise()
	if c := g.condition.Load(); c != nil {
		report.Conditions = []metav1.Condition{*c}
	}
	return report
}

func (g *guard) Changed() { g.changed.Raise() }

func (g *guard) Close() {
	if g.stop != nil {
		g.stop()
		g.running.Wait()
	}
	g.leave()
}

func (g *guard) run(ctx context.Context) {
	for next, rest := time.Hour, debounce; ; {
		select {
		case <-g.changed:
		case <-time.After(next):
		case <-ctx.Done():
		}
		if !pace.Sleep(ctx, rest) {
			return
		}
		before, began := g.condition.Load(), time.Now()
		next = g.pass(ctx)
		// A large cluster that never rests gets a fifth of a core.
		rest = min(max(debounce, 4*time.Since(began)), time.Second)
		if after := g.condition.Load(); (before == nil) != (after == nil) || (after != nil && before.Reason != after.Reason) {
			g.snapshot.Load().Wake()
		}
	}
}

// pass raises or lifts the policy, and returns how soon to look again.
func (g *guard) pass(ctx context.Context) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.snapshot.Load()
	var err error
	switch {
	case g.Suspended() != nil || g.revoking.Load() != nil:
		return time.Second
	case s.Tracking == model.HandedOff || s.Refused:
		// The policy stays: it is the next shard's, or the credential for it was taken back.
		g.leave()
		g.conn, g.clear = nil, false
	case !wanted(s) || (g.clear && s.Phase.Ended()):
		err = g.retire(ctx, s)
	case s.Tracker != nil:
		g.clear = false
		err = g.raise(ctx, s)
		g.conclude(ctx, err)
	case g.condition.Load() == nil || g.clear:
		g.condition.Store(condition(reasonUnconnected, "the target has not been reached"))
	}
	if err == nil || errors.Is(err, errTooMany) {
		g.retries.Reset()
		return g.watch.Interval()
	}
	return g.retries.Fail()
}

func (g *guard) conclude(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err == nil:
		g.condition.Store(condition(reasonInForce, owned.Policy.Named("", g.name).String()+" refuses the system's DELETE of what has to stay"))
	case errors.Is(err, errTooMany):
		g.condition.Store(condition(reasonTooMany, err.Error()))
	case apierrors.IsNotFound(err) && !kube.Absent(err):
		g.condition.Store(condition(reasonAPIMissing, "the target does not serve ValidatingAdmissionPolicy in admissionregistration.k8s.io/v1, which takes Kubernetes 1.30"))
	case kube.Denied(err) && !g.standing:
		g.condition.Store(condition(reasonDenied, err.Error()+"; let the identity get, create, update and delete validatingadmissionpolicies and their bindings"))
	default:
		g.condition.Store(condition(reasonFailed, err.Error()))
	}
}

// retire lifts a policy that is no longer wanted.
func (g *guard) retire(ctx context.Context, s *lifecycle.Snapshot) error {
	if s.Tracker != nil {
		g.conn = s.Tracker.Conn
	}
	switch {
	case g.clear:
	case s.Object == nil && (g.conn == nil || g.retries.Failures() > lastTries):
		if g.standing {
			g.Log.Warn("the guard's policy was left on the target: delete it and its binding there", "cluster", g.key.String(), "name", g.name)
		}
		g.leave()
		g.standing, g.conn = false, nil
	case g.conn != nil:
		if err := g.lift(ctx, g.conn); err != nil {
			g.condition.Store(condition(reasonNotLifted, err.Error()))
			return err
		}
	case g.standing:
		g.condition.Store(condition(reasonNotLifted, owned.Policy.Named("", g.name).String()+" is still on the target, which cannot be reached"))
		return nil
	}
	if s.Object != nil && len(s.Spec.Policy().Guard) > 0 {
		g.condition.Store(condition(reasonLifted, "the removal has ended, and the policy is gone"))
	} else {
		g.condition.Store(nil)
	}
	return nil
}

// BeforeRevoke lifts the policy while the identity still can. That has to wait
// for a system that is still at work on the anchor.
func (g *guard) BeforeRevoke(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.snapshot.Load()
	if g.conn == nil {
		return nil
	}
	if g.standing && s.Leaving != nil {
		return fmt.Errorf("the anchor %s is still terminating: the guard has to hold until it is gone, so the identity's own access stays until then", s.Leaving.Ref())
	}
	g.revoking.Store(&ctx)
	return g.lift(ctx, g.conn)
}

func condition(reason, message string) *metav1.Condition {
	c := &metav1.Condition{Type: v1alpha1.ConditionGuarded, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if reason == reasonInForce {
		c.Status = metav1.ConditionTrue
	}
	return c
}
