package lifecycle

import (
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// observeUntracked is for an inventory with no TrackedCluster of this daemon's. A
// credential ends with the TrackedCluster that it was granted to, so it is used only
// to take inventoryd's marks off. inventoryd's own identity goes on watching.
func (p *pass) observeUntracked(ctx context.Context) error {
	state, spec := p.journal.state, &p.orders.spec
	cluster, err := p.journal.read()
	if err != nil {
		return err
	}
	handedOff := state.Tracking == model.HandedOff || p.seen.Orders == phase.OrdersReassigned
	justNow := state.Tracking == model.Tracked || (handedOff && state.Tracking != model.HandedOff)
	marked := state.Request != nil || state.Marks != model.AsRequested
	watches := !handedOff && p.usesOwnIdentity() && cluster.Remaining() > 0 && !state.Phase.Ended()
	switch {
	case state.Resource == "":
		return nil
	case !justNow && !marked && !watches:
		p.disconnect()
		p.grantErr = errNoCredential
		p.lookAtAnchors(ctx)
		if !handedOff && state.Anchoring != model.Unseen && !state.Phase.Ended() && cluster.Remaining() > 0 && cluster.Leaks == 0 {
			p.lookForEviction(ctx)
		}
		return nil
	case state.LastSpec == "":
		p.grantErr = errNoCredential
	case justNow && p.link == nil && len(spec.Policy().Guard) > 0:
		p.grantErr = p.grants.Load(ctx, spec) // it was deleted while no daemon ran, and the guard's policy is on the target
	default:
		p.grantErr = p.grants.LoadIdentity(ctx, spec)
	}
	p.lookAtAnchors(ctx)
	if justNow && p.link != nil && !handedOff {
		p.target = connectedTo(p.link)
	}
	return nil
}

var errNoCredential = &access.Refusal{Reason: access.NotGranted, Message: "it has no TrackedCluster, and so no credential"}

// lookForEviction is for anchors that inventoryd may no longer read. They are
// gone all the same once the namespace that held them all is.
func (p *pass) lookForEviction(ctx context.Context) {
	p.within(pace.Relaxed(time.Since(p.orders.lastGiven)))
	reader := p.anchorReader()
	var namespaces []string
	for i := range reader.Specs {
		a, _ := reader.Resolve(ctx, i, time.Hour) // it then has no namespace
		namespaces = append(namespaces, a.Namespace)
	}
	namespaces = slices.Compact(namespaces)
	if len(namespaces) != 1 || namespaces[0] == "" {
		return
	}
	if gone, _ := reader.NamespaceGone(ctx, namespaces[0]); gone {
		p.evicted = namespaces[0]
		p.seen.Anchors = phase.Anchors{Attempt: phase.Attempt{Outcome: phase.Succeeded}, Departure: phase.Deleted, Notes: p.journal.state.AnchorNotes}
	}
}
