package lifecycle

import (
	"context"
	"errors"
	"time"

	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/policy"
	"inventoryd.dev/inventoryd/gc/speccheck"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// observe makes the requests that every pass needs: the orders, the credentials and the anchors.
func (p *pass) observe(ctx context.Context, commanded bool) error {
	if err := p.readOrders(ctx); err != nil {
		return err
	}
	if p.orders.tc != nil {
		p.observeTracked(ctx)
	} else if err := p.observeUntracked(ctx); err != nil {
		return err
	}
	if p.mayFixPolicy(commanded) {
		before := p.orders.policy
		if err := p.chooseLive(ctx); err != nil {
			return err
		}
		if !policy.Same(before, p.orders.policy) {
			p.observeTracked(ctx) // the credentials were granted for another spec
		}
	}
	p.seen.Spec = p.describeSpec()
	if p.grants.Poll() {
		p.retry()
	}
	if p.collector.running() {
		p.connect(ctx) // a run goes on only while each step finds the target connected
	}
	return nil
}

func (p *pass) observeTracked(ctx context.Context) {
	o, state := &p.orders, p.journal.state
	if p.beginsAnew() {
		p.disconnect()
	}
	if o.refusal == nil {
		p.grantErr = p.grants.Load(ctx, &o.spec)
		o.refusal, _ = errors.AsType[*access.Refusal](p.grantErr)
	}
	if o.refusal != nil {
		p.dropLink()
		p.anchors.Close()
		p.seen.Orders, p.grantErr, p.target.err = phase.OrdersRefused, o.refusal, o.refusal
	}
	p.lookAtAnchors(ctx)
	// Anchors that are simply not there may be those that a restored server has never known.
	if state.Phase == model.Active && p.sighting.Err == nil && len(o.spec.Anchors) > 0 && len(p.sighting.All()) == 0 && p.sighting.Departure != phase.Deleted {
		if err := p.confirmOrders(ctx); err != nil {
			p.sighting.Err = err
			p.describeAnchors()
			p.retry()
		}
	}
}

// beginsAnew is true until the state is that of the present TrackedCluster.
func (p *pass) beginsAnew() bool {
	state := p.journal.state
	return p.orders.tc != nil && (state.Resource != p.seen.Resource || state.Tracking != model.Tracked)
}

func (p *pass) anchorReader() anchor.Reader {
	return anchor.Reader{
		Home: p.ctl.Home, Identity: p.grants.Identity(), Catalogs: p.ctl.home,
		Namespace: p.key.Namespace, Specs: p.orders.spec.Anchors, KnownCRDs: p.journal.state.CRDs,
	}
}

// lookAtAnchors reads them live, and keeps a watch on them.
func (p *pass) lookAtAnchors(ctx context.Context) {
	switch {
	case p.grantErr != nil:
		p.sighting = anchor.Sighting{Reading: anchor.Reading{Err: p.grantErr}, Poll: !errors.As(p.grantErr, new(*access.Refusal))}
	case len(p.orders.spec.Anchors) > 0:
		p.sighting = p.anchors.Look(ctx, p.anchorReader(), p.question())
	}
	if p.sighting.Poll {
		p.retry()
	}
	p.seen.ServerRestored = p.seen.ServerRestored || p.sighting.WentBack
	p.describeAnchors()
}

func (p *pass) question() anchor.Question {
	state, tc, target := p.journal.state, p.orders.tc, p.orders.spec.Target
	q := anchor.Question{
		Notes:     state.AnchorNotes,
		Departure: state.Anchoring != model.Unseen && (state.Tracking == model.Untracked || (state.Vacated == 0 && state.Marks != model.DeletingAnchors)),
		Hooks:     tc != nil && len(tc.Spec.Match) == 0 && tc.Spec.Preset != nil && preset.IsHelmRelease(p.orders.spec.Anchors),
	}
	if target != nil && target.Server == "" {
		q.ServerPath = target.ServerFromAnchor
	}
	if kind := preset.AnchorKindOf(p.orders.spec.Anchors); p.orders.spec.Remote() {
		q.MemberPaths = model.Member{ID: kind.MemberID, Address: kind.MemberAddress}
	}
	if p.beginsAnew() {
		q.Notes, q.Departure = model.AnchorNotes{Hooks: state.Hooks}, false
	} else if tc != nil && state.Phase == model.Pending {
		q.Notes.Moving = nil
		p.anchors.ForgetMoves()
	}
	return q
}

// describeAnchors reduces the sighting to what the machine needs.
func (p *pass) describeAnchors() {
	s := &p.sighting
	p.reading.note(s.Err)
	seen := phase.Anchors{
		Attempt: p.reading.Attempt, Denied: kube.Denied(s.Err),
		Departure: s.Departure, Detail: s.KindGone, Notes: s.Notes, SeenByThisProcess: s.SawAlive,
	}
	for i, objects := range s.Objects {
		for _, m := range objects {
			seen.Objects = append(seen.Objects, phase.Anchor{
				Ref: m.Ref(), Created: m.Created, First: i == 0, Named: s.Anchors[i].Name != "", Terminating: m.Terminating, Moving: m.Moving,
				Labelled: m.MarkedForRemoval, Held: anchor.Held(m), Finalizing: anchor.Finalizing(m),
			})
		}
	}
	p.seen.Anchors = seen
}

// refresh brings the parts of the observation up to date that a step or an effect may have changed.
func (p *pass) refresh(ctx context.Context) error {
	if err := p.noticeRevocation(ctx); err != nil {
		return err
	}
	p.seen.Run = p.collector.describe()
	if p.seen.Run.Revoked {
		p.dropLink() // its tracker has stopped
	}
	if p.target.Link == phase.Connected && !p.linkFits() {
		p.target = targetState{err: errNotConnected}
	}
	p.seen.Target, p.seen.Unmarking, p.seen.Deleting = p.target.Target, p.unmarking.Attempt, p.deleting.Attempt
	p.seen.ObserveOnly, p.seen.MassLoss = p.ctl.ObserveOnly, p.ctl.brake.massLoss(p.key)
	cluster, err := p.journal.read()
	if err != nil {
		return err
	}
	p.seen.Remaining, p.seen.Leaks, p.seen.LastWrite = cluster.Remaining(), cluster.Leaks, cluster.LastWrite
	if p.seen.Orders != phase.OrdersGiven {
		return nil
	}
	p.checkSpec(ctx)
	p.seen.Attended, err = p.attended(cluster)
	if err != nil {
		return err
	}
	p.seen.Rejoined, err = p.rejoined(cluster)
	return err
}

// noticeRevocation ends a removal whose identity is refused because its last step has worked.
func (p *pass) noticeRevocation(ctx context.Context) error {
	refused := kube.Denied(p.sighting.Err) || kube.Denied(p.target.err) || p.orders.refusal != nil
	if !refused || p.orders.tc == nil || p.seen.Orders == phase.OrdersUnknown || !p.journal.state.Phase.Removing() {
		return nil
	}
	p.collector.stop()
	if p.collector.ended != nil {
		return nil
	}
	result, err := p.planner().AfterRevocation(ctx, p.journal.state.Incarnation)
	if result.Revoked {
		p.collector.ended = &runResult{Result: result}
	}
	return err
}

// specPoll is how often a kind is looked up again that was not served.
const specPoll = 30 * time.Second

// checkSpec finds the fields that can match nothing.
func (p *pass) checkSpec(ctx context.Context) {
	spec := &p.orders.spec
	var home, target *kube.Catalog
	if tracker := p.tracker(); tracker != nil {
		target = tracker.Current().Catalog()
	}
	for _, maxAge := range []time.Duration{time.Hour, specPoll / 2} {
		if len(spec.Policy().WaitFor) > 0 {
			home, _ = p.ctl.home.Catalog(ctx, maxAge) // without it, the live read of what is awaited fails too
		}
		p.faults = speccheck.Check(spec, home, target)
		if len(p.faults) == 0 {
			break
		}
		p.within(specPoll)
	}
	p.seen.InvalidSafeguard = speccheck.Describe(p.faults, speccheck.IsSafeguard)
}
