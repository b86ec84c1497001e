package api

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// VerdictOf converts one.
func VerdictOf(v plan.Verdict) wire.Verdict {
	out := wire.Verdict{
		Ref: v.Ref, Origin: v.Origin, Action: v.Action, Reason: v.Reason, Detail: v.Detail, Orphan: v.Orphan, Anchor: v.Anchor,
		Parent: v.Parent, KeptFor: v.KeptFor,
	}
	if taker := v.Taker(); taker != nil {
		out.TakenBy = new(taker.Ref())
	}
	if v.Unrecorded {
		out.Origin = ""
	}
	for _, m := range v.TakesAlong {
		out.TakesAlong = append(out.TakesAlong, m.Ref())
	}
	if v.Guard.Reason != "" {
		out.Guard = &wire.Guard{Reason: v.Guard.Reason, Detail: v.Guard.Detail}
	}
	if v.GoesWith != nil {
		out.GoesWith = new(v.GoesWith.Ref())
		out.Detail += "; but Kubernetes will delete it along with the anchor " + out.GoesWith.String()
	}
	return out
}

// plan pages through one snapshot, since a verdict depends on every other.
func (c *call) plan() (any, error) {
	q := &c.query
	id, whole := q.from.of, c.plans.get(q.from.of)
	if q.token == "" {
		var err error
		whole, err = c.makePlan()
		if err != nil {
			return nil, err
		}
	} else if whole == nil || whole.Cluster != c.key || q.from.position > uint64(len(whole.Items)) {
		return nil, problem(http.StatusGone, "that plan has expired: ask for its first page again")
	}
	page := *whole
	page.Items = whole.Items[q.from.position:]
	if len(page.Items) > q.limit {
		if q.token == "" {
			id = c.plans.put(whole)
		}
		page.Items, page.Continue = page.Items[:q.limit], q.next(q.from.position+uint64(q.limit), id)
	}
	return page, nil
}

// plansAtOnce bounds the memory that plans take while they are made. Further ones wait.
const plansAtOnce = 16

func (c *call) makePlan() (*wire.Plan, error) {
	select {
	case c.planning <- struct{}{}:
		defer func() { <-c.planning }()
	case <-c.r.Context().Done():
		return nil, c.r.Context().Err()
	}
	verdicts, err := c.controller.Plan(c.r.Context(), c.key)
	if err != nil {
		return nil, err
	}
	cluster, err := c.stored()
	if err != nil {
		return nil, err
	}
	if _, err := c.resolveKind(c.key); err != nil {
		return nil, err
	}
	now, q := c.describe(cluster), &c.query
	whole := &wire.Plan{
		Cluster: c.key, Phase: now.Phase, Incarnation: now.Incarnation, Message: now.Message, WayOut: now.WayOut, RemoveAt: now.RemoveAt, Policy: now.Policy,
		Cancellable: cluster.Request != nil && (now.Phase == model.Scheduled || now.Phase.Removing()),
	}
	whole.Items = []wire.Verdict{}
	judged := make(map[string]bool, len(verdicts))
	add := func(v wire.Verdict, plural string) {
		if judged[v.UID] {
			return
		}
		judged[v.UID] = true
		whole.Totals.Add(v.Action)
		if q.Names(v.Ref, plural) && allows(q.action, v.Action) && allows(q.reason, v.Reason) {
			whole.Items = append(whole.Items, v)
		}
	}
	for _, v := range verdicts {
		add(VerdictOf(v), v.Resource)
	}
	err = c.each(store.Filter{State: model.Gone, Incarnation: cluster.Incarnation}, func(r *model.Record) {
		add(wire.Verdict{Ref: r.Ref, Origin: r.Origin, Action: model.None, Parent: r.Parent}, r.Resource)
	})
	warnOfKind(q, &whole.List)
	return whole, err
}

// The bounds on the plans that are being paged through. The newest is always kept.
const (
	snapshotsKept = 64
	verdictsKept  = 500_000
	snapshotIdle  = time.Minute
)

type snapshot struct {
	id     uint64
	plan   *wire.Plan
	expiry *time.Timer
}

// snapshots holds plans, the one that was used last at the end.
type snapshots struct {
	mu   sync.Mutex
	kept []snapshot
}

func (s *snapshots) put(p *wire.Plan) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := rand.Uint64() // so that a token from before a restart finds nothing
	s.kept = append(s.kept, snapshot{id, p, time.AfterFunc(snapshotIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kept = slices.DeleteFunc(s.kept, func(k snapshot) bool { return k.id == id })
	})})
	verdicts := 0
	for _, k := range s.kept {
		verdicts += len(k.plan.Items)
	}
	for len(s.kept) > snapshotsKept || (len(s.kept) > 1 && verdicts > verdictsKept) {
		verdicts -= len(s.kept[0].plan.Items)
		s.kept[0].expiry.Stop()
		s.kept = slices.Delete(s.kept, 0, 1)
	}
	return id
}

func (s *snapshots) get(id uint64) *wire.Plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.kept, func(k snapshot) bool { return k.id == id })
	if i < 0 {
		return nil
	}
	found := s.kept[i]
	found.expiry.Reset(snapshotIdle)
	s.kept = append(slices.Delete(s.kept, i, i+1), found)
	return found.plan
}
