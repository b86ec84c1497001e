package lifecycle

import (
	"cmp"

	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/collect"
)

// planner describes the cluster to gc/collect. It is safe on any goroutine.
func (p *pass) planner() collect.Planner {
	spec := &p.orders.spec
	planner := collect.Planner{Store: p.ctl.Store, Cluster: p.key, Removal: spec.Policy(), Tracker: p.tracker()}
	if p.sighting.Err == nil {
		planner.Anchors.Objects = p.sighting.All()
		planner.Anchors.Delete = p.orders.tc != nil && spec.Protected() && len(p.sighting.Live()) > 0
	}
	for _, secret := range p.grants.Secrets() {
		planner.Anchors.Credentials = append(planner.Anchors.Credentials, secret.Name)
	}
	tracker := planner.Tracker
	if tracker == nil {
		return planner.OutOfReach(cmp.Or(p.target.err, errNotConnected))
	}
	local := !spec.Remote() || tracker.ID == p.ctl.HomeID
	planner.OtherOwner = otherOwners{ctl: p.ctl, self: p.key, tracker: tracker, local: local, ended: p.journal.state.Phase.Ended()}.of
	if local {
		planner.Home, planner.OwnIdentity = p.ctl.Namespace, tracker.Conn == p.ctl.Home
		planner.Anchors.Selects = anchor.SelectorsOf(spec.Anchors, p.key.Namespace).Selects
	}
	return planner
}
