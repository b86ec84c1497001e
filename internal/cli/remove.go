package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove CLUSTER",
		Short: "Show the plan, ask, and schedule a cluster's removal",
		Long: `Show the plan, ask, and schedule the removal of a cluster that is Pending, has no anchors or is protected.
Any other is removed by deleting its anchor. With --now, this also hurries a removal that is scheduled.`,
		Example: `  inventoryd remove dev
  inventoryd remove dev --now --yes --wait --timeout 10m`,
	}
	var o wire.Remove
	flags := cmd.Flags()
	flags.BoolVar(&o.Now, "now", false, "skip the grace period")
	flags.BoolVar(&o.StripFinalizers, "strip-finalizers", false, "take third parties' finalizers off what is stuck, so that their cleanup never runs")
	yes := flags.BoolP("yes", "y", false, "do not ask")
	dryRun := flags.Bool("dry-run", false, "only show the plan")
	wait := flags.Bool("wait", false, "follow the removal to its end, and show the receipt")
	timeout := flags.Duration("timeout", 0, "stop waiting after this long; the removal goes on")
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		if *timeout < 0 || (*timeout > 0 && !*wait) {
			return usage("--timeout needs --wait, and a positive duration")
		}
		plan, err := r.Plan(r.ctx, key, client.Filter{})
		if err != nil {
			return err
		} else if *dryRun {
			return r.out.Plan(plan, "Nothing was changed.")
		}
		before, err := r.Cluster(r.ctx, key)
		if err != nil {
			return err
		}
		preview := r.out
		if !preview.ForPeople() {
			preview = show.Printer{Out: r.out.Err} // a program is reading the other stream
		}
		if err := preview.Plan(plan, ""); err != nil {
			return err
		}
		if !*yes {
			if err := r.confirmRemoval(before, o); err != nil {
				return err
			}
		}
		cluster, err := r.Remove(r.ctx, key, o)
		if err != nil {
			return err
		} else if !*wait {
			return r.out.Changed(cluster)
		}
		return r.awaitRemoval(cluster, before.Objects+before.Released, plan.Totals.Delete, *timeout)
	})
}

func (r *request) confirmRemoval(c *wire.Cluster, o wire.Remove) error {
	if c.Phase == model.Active && !c.Protected && len(c.Anchors) > 0 {
		// The daemon would refuse, so there is nothing to ask.
		return exitWith(exitRefused, fmt.Errorf("an anchor of %s is alive: delete it, and the removal follows", c.Key))
	}
	question := "Remove " + c.String()
	if c.Protected && len(c.Anchors) > 0 {
		question += " and delete its anchors"
	}
	switch {
	case o.Now || c.Phase.Removing() || c.GracePeriod == "0s":
		question += " now"
	case c.Phase == model.Scheduled:
		question += " as scheduled"
	case c.GracePeriod != "":
		question += " in " + c.GracePeriod
	}
	if o.StripFinalizers {
		question += ", stripping the finalizers of what is stuck"
	}
	return show.Confirm(r.ctx, r.cmd.InOrStdin(), r.out.Err, question+"?")
}

// awaitRemoval follows a removal that has some deletes to make among some objects.
func (r *request) awaitRemoval(c *wire.Cluster, objects, deletes int, timeout time.Duration) error {
	ctx := r.ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	c, err := r.follow(ctx, c, objects, deletes)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded) && err != nil:
		return exitWith(exitLeft, fmt.Errorf("stopped waiting after %s, and the removal goes on: %s", timeout, r.out.Standing(c)))
	case r.ctx.Err() != nil:
		return exitWith(exitLeft, errors.New("stopped waiting, and the removal goes on"))
	case err != nil:
		return err
	case !c.Phase.Ended():
		return exitWith(exitLeft, fmt.Errorf("the removal was called off: %s", r.out.Standing(c)))
	}
	receipt, err := r.Receipt(r.ctx, c.Key, client.Filter{Incarnation: c.Incarnation})
	if err != nil {
		return err
	}
	if err := r.out.Receipt(receipt); err != nil || c.Phase == model.Removed {
		return err
	}
	return exitWith(exitLeft, fmt.Errorf("the removal of %s was abandoned", c.Key))
}

// follow returns the cluster as it was last seen. A removal outlasts a restart of the daemon, and so does this.
func (r *request) follow(ctx context.Context, c *wire.Cluster, objects, deletes int) (*wire.Cluster, error) {
	progress := show.NewProgress(r.out.Err)
	defer progress.Close()
	for state := ""; ; {
		pause := 250 * time.Millisecond
		switch {
		case state != "":
		case c.Phase == model.Scheduled && time.Until(c.RemoveAt) > time.Second:
			state, pause = "Scheduled for "+c.RemoveAt.Format(time.RFC3339), time.Second
		case c.Phase == model.Blocked:
			state, pause = "Blocked: "+c.Message, time.Second
		default:
			state = string(c.Phase)
		}
		progress.Set(objects-c.Objects-c.Released, deletes, state)
		if !c.Tracked || (c.Phase != model.Scheduled && !c.Phase.Removing()) {
			return c, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return c, ctx.Err()
		}
		switch latest, err := r.Cluster(ctx, c.Key); {
		case err == nil:
			c, state = latest, ""
		case client.Transient(err):
			state = "Waiting for the daemon to answer"
		default:
			return c, err
		}
	}
}
