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
	p.flags(visible(root.PersistentFlags()))
	remote := remoteFlags(all)
	p.block("## Flags of the commands that ask a daemon")
	p.flags(remote)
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
		own := visible(cmd.LocalFlags())
		if asksDaemon(cmd) {
			p.block("It takes [the flags that find a daemon](#flags-of-the-commands-that-ask-a-daemon).")
			own = slices.DeleteFunc(own, func(f *pflag.Flag) bool { return has(remote, f) })
		}
		p.flags(own)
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

func asksDaemon(cmd *cobra.Command) bool { return cmd.LocalFlags().Lookup("server") != nil }

// remoteFlags are those that all the commands that ask a daemon have alike.
func remoteFlags(all []*cobra.Command) []*pflag.Flag {
	shared := visible(all[slices.IndexFunc(all, asksDaemon)].LocalFlags())
	for _, cmd := range all {
		if asksDaemon(cmd) {
			shared = slices.DeleteFunc(shared, func(f *pflag.Flag) bool { return !has(visible(cmd.LocalFlags()), f) })
		}
	}
	return shared
}

func has(flags []*pflag.Flag, f *pflag.Flag) bool {
	return slices.ContainsFunc(flags, func(other *pflag.Flag) bool { return other.Name == f.Name && other.Usage == f.Usage })
}

func visible(set *pflag.FlagSet) (flags []*pflag.Flag) {
	set.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			flags = append(flags, f)
		}
	})
	return flags
}

func (p *page) flags(flags []*pflag.Flag) {
	if len(flags) > 0 {
		p.table("Flag", "Default", "Meaning")
	}
	for _, f := range flags {
		value, usage := pflag.UnquoteUsage(f)
		name, fallback := strings.TrimSpace("--"+f.Name+" "+value), f.DefValue
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if slices.Contains([]string{"false", "[]", "0", "0s"}, fallback) {
			fallback = ""
		}
		p.row(code(name), code(fallback), usage)
	}
}
