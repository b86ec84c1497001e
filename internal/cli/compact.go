package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/store"
)

func (a *app) compactCommand() *cobra.Command {
	var keep store.Retention
	var rebuild bool
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Shrink a stopped daemon's store, and drop old history if asked",
		Long: `Write the store in --data-dir anew with no free space. History is dropped only
beyond --retain or --retain-events, and never what a plan, a receipt or an open leak
needs. The daemon has to be stopped, and the volume needs room for the new file.`,
		Example: `  inventoryd compact --data-dir /var/lib/inventoryd
  inventoryd compact --data-dir /var/lib/inventoryd --retain 168h`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	durationVar(flags, &keep.Age, "retain", 0, "drop history that is older than this; by default, none")
	flags.Uint64Var(&keep.Events, "retain-events", 0, "drop history that is further back than this many events; by default, none")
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
		// The daemon's own retention is not known here, so a flag that is left out sets no limit.
		if !flags.Changed("retain") {
			keep.Age = math.MaxInt64
		}
		if !flags.Changed("retain-events") {
			keep.Events = math.MaxUint64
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
