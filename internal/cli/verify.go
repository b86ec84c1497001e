package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/store"
)

// storeReport is what the offline commands print as JSON.
type storeReport struct {
	Path string `json:"path"`
	*store.Summary
	// Previous is where the file that was replaced is kept.
	Previous string `json:"previous,omitempty"`
}

// printReport prints the data, or else the lines.
func printReport(p show.Printer, data any, lines ...string) error {
	if !p.ForPeople() {
		return p.Data(data)
	}
	for _, line := range lines {
		p.Say("%s", line)
	}
	return nil
}

func describeStore(s store.Summary) string {
	return fmt.Sprintf("store %s, format %d, clusters: %d, objects: %d, events: %d, %s", s.ID, s.Format, s.Clusters, s.Objects, s.Events, mebibytes(s.Bytes))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.2f MiB", float64(n)/(1<<20)) }

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [BACKUP]",
		Short: "Check a backup, or the store of a stopped daemon",
		Long: `Check a backup, or the store in --data-dir while no daemon runs: its pages, every
checksum, and the views against a replay of the log. It changes nothing. It
prints every fault, and then fails.`,
		Example: `  inventoryd verify backup.db
  inventoryd verify --data-dir /var/lib/inventoryd`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := outputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && a.dataDir == "" {
			return usage("verify needs a backup file, or --data-dir")
		}
		path, isBackup := store.Path(a.dataDir), false
		if len(args) > 0 {
			path, isBackup = args[0], true
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path, isBackup = store.Path(path), false
			}
		}
		faults := []string{}
		summary, err := store.Verify(path, func(fault error) { faults = append(faults, fault.Error()) })
		var damaged *store.DamagedError
		switch {
		case errors.Is(err, store.ErrLocked):
			return fmt.Errorf("%w, or verify a copy from `inventoryd backup`", err)
		case err != nil && !errors.As(err, &damaged):
			return err
		case err != nil && isBackup:
			err = fmt.Errorf("%s is damaged or is no inventoryd store (%w): give `inventoryd restore` another backup", path, damaged.Cause)
		}
		report, lines := storeReport{Path: path}, faults
		if err == nil {
			report.Summary, lines = &summary, []string{fmt.Sprintf("%s is OK: %s", path, describeStore(summary))}
		}
		return cmp.Or(err, printReport(printer(), struct {
			OK bool `json:"ok"`
			storeReport
			Faults []string `json:"faults"`
		}{err == nil, report, faults}, lines...))
	}
	return cmd
}
