package cli

import "github.com/spf13/cobra"

func (a *app) clustersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "clusters [CLUSTER]",
		Aliases: []string{"cluster"},
		Short:   "List the clusters, or show one with its conditions",
		Example: `  inventoryd clusters -A
  inventoryd clusters --phase Blocked -o wide
  inventoryd clusters dev -o yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeClusters,
	}
	filter, all := filterFlags(cmd, "listClusters"), allNamespacesFlag(cmd)
	return a.talking(cmd, func(r *request, args []string) error {
		if len(args) == 0 {
			filter.Namespace = unlessEmpty(r.scope(*all))
			list, err := r.Clusters(r.ctx, *filter)
			if err != nil {
				return err
			}
			r.noteScope(*all, len(list.Items))
			return r.out.Clusters(list)
		} else if filter.Phase != "" {
			return usage("give either a cluster or --phase")
		}
		key, err := r.locate(args[0])
		if err != nil {
			return err
		}
		cluster, err := r.Cluster(r.ctx, key)
		if err != nil {
			return err
		}
		return r.out.Cluster(cluster)
	})
}

// noteScope keeps an empty list from passing for more than it covers.
func (r *request) noteScope(all bool, items int) {
	if namespace := r.scope(all); namespace != "" && items == 0 && r.out.ForPeople() {
		r.out.Remark("This covers the namespace %s. -A covers all.", namespace)
	}
}
