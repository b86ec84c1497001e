package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func (a *app) objectsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "objects [CLUSTER]",
		Short: "List what a cluster's system has created or taken over",
		Long:  "List a cluster's objects in the order they were recorded. A table counts those that are gone, and --all lists them. With no cluster, list those of every cluster.",
		Example: `  inventoryd objects dev --state live
  inventoryd objects dev --kind pc --origin created
  inventoryd objects dev --at 2h
  inventoryd objects -A --origin unproven`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeClusters,
	}
	filter, all := filterFlags(cmd, "listObjects"), allNamespacesFlag(cmd)
	showGone := showGoneFlag(cmd)
	return a.talking(cmd, func(r *request, args []string) error {
		r.out.ShowGone = *showGone || filter.State != "" || filter.Name != ""
		if len(args) == 0 {
			if !filter.At.IsZero() || filter.Incarnation != 0 {
				return usage("--at and --incarnation need a cluster")
			}
			filter.Cluster.Namespace = r.scope(*all)
			list, err := r.Find(r.ctx, *filter)
			if err != nil {
				return err
			}
			if err := checkKind(r, filter, list); err != nil {
				return err
			}
			r.noteScope(*all, len(list.Items))
			return r.out.Objects(list, true)
		}
		key, err := r.locate(args[0])
		if err != nil {
			return err
		}
		list, err := r.Objects(r.ctx, key, *filter)
		if err != nil {
			return err
		}
		if err := checkKind(r, filter, list); err != nil {
			return err
		}
		if !filter.At.IsZero() {
			// An age would mean another moment by then.
			r.out.Resume = "--at " + filter.At.UTC().Format(time.RFC3339Nano)
		}
		return r.out.Objects(list, false)
	})
}
