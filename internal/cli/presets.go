package cli

import "github.com/spf13/cobra"

func (a *app) presetsCommand() *cobra.Command { return &cobra.Command{Use: "presets", Hidden: true} }
