package cli

import "github.com/spf13/cobra"

func (a *app) uninstallCommand() *cobra.Command {
	return &cobra.Command{Use: "uninstall", Hidden: true}
}
