package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget CLUSTER... | --removed-before AGE",
		Short: "Drop the history of finished clusters",
		Long: `Show what would be dropped, ask, and drop a finished cluster's records, events, receipts and saved manifests.
That cannot be undone. A cluster that still has objects is refused, since nothing would say any more why they are there.`,
		Example: `  inventoryd forget dev
  inventoryd forget --removed-before 90d -A`,
		ValidArgsFunction: a.completeEveryCluster,
	}
	var before time.Time
	flags := cmd.Flags()
	flags.Var(parser{"age", func(value string) (err error) { before, err = parseMoment(value, time.Now()); return err }},
		"removed-before", "choose every cluster whose removal ended longer ago than this, as in 90d, or before a date")
	yes, dryRun, all := flags.BoolP("yes", "y", false, "do not ask"), flags.Bool("dry-run", false, "only show what would be dropped"), allNamespacesFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if before.IsZero() == (len(args) == 0) {
			return errors.New("forget needs either clusters, as NAME or NAMESPACE/NAME, or --removed-before")
		}
		return nil
	}
	return a.talking(cmd, func(r *request, args []string) error {
		clusters, err := r.choose(args, *all, func(c wire.Cluster) bool {
			n := len(c.Removals)
			return c.Phase.Ended() && n > 0 && c.Removals[n-1].EndedAt.Before(before)
		})
		if err != nil {
			return err
		}
		dropped, err := r.forget(clusters, true, len(args) == 0)
		switch {
		case err != nil:
			return err
		case *dryRun || len(dropped) == 0:
			return r.out.Forgotten(dropped, "Nothing was changed.")
		case !*yes:
			question := fmt.Sprintf("Forget %d clusters, for good?", len(dropped))
			if err := r.preview().Forgotten(dropped, ""); err != nil {
				return err
			}
			if err := show.Confirm(r.ctx, r.cmd.InOrStdin(), r.out.Err, question); err != nil {
				return err
			}
		}
		shown := map[model.Key]bool{}
		for _, f := range dropped {
			shown[f.Cluster] = true
		}
		dropped, err = r.forget(slices.DeleteFunc(clusters, func(c wire.Cluster) bool { return !shown[c.Key] }), false, false)
		return errors.Join(r.out.Forgotten(dropped, fmt.Sprintf("Forgot %d clusters.", len(dropped))), err)
	})
}

// forget returns what was dropped, or would be. If lenient, it passes over a cluster that is refused, and says so.
func (r *request) forget(clusters []wire.Cluster, dryRun, lenient bool) (dropped []wire.Forgotten, _ error) {
	replies, refusals := make([]*wire.Forgotten, len(clusters)), make([]error, len(clusters))
	err := forEach(len(clusters), func(i int) (err error) {
		replies[i], err = r.Forget(r.ctx, clusters[i].Key, dryRun)
		if lenient && client.Status(err) == http.StatusConflict {
			refusals[i] = err
			return nil
		}
		return err
	})
	for i, reply := range replies {
		if refusals[i] != nil {
			r.out.Remark("Passed over: %v.", refusals[i])
		} else if reply != nil {
			dropped = append(dropped, *reply)
		}
	}
	return dropped, err
}
