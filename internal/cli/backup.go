package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/store"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Copy a running daemon's store",
		Long:  "Copy a running daemon's store to a file, or to the standard output. A file is verified before it takes the place of an earlier one.",
		Example: `  inventoryd backup inventory.db
  inventoryd backup | gzip > inventory.db.gz`,
		Args: cobra.MaximumNArgs(1),
	}
	printer := outputFlags(cmd)
	a.remote.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := append(args, "-")[0]
		switch {
		case path == "":
			return usage("the backup's file name is empty")
		case path == "-" && cmd.Flags().Changed("output"):
			return usage("-o is the format of the report on a file: name the file as the argument")
		case path == "-" && show.IsTerminal(cmd.OutOrStdout()):
			return usage("a backup is not text: name a file, or redirect the output")
		}
		c, err := a.connect(cmd)
		if err != nil {
			return err
		} else if path == "-" {
			_, err = c.Backup(cmd.Context(), cmd.OutOrStdout())
			return err
		}
		if existing, err := os.Stat(path); err == nil {
			if live, err := os.Stat(store.Path(a.dataDir)); !existing.Mode().IsRegular() || (a.dataDir != "" && err == nil && os.SameFile(existing, live)) {
				return usage("%s is the store itself, or no regular file: name another, or - for the standard output", path)
			}
		}
		summary, err := saveBackup(cmd.Context(), c, path)
		if err != nil {
			return err
		}
		return printReport(printer(), storeReport{Path: path, Summary: &summary}, fmt.Sprintf("Wrote and verified %s: %s", path, describeStore(summary)))
	}
	return cmd
}

func saveBackup(ctx context.Context, c *client.Client, path string) (summary store.Summary, _ error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".backup-")
	if err != nil {
		return summary, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	_, err = c.Backup(ctx, f)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return summary, err
	}
	summary, err = store.Verify(f.Name(), func(error) {})
	if err != nil {
		return summary, fmt.Errorf("the copy was not kept: %w", err)
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return summary, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return summary, err
	}
	return summary, errors.Join(folder.Sync(), folder.Close())
}
