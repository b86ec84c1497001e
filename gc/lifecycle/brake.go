package lifecycle

import (
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/model"
)

// brake notices a mass removal among this daemon's clusters. Each cluster that
// it holds records that in its own state, so the brake itself stores nothing.
type brake struct {
	mu    sync.Mutex
	fleet map[model.Key]phase.Standing
	// held has the LostAt of each loss that was one of too many.
	held map[model.Key]model.Instant
}

func standingOf(state model.ClusterState, spec *v1alpha1.Spec) phase.Standing {
	return phase.Standing{Active: state.Phase == model.Active && spec.GracePeriod() >= phase.BrakeGrace, LostAt: state.LostAt}
}

// load also finds a mass removal that the last process had no time to tell every cluster of.
func (b *brake) load(stored map[model.Key]model.ClusterState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fleet, b.held = map[model.Key]phase.Standing{}, map[model.Key]model.Instant{}
	for key, state := range stored {
		var spec v1alpha1.Spec
		_ = json.Unmarshal([]byte(state.LastSpec), &spec) // with none, the default grace period counts
		b.fleet[key] = standingOf(state, &spec)
	}
	b.engage()
}

// note takes a cluster's standing, and returns the clusters that are held because of it.
func (b *brake) note(key model.Key, standing phase.Standing) []model.Key {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.fleet[key]
	b.fleet[key] = standing
	if standing.LostAt == before.LostAt {
		return nil
	}
	return b.engage()
}

func (b *brake) engage() (newlyHeld []model.Key) {
	for _, key := range phase.MassRemoval(b.fleet) {
		if at := b.fleet[key].LostAt; b.held[key] != at {
			b.held[key], newlyHeld = at, append(newlyHeld, key)
		}
	}
	return newlyHeld
}

// massLoss is Observation.MassLoss.
func (b *brake) massLoss(key model.Key) model.Instant {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held[key]
}

// tellBrake follows each commit.
func (p *pass) tellBrake(before model.ClusterState) {
	if p.seen.Orders == phase.OrdersUnknown {
		return
	}
	state := p.journal.state
	for _, key := range p.ctl.brake.note(p.key, standingOf(state, &p.orders.spec)) {
		p.ctl.wake(key, false)
	}
	if state.Approval == model.Braked && before.Approval != model.Braked {
		p.log.Warn("the removal is held: " + phase.BrakeEngaged)
		p.ctl.events.Event(p.orders.tc, corev1.EventTypeWarning, v1alpha1.ConditionMassRemoval, phase.BrakeEngaged)
	}
}

// forget keeps a recent loss, which still counts.
func (b *brake) forget(key model.Key, now model.Instant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, key)
	if b.fleet[key].LostAt.Add(phase.BrakeWindow) < now {
		delete(b.fleet, key)
	}
}
