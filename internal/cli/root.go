// Package cli is the command line. Each command has a file.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// app is what the commands share.
type app struct {
	kubeconfig, context, namespace, dataDir string
}

// Main runs a command line, and returns its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	root := New()
	root.SetArgs(args[1:])
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(errOut, "inventoryd:", err)
		return 1
	}
	return 0
}

// New returns the root command.
func New() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:           "inventoryd",
		Short:         "Record what a system creates for a cluster, and remove exactly that when the cluster goes",
		SilenceErrors: true, SilenceUsage: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "path of the kubeconfig; the default is kubectl's")
	flags.StringVar(&a.context, "context", "", "the kubeconfig's context to use")
	flags.StringVarP(&a.namespace, "namespace", "n", "", "the TrackedCluster's namespace; for serve, inventoryd's own")
	flags.StringVar(&a.dataDir, "data-dir", "", "the daemon's folder, which holds its store and its socket")
	root.AddCommand(a.serveCommand(), a.versionCommand(), a.uninstallCommand(), a.scanCommand(), a.presetsCommand())
	root.AddCommand(a.restoreCommand(), a.verifyCommand(), a.compactCommand())
	return root
}

func (a *app) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.context})
}

// restConfig finds the API server as kubectl does.
func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no kubeconfig was found: pass --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}
