package cli

import "github.com/spf13/cobra"

func (a *app) compactCommand() *cobra.Command { return &cobra.Command{Use: "compact", Hidden: true} }
