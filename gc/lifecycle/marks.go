package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// mark is the effect of that name. Removing the label calls the removal off.
func (p *pass) mark(ctx context.Context) {
	var err error
	for _, m := range p.sighting.Live() {
		if !m.MarkedForRemoval && !slices.Contains(p.journal.state.Request.Labelled, m.UID) {
			err = errors.Join(err, anchor.Label(ctx, p.grants.Identity(), m))
		}
	}
	if err != nil {
		p.log.Warn("an anchor could not be marked for removal", "error", err)
	}
	p.marking.note(err)
	p.seen.Marking = p.marking.Attempt
	p.lookAtAnchors(ctx)
}

// deleteAnchors is the effect of that name. The first anchor gets a finalizer
// beforehand, which keeps it, and what it owns, until the removal has ended.
func (p *pass) deleteAnchors() {
	if len(p.inbox.commands) > 0 {
		return
	}
	first, identity := p.sighting.Objects[0], p.grants.Identity()
	alive := slices.IndexFunc(first, func(m *model.Meta) bool { return !m.Terminating })
	if alive >= 0 && !slices.ContainsFunc(first, anchor.Held) {
		p.deleting.note(anchor.AddFinalizer(p.fenced, identity, first[alive]))
		if p.deleting.Outcome == phase.Succeeded {
			p.inbox.wake()
		}
	} else {
		p.deleting.note(p.executor(p.planner(), p.permit(), collect.Options{Save: p.save()}).DeleteAnchors(p.fenced, p.home(identity)))
	}
	p.retry()
}

// home opens no more than the anchor's namespace, since every kind in it is listed.
func (p *pass) home(identity *kube.Conn) collect.Home {
	return collect.Home{Conn: identity, Namespace: p.ctl.Namespace, Open: func(namespace string) *observe.Session {
		return p.ctl.Hub.Open(observe.Target{Conn: identity, Namespaces: strings.Fields(namespace), ID: p.ctl.HomeID, Witness: p.ctl.Home})
	}}
}

// unmark is the effect of that name.
func (p *pass) unmark(ctx context.Context) {
	p.unmarking.note(p.takeMarksOff(ctx))
	if p.unmarking.Outcome == phase.Succeeded {
		p.inbox.wake()
		return
	}
	p.retry()
	if p.unmarking.failures == patience {
		p.log.Warn("inventoryd's label or finalizer could not be taken off an anchor", "error", p.unmarking.Error)
	}
}

func (p *pass) takeMarksOff(ctx context.Context) error {
	state, spec := p.journal.state, &p.orders.spec
	if state.LastSpec == "" || p.grants.CheckReach(spec) != nil {
		return nil // it never had a credential with which to put any on
	}
	err := p.sighting.Err
	if err == nil {
		anchors := p.markedAmong(p.sighting.All(), true)
		if err := p.checkShared(anchors); err != nil {
			return err
		}
		if err := p.spareDependents(ctx, anchors); err != nil {
			return err
		}
		err = unmarkAll(ctx, p.grants.Identity(), anchors)
	}
	if !access.Lost(spec, err) {
		return err
	}
	// The cluster's identity is gone, as when its namespace is being deleted. inventoryd's
	// own stands in, since a finalizer that stayed would hold that namespace for ever.
	reader := p.anchorReader()
	reader.Identity = p.ctl.Home
	reading := reader.ReadOnce(ctx)
	if kube.Denied(reading.Err) {
		return nil
	}
	anchors := p.markedAmong(reading.All(), p.grants.Trusted())
	if err := p.checkShared(anchors); err != nil {
		return err
	}
	return errors.Join(reading.Err, unmarkAll(ctx, p.ctl.Home, anchors))
}

// markedAmong returns the anchors that this cluster has marked, and those that have the finalizer in its namespace or, if anywhere is set, in any.
func (p *pass) markedAmong(anchors []*model.Meta, anywhere bool) []*model.Meta {
	return slices.DeleteFunc(anchors, func(m *model.Meta) bool {
		held := anchor.Held(m) && (anywhere || m.Namespace == p.key.Namespace)
		return !held && !slices.Contains(p.journal.state.MarkedAnchors, m.UID)
	})
}

var errSharedAnchor = fmt.Errorf("%w: another cluster's removal rests on the same anchor", errOrdersChanged)

// checkShared leaves an anchor's one finalizer on while another cluster's removal rests on it.
// A cluster that lives on takes it off all the same, which calls that removal off too.
func (p *pass) checkShared(anchors []*model.Meta) error {
	if state := p.journal.state; state.Tracking == model.Tracked && !state.Phase.Ended() {
		return nil
	}
	return p.ctl.Store.View(func(tx *store.Tx) error {
		for other := range tx.Clusters("", model.Key{}) {
			restsOn := func(m *model.Meta) bool { return anchor.Held(m) && slices.Contains(other.Request.Anchors, m.UID) }
			underWay := other.Key != p.key && other.Tracking == model.Tracked && other.Request != nil && !other.Phase.Ended()
			if underWay && slices.ContainsFunc(anchors, restsOn) {
				return errSharedAnchor
			}
		}
		return nil
	})
}

func (p *pass) spareDependents(ctx context.Context, anchors []*model.Meta) error {
	planner := p.planner()
	planner.Anchors.Objects = slices.DeleteFunc(slices.Clone(anchors), func(m *model.Meta) bool { return !anchor.Held(m) || !m.Terminating })
	if len(planner.Anchors.Objects) == 0 || p.journal.state.Access == model.Revoked {
		return nil
	}
	return p.executor(planner, leasePermit{&p.ctl.lease}, collect.Options{}).SpareDependents(ctx, p.home(p.grants.Identity()))
}

func unmarkAll(ctx context.Context, identity *kube.Conn, anchors []*model.Meta) (err error) {
	for _, m := range anchors {
		err = errors.Join(err, anchor.Unmark(ctx, identity, m))
	}
	return err
}
