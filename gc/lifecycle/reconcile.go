package lifecycle

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/speccheck"
	"inventoryd.dev/inventoryd/model"
)

// pass is one reconcile of a cluster. It starts with nothing known.
type pass struct {
	*cluster
	// fenced is the context for deletes. It ends with any news that could call them off.
	fenced context.Context
	// nudged is true if an object has changed since the last pass.
	nudged bool

	// seen goes into phase.Step, and result is what last came out.
	seen   phase.Observation
	result phase.Result
	// The rest is what seen was made from, in the detail that effects and conditions need.
	sighting anchor.Sighting
	target   targetState
	grantErr error
	copyErr  error
	faults   []speccheck.Fault
	reports  []Report
	// livePolicies is set once this pass has to choose from a live list.
	livePolicies func() ([]*v1alpha1.RemovalPolicy, error)
	// evicted is the namespace that took an untracked cluster's anchors along.
	evicted string
	// recorded holds the effects on the inventory that this pass has carried out.
	recorded map[phase.Effect]bool
	// rechecked is when the TrackedCluster and what it waits for were read live.
	rechecked time.Time

	// next is how soon to reconcile again.
	next     time.Duration
	troubled bool
}

// resync is how often a cluster is looked at with no cause.
const resync = 10 * time.Minute

// reconcile brings the cluster in line with its orders, its anchors and the
// clock, and then carries out cmd, if there is one.
func (c *cluster) reconcile(ctx context.Context, cmd *command) *pass {
	p := &pass{cluster: c, fenced: c.inbox.untilInterrupt(ctx), target: targetState{err: errNotConnected}, next: wait.Jitter(resync, 0.2)}
	p.recorded, p.nudged = map[phase.Effect]bool{}, c.inbox.nudged.Swap(false)
	if err := c.ctl.lease.err(); err != nil {
		c.collector.stop()
		p.sighting.Err, p.target.err = err, err
		p.runSubReconcilers(ctx)
		cmd.reply(failure(ErrUnavailable, "%v", err))
		return p
	}
	refusal, err := p.advance(ctx, cmd)
	if err != nil && ctx.Err() == nil {
		c.log.Warn("the cluster could not be brought up to date", "error", err)
		c.collector.stop()
	}
	if err != nil || c.ctl.Store.Err() != nil {
		p.retry()
	}
	p.publish(ctx)
	cmd.reply(cmp.Or(refusal, err))
	if p.troubled {
		p.within(c.trouble.Fail())
	} else {
		c.trouble.Reset()
	}
	return p
}

// advance returns why the command was not carried out, and what could not be read or recorded.
func (p *pass) advance(ctx context.Context, cmd *command) (refusal, err error) {
	if err := p.journal.load(); err != nil {
		return nil, err
	}
	p.collector.harvest()
	if p.collector.ended != nil {
		// The end of a removal is told at once, before anything else is read.
		if err := p.settle(ctx); err != nil {
			return nil, err
		}
		p.publishPhase(ctx)
	}
	if err := p.observe(ctx, cmd != nil); err != nil {
		return nil, err
	}
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	if cmd != nil {
		refusal = p.obey(ctx, cmd)
		if err := p.settle(ctx); err != nil {
			return refusal, err
		}
	}
	p.tendCopy(ctx)
	p.runSubReconcilers(ctx)
	return refusal, p.act(ctx)
}

// settle steps the machine until the state stands still and no more is to be found out.
func (p *pass) settle(ctx context.Context) error {
	for ctx.Err() == nil {
		changed, err := p.step(ctx, phase.Command{}, nil)
		if err != nil {
			return err
		}
		switch {
		case p.result.Has(phase.Connect):
			p.connect(ctx)
		case p.result.Has(phase.Mark):
			p.mark(ctx)
		case p.result.Has(phase.Recheck):
			p.recheck(ctx)
		case !changed && p.collector.ended == nil:
			return nil
		}
	}
	return ctx.Err()
}

