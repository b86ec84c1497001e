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
	var path string
	cmd := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Copy a running daemon's store",
		Long:  "Copy a running daemon's store to a file, or to the standard output. A file is verified before it takes the place of an earlier one.",
		Example: `  inventoryd backup inventory.db
  inventoryd backup | gzip > inventory.db.gz`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && setOnce(&path, args[0]) != nil {
				return usage("backup takes one file")
			}
			piped := path == "" || path == "-"
			if piped && show.IsTerminal(cmd.OutOrStdout()) {
				return usage("a backup is not text: name a file, or redirect the output")
			}
			c, err := a.connect(cmd)
			if err != nil {
				return err
			} else if piped {
				_, err = c.Backup(cmd.Context(), cmd.OutOrStdout())
				return err
			}
			if existing, err := os.Stat(path); err == nil {
				if live, err := os.Stat(store.Path(a.dataDir)); !existing.Mode().IsRegular() || (a.dataDir != "" && err == nil && os.SameFile(existing, live)) {
					return usage("%s is the store itself, or no regular file: name another, or - for the standard output", path)
				}
			}
			size, err := saveBackup(cmd.Context(), c, path)
			if err == nil {
				cmd.Printf("Wrote and verified %s (%d bytes).\n", show.Text(path), size)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the same as FILE")
	a.remote.add(cmd)
	return cmd
}

func saveBackup(ctx context.Context, c *client.Client, path string) (int64, error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".backup-")
	if err != nil {
		return 0, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	size, err := c.Backup(ctx, f)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return 0, err
	}
	if _, err := store.Verify(f.Name(), func(error) {}); err != nil {
		return 0, fmt.Errorf("the copy was not kept: %w", err)
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return 0, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	return size, errors.Join(folder.Sync(), folder.Close())
}
