package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/model"
)

// choose returns the clusters with these names or, given none, those in scope that pass a test.
func (r *request) choose(names []string, all bool, test func(wire.Cluster) bool) (chosen []wire.Cluster, err error) {
	if len(names) == 0 {
		list, err := r.Clusters(r.ctx, client.Filter{Namespace: unlessEmpty(r.scope(all))})
		if err != nil {
			return nil, err
		}
		chosen = slices.DeleteFunc(list.Items, func(c wire.Cluster) bool { return !test(c) })
		r.noteScope(all, len(chosen))
		return chosen, nil
	}
	for _, name := range names {
		key, err := r.locate(name)
		if err != nil {
			return nil, err
		}
		c, err := r.Cluster(r.ctx, key)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chosen, func(earlier wire.Cluster) bool { return earlier.Key == key }) {
			chosen = append(chosen, *c)
		}
	}
	return chosen, nil
}

// callsAtOnce lets the daemon share its reads among plans.
const callsAtOnce = 16

// forEach calls fn for every index up to n, and returns all the errors.
func forEach(n int, fn func(i int) error) error {
	var g errgroup.Group
	g.SetLimit(callsAtOnce)
	errs := make([]error, n)
	for i := range n {
		g.Go(func() error { errs[i] = fn(i); return nil })
	}
	_ = g.Wait() // each error is in its place
	return errors.Join(errs...)
}

func (r *request) removeMany(clusters []wire.Cluster, f removeFlags) error {
	if len(clusters) == 0 {
		r.out.Remark("No removal waits for an approval.")
		return r.out.Changes(nil)
	}
	totals := make([]show.RemovalTotals, len(clusters))
	err := forEach(len(clusters), func(i int) error {
		plan, err := r.Plan(r.ctx, clusters[i].Key, client.Filter{Limit: 1})
		if err == nil {
			totals[i] = show.RemovalTotals{Cluster: plan.Cluster, Phase: plan.Phase, Totals: plan.Totals}
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case f.dryRun:
		return r.out.RemovalTotals(totals, "Nothing was changed.")
	}
	if err := cmp.Or(r.preview().RemovalTotals(totals, ""), r.confirmMany(clusters, f)); err != nil {
		return err
	}
	changed := make([]*wire.Cluster, len(clusters))
	failed := forEach(len(clusters), func(i int) (err error) {
		changed[i], err = r.Remove(r.ctx, clusters[i].Key, f.Remove)
		return err
	})
	if f.wait {
		failed = errors.Join(failed, r.awaitMany(changed, totals, f))
	}
	return errors.Join(r.out.Changes(slices.DeleteFunc(changed, func(c *wire.Cluster) bool { return c == nil })), failed)
}

// confirmMany changes none of them if the daemon is sure to refuse one.
func (r *request) confirmMany(clusters []wire.Cluster, f removeFlags) error {
	for i := range clusters {
		if err := whyNotRemovable(&clusters[i]); err != nil {
			return err
		}
	}
	if f.yes {
		return nil
	}
	question := fmt.Sprintf("Remove these %d clusters, each once its grace period is over", len(clusters))
	if f.Now {
		question = fmt.Sprintf("Remove these %d clusters now", len(clusters))
	}
	if f.StripFinalizers {
		question += ", stripping the finalizers of what is stuck"
	}
	return show.Confirm(r.ctx, r.cmd.InOrStdin(), r.out.Err, question+"?")
}

// awaitMany follows one removal after another, and leaves each cluster as it was last seen. Nil is one that was refused.
func (r *request) awaitMany(clusters []*wire.Cluster, totals []show.RemovalTotals, f removeFlags) error {
	ctx, cancel := withOptionalTimeout(r.ctx, f.timeout)
	defer cancel()
	unfinished := 0
	for i, c := range clusters {
		if c == nil {
			continue
		}
		latest, err := r.Cluster(r.ctx, c.Key) // it has gone on while the others were followed
		if err == nil {
			t := totals[i].Totals
			clusters[i], err = r.follow(ctx, latest, t.Delete+t.Keep, t.Delete)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		if clusters[i].Phase != model.Removed {
			unfinished++
		}
	}
	if unfinished > 0 {
		return exitWith(exitLeft, fmt.Errorf("%d of the removals have not ended in Removed", unfinished))
	}
	return nil
}
