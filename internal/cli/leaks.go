package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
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
		var cluster *wire.Cluster
		// A mistyped cluster or namespace must not pass for one without leaks.
		if len(args) > 0 {
			filter.Cluster, err = r.locate(args[0])
			if err == nil {
				cluster, err = r.Cluster(r.ctx, filter.Cluster)
			}
		} else if *strict && filter.Cluster.Namespace != "" {
			err = r.needClusterIn(filter.Cluster.Namespace)
		}
		if err != nil {
			return err
		}
		list, err := r.Leaks(r.ctx, *filter)
		if err != nil {
			return err
		}
		if err := checkKind(r, filter, list); err != nil {
			return err
		}
		r.noteScope(*all || len(args) > 0, len(list.Items))
		err = r.out.Leaks(list)
		r.noteKept(cluster)
		if err != nil || !*strict || len(list.Items) == 0 {
			return err
		}
		return exitWith(exitLeft, fmt.Errorf("leaked objects: %d", len(list.Items)))
	})
}

func (r *request) needClusterIn(namespace string) error {
	list, err := r.Clusters(r.ctx, client.Filter{Namespace: &namespace, Limit: 1})
	if err == nil && len(list.Items) == 0 {
		return exitWith(exitNotFound, fmt.Errorf("no cluster is tracked in the namespace %s, so none was checked: name a cluster, or add -A", namespace))
	}
	return err
}

// noteKept says where to find what a removal left on purpose. The cluster may be nil.
func (r *request) noteKept(c *wire.Cluster) {
	if c == nil || !c.Phase.Ended() || !r.out.ForPeople() {
		return
	}
	if kept := c.Objects + c.Released - c.Leaks; kept > 0 {
		r.out.Remark("%d kept on purpose, which is no leak: inventoryd receipt %s", kept, c.Key)
	}
}
