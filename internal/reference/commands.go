package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"inventoryd.dev/inventoryd/internal/cli"
)

func commands(p *page) error {
	root := cli.New()
	all := descendants(root)
	p.block("# Commands and flags")
	if root.Long != "" {
		p.block("```text\n%s\n```", root.Long)
	}
	p.table("Command", "What it does")
	for _, cmd := range all {
		p.row("["+code(cmd.CommandPath())+"](#"+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+")", cmd.Short)
	}
	p.block("## Flags of every command")
	p.flags(root.PersistentFlags())
	for _, cmd := range all {
		p.block("## %s", cmd.CommandPath())
		if cmd.Long == "" {
			p.block("%s.", prose(cmd.Short))
		} else {
			p.block("%s", prose(cmd.Long))
		}
		p.block("```text\n%s\n```", cmd.UseLine())
		if len(cmd.Aliases) > 0 {
			p.block("Also called %s.", code(cmd.Aliases...))
		}
		p.flags(cmd.LocalFlags())
		if cmd.Example != "" {
			p.block("```sh\n%s\n```", strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n")))
		}
	}
	return nil
}

func descendants(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			all = append(append(all, cmd), descendants(cmd)...)
		}
	}
	return all
}

func (p *page) flags(set *pflag.FlagSet) {
	if !set.HasAvailableFlags() {
		return
	}
	p.table("Flag", "Default", "Meaning")
	set.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name, fallback := strings.TrimSpace("--"+f.Name+" "+value), f.DefValue
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if slices.Contains([]string{"false", "[]", "0", "0s"}, fallback) {
			fallback = ""
		}
		p.row(code(name), code(fallback), usage)
	})
}
