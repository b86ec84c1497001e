package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/internal/version"
	"inventoryd.dev/inventoryd/migrations"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the store format that it writes",
		Example: "  inventoryd version",
		Args:    cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			cmd.Printf("inventoryd %s, store format %d, %s %s/%s\n", version.String(), migrations.Current(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
