package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/model"
)

// remoteFlags say how to reach a daemon other than by its socket.
type remoteFlags struct {
	server rest.Config
	daemon login.Daemon
}

const (
	namespaceVariable = "INVENTORYD_NAMESPACE"
	tokenVariable     = "INVENTORYD_TOKEN"
)

func (r *remoteFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&r.server.Host, "server", "s", "", "the URL of the daemon's --listen")
	flags.StringVar(&r.server.BearerToken, "token", "", "a Kubernetes token for --server; the default is $"+tokenVariable)
	flags.StringVar(&r.server.BearerTokenFile, "token-file", "", "a file that holds the token for --server")
	flags.StringVar(&r.server.CAFile, "certificate-authority", "", "a file with the certificate by which to trust --server")
	flags.BoolVar(&r.server.Insecure, "insecure-skip-tls-verify", false, "trust whoever answers at --server")
	flags.StringVar(&r.daemon.Namespace, "daemon-namespace", "", "the daemon's own namespace; the default is $"+namespaceVariable+", or else "+client.DefaultNamespace)
	flags.StringVar(&r.daemon.Shard, "shard", "", "the daemon's --shard")
}

// viaSocket lets a flag that points elsewhere win over the environment.
func (a *app) viaSocket(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("data-dir") ||
		(a.dataDir != "" && a.remote.server.Host+a.kubeconfig+a.context+a.remote.daemon.Namespace+a.remote.daemon.Shard == "")
}

func (a *app) connect(cmd *cobra.Command) (*client.Client, error) {
	server, daemon := a.remote.server, a.remote.daemon
	daemon.Namespace = cmp.Or(daemon.Namespace, os.Getenv(namespaceVariable))
	klog.SetLogger(klog.Logger{}) // client-go would repeat each error
	switch socket := a.viaSocket(cmd); {
	case socket && (a.dataDir == "" || server.Host != ""):
		return nil, usage("give either a folder for --data-dir, or --server")
	case server.Host == "" && (server.BearerToken+server.BearerTokenFile+server.CAFile != "" || server.Insecure):
		return nil, usage("--token, --token-file, --certificate-authority and --insecure-skip-tls-verify need --server")
	case socket:
		return client.Local(a.dataDir), nil
	case server.Host == "":
		config, err := a.restConfig()
		if err != nil {
			return nil, exitWith(exitUnreachable, fmt.Errorf("%w; or name the daemon with --data-dir or --server", err))
		}
		return client.ThroughKubernetes(cmd.Context(), config, daemon)
	}
	if server.BearerTokenFile == "" {
		server.BearerToken = cmp.Or(server.BearerToken, os.Getenv(tokenVariable))
	}
	if server.BearerToken+server.BearerTokenFile == "" {
		return nil, usage("--server needs --token, --token-file or $%s; without --server, the command logs in through the kubeconfig", tokenVariable)
	}
	remote, err := client.Remote(&server)
	if err != nil {
		return nil, exitWith(exitUsage, err)
	}
	return remote, nil
}

// request is one run of a command that talks to a daemon.
type request struct {
	*app
	*client.Client
	cmd *cobra.Command
	ctx context.Context
	out show.Printer
}

// outputFlags adds -o, with any formats of the command's own, and --no-headers. The function returns the printer that they chose.
func outputFlags(cmd *cobra.Command, own ...show.Format) func() show.Printer {
	var p show.Printer
	output := show.FormatFlag{Format: &p.Format, Choices: slices.Concat(show.Formats, own)}
	cmd.Flags().VarP(output, "output", "o", output.Usage())
	cmd.Flags().BoolVar(&p.NoHeaders, "no-headers", false, "print only the rows of a table")
	completeFlag(cmd, "output", output.Choices)
	return func() show.Printer {
		p.Out, p.Err = cmd.OutOrStdout(), cmd.ErrOrStderr()
		return p
	}
}

// talking makes cmd a command that talks to a daemon and prints the reply.
func (a *app) talking(cmd *cobra.Command, run func(r *request, args []string) error) *cobra.Command {
	printer := outputFlags(cmd)
	a.remote.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd)
		if err != nil {
			return err
		}
		out := printer()
		c.Warn = out.Warn
		return run(&request{a, c, cmd, cmd.Context(), out}, args)
	}
	return cmd
}

// onCluster is talking for a command whose first argument is a cluster.
func (a *app) onCluster(cmd *cobra.Command, run func(r *request, key model.Key, args []string) error) *cobra.Command {
	cmd.ValidArgsFunction = a.completeClusters
	if cmd.Args == nil {
		cmd.Args = cobra.MaximumNArgs(1)
	}
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s needs a cluster, as NAME or NAMESPACE/NAME", cmd.Name())
		}
		return nil
	})
	return a.talking(cmd, func(r *request, args []string) error {
		key, err := r.locate(args[0])
		if err != nil {
			return err
		}
		return run(r, key, args[1:])
	})
}

// kubeconfigNamespace is the context's, if the kubeconfig is in use.
func (r *request) kubeconfigNamespace() string {
	if r.viaSocket(r.cmd) && r.kubeconfig+r.context == "" {
		return ""
	}
	namespace, _, _ := r.clientConfig().Namespace() // without a kubeconfig there is none
	return namespace
}

// contextNamespace is the kubeconfig's, if someone chose it.
func (r *request) contextNamespace() string {
	if namespace := r.kubeconfigNamespace(); namespace != "default" {
		return namespace
	}
	return ""
}

// scope is the namespace of the clusters that a list covers, or "" for all.
func (r *request) scope(all bool) string {
	if all {
		return ""
	}
	return cmp.Or(r.namespace, r.contextNamespace())
}

func completeFlag[T ~string](cmd *cobra.Command, flag string, words []T) {
	var choices []string
	for _, word := range words {
		choices = append(choices, string(word))
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // this fails only for a flag that is not there
}

// completeClusters offers nothing if the daemon does not answer soon.
func (a *app) completeClusters(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	c, err := a.connect(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if list, err := c.Clusters(ctx, client.Filter{Namespace: unlessEmpty(a.namespace)}); err == nil {
		for _, cluster := range list.Items {
			name := cluster.Name
			if strings.Contains(typed, "/") {
				name = cluster.String()
			}
			name = show.Text(name)
			if strings.HasPrefix(name, typed) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeEveryCluster is for a command that takes several.
func (a *app) completeEveryCluster(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeClusters(cmd, nil, typed)
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.clientConfig().RawConfig() // without one there is nothing to offer
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
