package cli

import (
	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/model"
)

func (a *app) cancelCommand() *cobra.Command {
	return a.onCluster(&cobra.Command{
		Use:     "cancel CLUSTER",
		Short:   "Call off a removal",
		Long:    "Call off a removal while the anchors are still there. Once they are gone, annotate the TrackedCluster with hold.inventoryd.dev/NAME instead.",
		Example: "  inventoryd cancel dev",
	}, func(r *request, key model.Key, _ []string) error {
		cluster, err := r.Cancel(r.ctx, key)
		if err != nil {
			return err
		}
		return r.out.Changed(cluster)
	})
}

func (a *app) abandonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "abandon CLUSTER",
		Short:   "Give up a blocked removal, and keep the list of what is left",
		Long:    "End a removal that is Collecting or Blocked. What is left counts as leaked, and `inventoryd remove` can take it up again.",
		Example: "  inventoryd abandon dev",
	}
	acceptYes(cmd)
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		cluster, err := r.Abandon(r.ctx, key)
		if err != nil {
			return err
		}
		return r.out.Changed(cluster)
	})
}

// acceptYes lets a script pass --yes to a command that never asks.
func acceptYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "")
	cmd.Flags().Lookup("yes").Hidden = true
}
