package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan CLUSTER",
		Short: "Show what a removal would delete, and why the rest would stay",
		Long:  "Show what a removal would do now. The deletes come first, in the order they would run. Nothing is changed.",
		Example: `  inventoryd plan dev
  inventoryd plan dev --action keep -o wide`,
	}
	filter, showGone := filterFlags(cmd, "getPlan"), showGoneFlag(cmd)
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		r.out.ShowGone = *showGone || filter.Action != "" || filter.Name != ""
		plan, err := r.Plan(r.ctx, key, *filter)
		if err != nil {
			return err
		}
		if err := checkKind(r, filter, &plan.List); err != nil {
			return err
		}
		closing := "Nothing was changed."
		if plan.Cancellable {
			closing += " To stop: inventoryd cancel " + r.nameToChange(key, cmd.Flags().Arg(0))
		} else if plan.Phase == model.Scheduled {
			closing += fmt.Sprintf(" To hold it: kubectl -n %s annotate tc %s %sreview=yes", key.Namespace, key.Name, v1alpha1.HoldPrefix)
		}
		return r.out.Plan(plan, closing)
	})
}

// nameToChange is how a command that changes a cluster has to name it: as it was typed, if that will do.
func (r *request) nameToChange(key model.Key, typed string) string {
	if r.namespace != "" {
		return typed + " -n " + r.namespace
	} else if c, err := r.Cluster(r.ctx, key); err == nil && c.Home {
		return typed
	}
	return key.String()
}
