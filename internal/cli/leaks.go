package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) leaksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leaks [CLUSTER]",
		Short: "List what removals left behind, and not on purpose",
		Example: `  inventoryd leaks -A
  inventoryd leaks dev --reason stuck --exit-code`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeClusters,
	}
	filter, all := filterFlags(cmd, "listLeaks"), allNamespacesFlag(cmd)
	strict := cmd.Flags().Bool("exit-code", false, fmt.Sprintf("exit with %d if there are any", exitLeft))
	return a.talking(cmd, func(r *request, args []string) (err error) {
		filter.Cluster.Namespace = r.scope(*all)
		if len(args) > 0 {
			filter.Cluster, err = r.locate(args[0])
			if err != nil {
				return err
			}
			// A mistyped cluster must not pass for one without leaks.
			if _, err := r.Cluster(r.ctx, filter.Cluster); err != nil {
				return err
			}
		}
		list, err := r.Leaks(r.ctx, *filter)
		if err != nil {
			return err
		}
		r.noteScope(*all || len(args) > 0, len(list.Items))
		if err := r.out.Leaks(list); err != nil || !*strict || len(list.Items) == 0 {
			return err
		}
		return exitWith(exitLeft, fmt.Errorf("leaked objects: %d", len(list.Items)))
	})
}