// step calls phase.Step once, and commits the outcome in one transaction, along with some events.
func (p *pass) step(ctx context.Context, command phase.Command, events []model.Event) (changed bool, err error) {
	if err := p.refresh(ctx); err != nil {
		return false, err
	}
	before, ended := p.journal.state, p.collector.ended
	p.result = phase.Step(before, p.seen, command, p.ctl.Store.Now())
	if p.result.Refusal != nil {
		events = nil
	}
	if !p.result.Has(phase.Collect) && !p.result.Has(phase.Sweep) {
		p.collector.stop()
	}
	changed = !sameState(before, p.result.State)
	writes, err := p.writes(ctx, ended)
	if err != nil {
		return false, err
	}
	if err := p.journal.commit(ctx, p.result, events, writes); err != nil {
		return false, err
	}
	p.consume(ended)
	p.tellBrake(before)
	if before.PolicyFixed && (!p.result.State.PolicyFixed || p.result.State.Policy != before.Policy) {
		p.inbox.interrupt() // the spec in force may be another
	}
	if p.result.State.Tracking > before.Tracking {
		p.inbox.wake() // the next pass gives the credentials up, or takes up a TrackedCluster that has replaced this one
	}
	for _, t := range p.result.Transitions {
		p.announce(t)
	}
	return changed, nil
}

// consume forgets the news that a committed step has taken in.
func (p *pass) consume(ended *runResult) {
	p.collector.forget(ended)
	if p.seen.Orders == phase.OrdersUnknown {
		return
	}
	if p.journal.unchecked {
		p.journal.unchecked = false
		p.ctl.checkedOne()
	}
	p.status.takenIn(p.orders.tc, p.seen.ServerRestored)
	p.restores = p.orders.restores
	p.seen.Status, p.seen.FromBackup, p.seen.ServerRestored = nil, false, false
	if p.unmarking.Outcome == phase.Succeeded {
		p.unmarking = tries{}
	}
}

// act carries out the effects of the settled state.
func (p *pass) act(ctx context.Context) error {
	result := p.result
	if result.WakeAt != 0 {
		p.within(time.Duration(result.WakeAt - p.ctl.Store.Now()))
	}
	if result.Has(phase.Retry) {
		p.retry()
	}
	if result.Has(phase.Unmark) {
		p.unmark(ctx)
	}
	if result.Has(phase.DeleteAnchors) {
		p.deleteAnchors()
	} else {
		p.deleting = tries{}
	}
	if result.Has(phase.Expire) {
		p.expire()
	}
	if result.Has(phase.Disconnect) {
		p.hangUp()
	}
	atRest := result.State.Tracking == model.Tracked && (result.State.Phase == model.Active || result.State.Phase == model.Pending)
	p.inbox.attentive.Store(!atRest && !p.collector.running())
	p.collector.pace(result.Has(phase.Collect) || result.Reviews(), p.nudged)
	switch {
	case p.collector.running():
	case result.Has(phase.Collect):
		p.collect()
	case result.Reviews():
		return p.review(ctx)
	}
	return nil
}

func (p *pass) within(d time.Duration) { p.next = max(0, min(p.next, d)) }

// retry asks for another pass, the later the longer the trouble lasts.
func (p *pass) retry() { p.troubled = true }

// announce logs the entry into a phase, and tells it as an Event of the TrackedCluster.
func (p *pass) announce(t phase.Transition) {
	state := t.To
	if t.From == state.Phase {
		return
	}
	p.log.Info("the cluster entered a phase", "phase", state.Phase, "incarnation", state.Incarnation, "why", state.Message)
	if state.Phase == model.Removed && p.ctl.OnRemoved != nil {
		p.ctl.OnRemoved(time.Duration(state.EndedAt - state.StartedAt))
	}
	if p.orders.tc == nil {
		return
	}
	severity := corev1.EventTypeNormal
	if state.Phase == model.Scheduled || state.Phase == model.Blocked || state.Phase == model.Abandoned {
		severity = corev1.EventTypeWarning
	}
	p.ctl.events.Event(p.orders.tc, severity, string(state.Phase), clip(state.Message))
}
