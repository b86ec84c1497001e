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

// removeFlags are those of remove.
type removeFlags struct {
	wire.Remove
	yes, dryRun, wait bool
	timeout           time.Duration
}

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove CLUSTER... | --waiting",
		Short: "Show the plan, ask, and schedule or approve a cluster's removal",
		Long: `Show the plan, ask, and approve a removal that waits, or schedule that of a cluster that is Pending, has no anchors
or is protected. Any other is removed by deleting its anchor. With --now, this also hurries a removal that is scheduled.

Given several clusters, it shows their totals in place of the plans.`,
		Example: `  inventoryd remove dev
  inventoryd remove dev --now --yes --wait --timeout 10m
  inventoryd remove --waiting -A`,
		ValidArgsFunction: a.completeEveryCluster,
	}
	var f removeFlags
	flags := cmd.Flags()
	flags.BoolVar(&f.Now, "now", false, "skip the grace period")
	flags.BoolVar(&f.StripFinalizers, "strip-finalizers", false, "take third parties' finalizers off what is stuck, so that their cleanup never runs")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only show the plan")
	flags.BoolVar(&f.wait, "wait", false, "follow the removal to its end, and show the receipt")
	durationVar(flags, &f.timeout, "timeout", 0, "stop waiting after this long; the removal goes on")
	waiting, all := flags.Bool("waiting", false, "choose every cluster whose removal waits for an approval"), allNamespacesFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case *waiting == (len(args) > 0):
			return errors.New("remove needs either clusters, as NAME or NAMESPACE/NAME, or --waiting")
		case *all && !*waiting:
			return errors.New("-A goes with --waiting")
		case f.timeout < 0 || (f.timeout > 0 && !f.wait):
			return errors.New("--timeout needs --wait, and a positive duration")
		}
		return nil
	}
	return a.talking(cmd, func(r *request, args []string) error {
		if len(args) == 1 {
			return r.removeOne(args[0], f)
		}
		clusters, err := r.choose(args, *all, func(c wire.Cluster) bool { return c.Waiting })
		if err != nil {
			return err
		}
		return r.removeMany(clusters, f)
	})
}

// preview is where to print what a question is about.
func (r *request) preview() show.Printer {
	if r.out.ForPeople() {
		return r.out
	}
	return show.Printer{Out: r.out.Err, Err: r.out.Err} // a program is reading the other stream
}

func (r *request) removeOne(name string, f removeFlags) error {
	key, err := r.locate(name)
	if err != nil {
		return err
	}
	plan, err := r.Plan(r.ctx, key, client.Filter{})
	if err != nil {
		return err
	} else if f.dryRun {
		return r.out.Plan(plan, "Nothing was changed.")
	}
	before, err := r.Cluster(r.ctx, key)
	if err != nil {
		return err
	}
	if err := r.preview().Plan(plan, ""); err != nil {
		return err
	}
	if !f.yes {
		if err := r.confirmRemoval(before, f.Remove); err != nil {
			return err
		}
	}
	cluster, err := r.Remove(r.ctx, key, f.Remove)
	if err != nil {
		return err
	} else if !f.wait {
		return r.out.Changed(cluster)
	}
	return r.awaitRemoval(cluster, before.Objects+before.Released, plan.Totals.Delete, f.timeout)
}

// whyNotRemovable returns what the daemon would answer, so that nobody is asked in vain.
func whyNotRemovable(c *wire.Cluster) error {
	switch {
	case c.ObserveOnly:
		return exitWith(exitRefused, errors.New("inventoryd only observes: start it without --observe-only (the chart's observeOnly), and run this again"))
	case c.Phase == model.Active && !c.Protected && len(c.Anchors) > 0:
		return exitWith(exitRefused, fmt.Errorf("an anchor of %s is alive: delete it, and the removal follows", c.Key))
	}
	return nil
}

func (r *request) confirmRemoval(c *wire.Cluster, o wire.Remove) error {
	if err := whyNotRemovable(c); err != nil {
		return err
	}
	question := "Remove " + c.String()
	if c.Protected && len(c.Anchors) > 0 {
		question += " and delete its anchors"
	}
	switch {
	case o.Now || c.Phase.Removing() || c.GracePeriod == "0s" || (c.Waiting && time.Until(c.RemoveAt) <= 0):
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
	ctx, cancel := withOptionalTimeout(r.ctx, timeout)
	defer cancel()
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
			state, pause = "Blocked: "+c.Message+". "+c.WayOut, time.Second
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

func withOptionalTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
