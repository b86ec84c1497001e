package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/store"
)

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Put a backup in place of a stopped daemon's store",
		Long: `Verify a backup, and make it the store in --data-dir. A store that was there is
kept beside it. The daemon has to be stopped, and catches up from live state when
it starts. BACKUP may be - for standard input.`,
		Example: `  inventoryd restore --data-dir /var/lib/inventoryd backup.db
  gunzip -c backup.db.gz | inventoryd restore --data-dir /var/lib/inventoryd -`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := outputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || a.dataDir == "" {
			return usage("restore needs --data-dir, and a backup: a file, or - for standard input")
		}
		backup := cmd.InOrStdin()
		if args[0] != "-" {
			f, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("read the backup: %w", err)
			}
			defer func() { _ = f.Close() }()
			backup = f
		}
		summary, previous, err := store.Restore(a.dataDir, backup)
		if err != nil {
			return err
		}
		return printReplaced(printer(), "Restored", storeReport{store.Path(a.dataDir), &summary, previous})
	}
	return cmd
}

func printReplaced(p show.Printer, how string, r storeReport) error {
	lines := []string{fmt.Sprintf("%s %s: %s", how, r.Path, describeStore(*r.Summary))}
	if r.Previous != "" {
		lines = append(lines, "The file that was there is kept as "+r.Previous)
	}
	return printReport(p, r, lines...)
}
