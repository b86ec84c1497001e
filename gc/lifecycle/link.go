package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// link is the recording of a cluster on its target.
type link struct {
	tracker      *observe.Tracker
	stopWatching func()
	// offered are the connections from which the tracker's was chosen.
	offered []*kube.Conn
	// rules is what the tracker's were compiled from.
	rules string
	// account follows the ServiceAccount behind a credential that is at risk, once that is known.
	account *observe.Follower
}

// targetState is how far one pass has come with the target.
type targetState struct {
	phase.Target
	// err is nil if it is Connected.
	err error
	// found and offered are set if it is Identified.
	found   observe.Target
	offered []*kube.Conn
}

var errNotConnected = errors.New("the target is not connected")

func connectedTo(l *link) targetState {
	return targetState{Target: phase.Target{Link: phase.Connected, ID: l.tracker.ID}}
}

// tracker returns nil unless the pinned target can be used now. An earlier
// link may go on watching meanwhile, but nothing is deleted through it.
func (p *pass) tracker() *observe.Tracker {
	if p.target.Link != phase.Connected || p.link == nil {
		return nil
	}
	return p.link.tracker
}

// linkFits tells whether the link is still the one that the state calls for.
func (p *pass) linkFits() bool {
	return p.link != nil && p.link.tracker.ID == p.journal.state.Target && p.link.rules == p.rulesSource()
}

// connect is the effect of that name.
func (p *pass) connect(ctx context.Context) {
	next, err := p.nextTargetState(ctx)
	if err != nil {
		next = targetState{err: err, Target: phase.Target{Link: phase.Unreachable, Cause: model.Cause(kube.ReasonFor(err)), Error: err.Error()}}
	}
	next.Credential = p.judgeCredential(err)
	p.target = next
}

func (p *pass) nextTargetState(ctx context.Context) (targetState, error) {
	state, spec := p.journal.state, &p.orders.spec
	if p.grantErr != nil {
		return targetState{}, p.grantErr
	}
	if p.target.Link == phase.Identified && p.target.ID == state.Target {
		if err := p.relink(ctx); err != nil {
			return targetState{}, err
		}
		return p.catchUp(ctx)
	}
	// The credential was read before the anchors, and may be that of an earlier incarnation.
	if state.Target == "" && state.Incarnation > 1 && spec.Remote() && p.orders.tc != nil {
		if err := p.grants.Load(ctx, spec); err != nil {
			return targetState{}, err
		}
	}
	if p.needsAnchorsWord() {
		return targetState{}, p.sighting.FieldsErr
	}
	offered, err := p.grants.Targets(spec, state.Server)
	if err != nil {
		return targetState{}, err
	}
	if p.linkServes(ctx, offered) {
		return p.catchUp(ctx)
	}
	found, err := p.grants.Identify(ctx, spec, offered, state.Target, p.ctl.HomeID)
	if err == nil {
		err = access.CheckMember(state.Member, state.LastPin, found.ID, found.Conn.Config.Host)
	}
	return targetState{Target: phase.Target{Link: phase.Identified, ID: found.ID}, err: errNotConnected, found: found, offered: offered}, err
}

// needsAnchorsWord tells whether the target cannot be found, or pinned, without a field of the anchor that could not be read.
func (p *pass) needsAnchorsWord() bool {
	state, secret := p.journal.state, p.grants.TargetSecret()
	if p.sighting.FieldsErr == nil || secret == nil || !secret.Usable || !p.orders.spec.Remote() {
		return false
	}
	lacksAddress := p.orders.spec.Target.Server == "" && p.orders.spec.Target.ServerFromAnchor != "" && state.Server == "" && !secret.FromCopy
	return lacksAddress || (state.Target == "" && len(p.sighting.Live()) > 0)
}

func (p *pass) linkServes(ctx context.Context, offered []*kube.Conn) bool {
	if p.link == nil {
		return false
	}
	t, state := p.link.tracker, p.journal.state
	return slices.Equal(p.link.offered, offered) && t.ID == state.Target && slices.Equal(t.Namespaces, p.orders.spec.Namespaces()) &&
		access.CheckMember(state.Member, state.LastPin, t.ID, t.Conn.Config.Host) == nil &&
		((t.Err() == nil && !p.mayBeRevoked(ctx)) || t.Verify(ctx) == nil)
}

// relink moves the recording to the connection that was found. The old watches
// go on until the new ones have synced, so no birth is missed.
func (p *pass) relink(ctx context.Context) error {
	found, offered := p.target.found, p.target.offered
	if p.link != nil && p.link.tracker.Same(found) {
		p.link.offered = offered
		return p.link.tracker.Verify(ctx)
	}
	session := p.ctl.Hub.Open(found)
	stop, err := session.WatchAll(ctx)
	if err != nil {
		session.Close()
		return err
	}
	p.dropLink()
	tracker, err := session.Track(ctx, p.key, p.compileRules(), observe.Hooks{OnChange: p.objectsChanged, OnHealth: p.inbox.wake})
	if err != nil {
		stop()
		session.Close()
		return err
	}
	p.link = &link{tracker: tracker, stopWatching: stop, offered: offered, rules: p.rulesSource()}
	return nil
}

// catchUp returns once the inventory shows what the watches do, under the present rules.
func (p *pass) catchUp(ctx context.Context) (targetState, error) {
	if rules := p.rulesSource(); rules != p.link.rules {
		p.collector.stop()
		if err := p.link.tracker.SetRules(ctx, p.compileRules()); err != nil {
			return targetState{}, err
		}
		p.link.rules = rules
	}
	if p.collector.running() {
		return connectedTo(p.link), nil // it flushes for itself
	}
	return connectedTo(p.link), p.link.tracker.Flush(ctx)
}

func (p *pass) compileRules() *match.Rules {
	state, spec, tc := p.journal.state, p.orders.spec, p.orders.tc
	spec.Match = slices.Concat(spec.Match, preset.HookRules(state.Hooks))
	rules := match.Compile(p.key, &spec, state.AnchorUIDs)
	rules.Confined = len(p.ctl.Namespaces) > 0 && !spec.Remote() && (tc == nil || tc.Spec.Target == nil)
	rules.ClusterCreated = state.Created
	return rules
}

func (p *pass) rulesSource() string {
	state, spec := p.journal.state, &p.orders.spec
	source, _ := json.Marshal([]any{spec.Match, spec.Policy().DeleteVolumes, state.AnchorUIDs, state.Hooks, state.Created}) // plain data cannot fail to marshal
	return string(source)
}

// hangUp is the effect Disconnect.
func (p *pass) hangUp() {
	if p.link != nil {
		p.inbox.wake() // the sub-reconcilers have yet to hear of it
	}
	p.dropLink()
	if p.orders.tc == nil && p.journal.state.Marks == model.AsRequested {
		p.grants.Close()
	}
}

func (c *cluster) dropLink() {
	c.collector.stop()
	if c.link != nil {
		if c.link.account != nil {
			c.link.account.Stop()
		}
		c.link.tracker.Stop()
		c.link.stopWatching()
		c.link.tracker.Close()
		c.link = nil
	}
}
