package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/store"
)

func (a *app) compactCommand() *cobra.Command {
	var keep store.Retention
	var rebuild bool
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Drop old history from a stopped daemon's store, and shrink its file",
		Long: `Drop the history beyond the retention from the store in --data-dir, and write the
file anew with no free space. Nothing that a plan, a receipt or an open leak needs
is dropped. The daemon has to be stopped, and the volume needs room for the new file.`,
		Example: `  inventoryd compact --data-dir /var/lib/inventoryd
  inventoryd compact --data-dir /var/lib/inventoryd --retain 168h`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.DurationVar(&keep.Age, "retain", store.DefaultRetention.Age, "keep history that no plan, receipt or leak needs for this long")
	flags.Uint64Var(&keep.Events, "retain-events", store.DefaultRetention.Events, "and for at most this many events")
	flags.BoolVar(&rebuild, "rebuild", false, "drop nothing, and fold the views anew from the log; that mends damage which has spared the log")
	cmd.MarkFlagsMutuallyExclusive("rebuild", "retain")
	cmd.MarkFlagsMutuallyExclusive("rebuild", "retain-events")
	printer := outputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path := store.Path(a.dataDir)
		switch {
		case a.dataDir == "":
			return usage("compact needs --data-dir")
		case keep.Age < 0:
			return usage("--retain %s is negative", keep.Age)
		case rebuild:
			summary, previous, err := store.Rebuild(a.dataDir)
			if err != nil {
				return err
			}
			return printReplaced(printer(), "Rebuilt", storeReport{path, &summary, previous})
		}
		before, after, err := store.Compact(cmd.Context(), a.dataDir, keep)
		if err != nil {
			return err
		}
		return printReport(printer(), struct {
			storeReport
			Before store.Summary `json:"before"`
		}{storeReport{Path: path, Summary: &after}, before},
			fmt.Sprintf("Compacted %s from %s to %s, and from %d events to %d.", path, mebibytes(before.Bytes), mebibytes(after.Bytes), before.Events, after.Events))
	}
	return cmd
}
