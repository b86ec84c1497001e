package cli

import (
	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/model"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events CLUSTER",
		Short: "List or follow what happened to a cluster and its objects, and who did it",
		Example: `  inventoryd events dev --type PhaseChanged
  inventoryd events dev --after 1200 --watch -o json`,
	}
	filter := filterFlags(cmd, "listEvents")
	watch := cmd.Flags().BoolP("watch", "w", false, "go on with new events, across restarts of the daemon")
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		if !*watch {
			list, err := r.Events(r.ctx, key, *filter)
			if err != nil {
				return err
			}
			if err := checkKind(r, filter, list); err != nil {
				return err
			}
			return r.out.Events(list)
		}
		emit, seen := r.out.EventStream(), 0
		for e, err := range r.Watch(r.ctx, key, *filter) {
			if r.ctx.Err() != nil {
				break // a signal is how a watch ends
			} else if err == nil {
				err = emit(e)
			}
			seen++
			if err != nil || seen == filter.Limit {
				return err
			}
		}
		return nil
	})
}
