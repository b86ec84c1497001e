package mirror

import (
	"cmp"
	"context"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// deletion is a worker's request to delete a copy.
type deletion struct {
	name model.Ref
	uid  string
	// source is what replaces the copy, or nil if it has no source.
	source *object
	// kept is true if the plan refused last time.
	kept bool

	// The answer is set before done is closed. With neither, the DELETE was accepted.
	stays   *plan.Keep
	problem *problem
	done    chan struct{}
}

// delete has a copy deleted with the next batch, or says why the plan keeps it.
func (t *task) delete(ctx context.Context, uid string) (*plan.Keep, *problem) {
	if t.latest.Load().Inventory == model.LacksReleases && !t.record.Born {
		return &plan.Keep{Reason: model.ReasonReleased, Detail: "the store lacks some releases, and this may be one: if not, delete it by hand"}, nil
	}
	d := &deletion{name: t.name, uid: uid, source: t.source, kept: t.kept, problem: changedMeanwhile, done: make(chan struct{})}
	t.deletions <- d // it has room for every worker
	select {
	case <-d.done:
		t.kept = d.stays != nil
		return d.stays, d.problem
	case <-ctx.Done():
		return nil, problemOf(t.name, ctx.Err())
	}
}

// gathering is how long a batch waits for company. Each costs a fresh read of both clusters.
const gathering = 50 * time.Millisecond

func (c *copier) reap(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-c.deletions:
			pace.Sleep(ctx, gathering)
			batch := []*deletion{first}
			for len(c.deletions) > 0 {
				batch = append(batch, <-c.deletions)
			}
			for _, replacing := range []bool{true, false} {
				some := slices.DeleteFunc(slices.Clone(batch), func(d *deletion) bool { return (d.source != nil) != replacing })
				planner := c.planner()
				planner.IgnoreNeeds = replacing
				c.deleteBatch(ctx, planner, some)
				for _, d := range some {
					close(d.done)
				}
			}
		}
	}
}

func (c *copier) deleteBatch(ctx context.Context, planner collect.Planner, batch []*deletion) {
	due := map[string]*deletion{}
	for _, d := range batch {
		due[d.uid] = d
	}
	if slices.ContainsFunc(batch, func(d *deletion) bool { return d.kept }) {
		dropStillKept(ctx, planner, due)
	}
	if len(due) == 0 {
		return
	}
	// The watch may lag, or be broken and not know it.
	now, err := c.readSource(ctx)
	uids := map[string]bool{}
	for uid, d := range due {
		if err != nil {
			d.problem = passing(unreachable, "its copy stays until the source can be read")
		} else if sameVersion(now.sources[d.name], d.source) {
			uids[uid] = true
		}
	}
	if len(uids) == 0 {
		return
	}
	result, err := c.execute(ctx, planner.Only(uids))
	for uid := range uids {
		d := due[uid]
		d.problem = nil
		if failure := cmp.Or(err, result.Errors[uid]); failure != nil {
			d.problem = problemOf(d.name, failure)
		}
	}
	for _, v := range result.Verdicts {
		switch d := due[v.UID]; {
		case !uids[v.UID] || v.Action != model.Keep || d.problem != nil || (v.Live != nil && v.Live.Terminating):
		case result.Blocked != nil && v.Reason == model.ReasonStuck:
			d.problem = passing(contested, v.Detail)
		default:
			d.stays = new(v.Keep)
		}
	}
}

// execute waits only a moment for what it deletes to go.
func (r *run) execute(ctx context.Context, planner collect.Planner) (collect.Result, error) {
	s := r.latest.Load()
	return collect.NewExecutor(planner, s.Permit, collect.Options{StuckAfter: time.Second, Save: s.Save, OnDelete: s.OnDelete}).Run(ctx)
}

// reapOrphans deletes what an interrupted delete of a copy has orphaned and left.
func (r *run) reapOrphans(ctx context.Context) {
	for next := time.Second; pace.Sleep(ctx, next); next = resync {
		planner := r.planner().Only(nil)
		if found, _ := planner.HasOrphans(); !found {
			continue
		}
		if verdicts, _ := planner.Preview(ctx); len(plan.Deletes(verdicts)) > 0 {
			_, _ = r.execute(ctx, planner) // what is left is found again
		}
	}
}

// dropStillKept answers, from the watches alone, for the copies that go on being
// kept. A class may stay in use for months.
func dropStillKept(ctx context.Context, planner collect.Planner, due map[string]*deletion) {
	uids := map[string]bool{}
	for uid := range due {
		uids[uid] = true
	}
	verdicts, _ := planner.Only(uids).Preview(ctx) // without a preview, the real plan answers
	for _, v := range verdicts {
		if d := due[v.UID]; d != nil && d.kept && v.Action == model.Keep {
			d.stays, d.problem = new(v.Keep), nil
			delete(due, v.UID)
		}
	}
}

func sameVersion(a, b *object) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.GetUID() == b.GetUID() && a.GetResourceVersion() == b.GetResourceVersion()
}
