// Package guard keeps a ValidatingAdmissionPolicy on a cluster's target, which
// refuses the system's own DELETE of what has to stay. It acts only with the
// cluster's identity there, and writes nothing but that policy and its binding, and
// takes the marker off guarded objects where an anchor would otherwise wait for ever.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	reasonOtherTarget = "TargetChanged"
	reasonWithAccess  = "WentWithCredential"
)

// Standing tells whether a cluster's conditions say that its policy is on the target.
func Standing(conditions []metav1.Condition) bool {
	c := meta.FindStatusCondition(conditions, v1alpha1.ConditionGuarded)
	return c != nil && (c.Reason == reasonInForce || c.Reason == reasonTooMany || c.Reason == reasonNotLifted || c.Reason == reasonFailed || c.Reason == reasonOtherTarget)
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
	// blocking is nil unless an anchor may be waiting for a DELETE that the policy refuses.
	blocking atomic.Pointer[metav1.Condition]
	// revoking is the removal that has lifted the policy ahead of its last step.
	revoking atomic.Pointer[context.Context]

	// Only the cluster's goroutine touches these.
	orders  orders
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu is held for a pass, and guards the rest.
	mu sync.Mutex
	post
	// conn is the last one that led to the policy, and target that server's identity.
	conn   *kube.Conn
	target string
	letGo  letGo
	// standing is true if the policy is known to be there, and clear if it is known not to be.
	standing, clear bool
	retries         pace.Backoff
}

// orders is what a cluster waits for the policy to follow. Its objects are followed in the background.
type orders struct {
	wanted, connected, leaving bool
	users, target              string
	releases                   int64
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
	now := orders{wanted(s), s.Tracker != nil, s.Leaving != nil, strings.Join(s.Spec.Policy().Guard, "\n"), s.Target, s.Releases}
	first := g.stop == nil
	if first {
		if now.users == "" && !Standing(s.Conditions) {
			return report
		}
		g.standing, g.target = Standing(s.Conditions), cmp.Or(s.Target, s.LastPin.Target)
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
	return lifecycle.Report{Conditions: g.conditions()}
}

func (g *guard) conditions() (conditions []metav1.Condition) {
	for _, c := range []*metav1.Condition{g.condition.Load(), g.blocking.Load()} {
		if c != nil {
			conditions = append(conditions, *c)
		}
	}
	return conditions
}

// sameNews leaves out the message of Guarded, in which an error may differ each time.
func sameNews(a, b metav1.Condition) bool {
	return a.Type == b.Type && a.Reason == b.Reason && (a.Type == v1alpha1.ConditionGuarded || a.Message == b.Message)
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
		before, began := g.conditions(), time.Now()
		next = g.pass(ctx)
		// A large cluster that never rests gets a fifth of a core.
		rest = min(max(debounce, 4*time.Since(began)), time.Second)
		if !slices.EqualFunc(before, g.conditions(), sameNews) {
			g.snapshot.Load().Wake()
		}
	}
}

// pass raises or lifts the policy, and returns how soon to look again.
func (g *guard) pass(ctx context.Context) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.snapshot.Load()
	if g.Suspended() != nil || g.revoking.Load() != nil {
		return time.Second
	}
	var err error
	var blocking *metav1.Condition
	switch {
	case s.Tracking == model.HandedOff || s.Refused:
		// The policy stays: it is the next shard's, or the credential for it was taken back.
		g.leave()
		g.conn, g.clear = nil, false
	case !wanted(s) || (g.clear && s.Phase.Ended()):
		err = g.retire(ctx, s)
	case s.Tracker != nil:
		g.clear = false
		g.leaveOldTarget(ctx, s)
		err = g.raise(ctx, s)
		g.conclude(ctx, err)
		var failure error
		blocking, failure = g.unblock(ctx, s)
		err = cmp.Or(failure, err)
	case errors.Is(s.Planner.Unreachable, kube.ErrOtherCluster):
		g.leaveOldTarget(ctx, s)
		reason := reasonUnconnected
		if g.standing {
			reason = reasonOtherTarget
		}
		g.condition.Store(condition(reason, s.Planner.Unreachable.Error()))
	case g.wentWithAccess():
	case g.condition.Load() == nil || g.clear || s.Target != g.target:
		g.condition.Store(condition(reasonUnconnected, "the target has not been reached"))
	}
	g.blocking.Store(blocking)
	if err == nil || errors.Is(err, errTooMany) {
		g.retries.Reset()
		return g.watch.Interval()
	}
	return g.retries.Fail()
}

// wentWithAccess takes note if the policy was seen to go while the identity could no longer put it back.
func (g *guard) wentWithAccess() bool {
	if !g.watch.SawAllGo() {
		return false
	}
	g.standing, g.conn, g.written = false, nil, nil
	g.condition.Store(condition(reasonWithAccess, "the policy has gone, and the identity can no longer make it: it goes with the binding that grants the identity"))
	return true
}

// leaveOldTarget takes the policy off the target of an earlier incarnation, or else reports it.
func (g *guard) leaveOldTarget(ctx context.Context, s *lifecycle.Snapshot) {
	if s.Target == g.target {
		return
	}
	if !g.wentWithAccess() && g.standing && (g.conn == nil || g.lift(ctx, s, g.conn) != nil) {
		g.reportLeak(ctx, s)
	}
	g.leave()
	g.standing, g.clear, g.conn, g.target = false, false, nil, s.Target
}

func (g *guard) conclude(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err == nil:
		g.condition.Store(condition(reasonInForce, owned.Policy.Named("", g.name).String()+" refuses the system's DELETE of what has to stay"))
	case errors.Is(err, errTooMany):
		g.condition.Store(condition(reasonTooMany, err.Error()))
	case kube.Denied(err) && g.wentWithAccess():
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
	switch {
	case s.Tracker != nil:
		g.leaveOldTarget(ctx, s)
		g.conn = s.Tracker.Conn
	case g.wentWithAccess():
	case s.Access != model.Granted || (s.Object == nil && g.retries.Failures() > lastTries):
		g.conn = nil
	}
	var err error
	if !g.clear && g.conn != nil {
		err = g.lift(ctx, s, g.conn)
	}
	if err != nil && g.wentWithAccess() {
		err = nil
	}
	if g.standing && (s.Object == nil || s.Phase.Ended()) {
		g.reportLeak(ctx, s)
	}
	switch {
	case err != nil:
		g.condition.Store(condition(reasonNotLifted, err.Error()))
	case g.standing:
		g.condition.Store(condition(reasonNotLifted, owned.Policy.Named("", g.name).String()+" may still be on the target, which cannot be reached"))
	case s.Object != nil && len(s.Spec.Policy().Guard) > 0:
		g.condition.Store(condition(reasonLifted, "the removal has ended, and the policy is gone"))
	default:
		g.condition.Store(nil)
	}
	return err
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
	return g.lift(ctx, s, g.conn)
}

func condition(reason, message string) *metav1.Condition {
	c := &metav1.Condition{Type: v1alpha1.ConditionGuarded, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if reason == reasonInForce {
		c.Status = metav1.ConditionTrue
	}
	return c
}
