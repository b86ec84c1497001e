// Package cli is the command line. Each command has a file.
package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/client"
)

// app is what the commands share.
type app struct {
	kubeconfig, context, namespace, dataDir string
	remote                                  remoteFlags
	// parsed is true once the command line has been understood.
	parsed bool
}

// Main runs a command line, and returns its exit code.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	a := &app{}
	root := a.root()
	program, args := strings.TrimSuffix(filepath.Base(args[0]), ".exe"), args[1:]
	switch program {
	case "kubectl_complete-inventoryd":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-inventoryd":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl inventoryd"}
		for _, cmd := range append(root.Commands(), root) {
			cmd.Example = strings.ReplaceAll(cmd.Example, " inventoryd ", " kubectl inventoryd ")
		}
	}
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.parsed {
		err = exitWith(exitUsage, fmt.Errorf("%s (see %s --help)", strings.TrimSpace(err.Error()), cmd.CommandPath()))
	}
	if apierrors.IsUnauthorized(err) || client.Status(err) == http.StatusUnauthorized {
		err = fmt.Errorf("%w (log in again, or check the token or the kubeconfig's user)", err)
	}
	_, _ = fmt.Fprintln(errOut, "inventoryd:", oneLine(err))
	return exitCode(err)
}

// New returns the root command.
func New() *cobra.Command { return new(app).root() }

const dataDirVariable = "INVENTORYD_DATA_DIR"

// changing is the group of the commands that change a cluster or its inventory.
const changing = "Tell the daemon"

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "inventoryd",
		Short: "Record what a system creates for a cluster, and remove exactly that when the cluster goes",
		Long: `inventoryd records what a system creates for a cluster, and removes exactly that when the cluster goes.

A command finds the daemon by --data-dir, by --server, or else through your kubeconfig.

Exit codes:
` + exitCodeHelp(),
		Example: `  inventoryd clusters
  inventoryd plan dev
  inventoryd why priorityclass/dev-high`,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// cobra would check this only afterwards.
			if err := cmd.ValidateFlagGroups(); err != nil {
				return err
			}
			a.parsed = true
			if a.dataDir == "" {
				a.dataDir = os.Getenv(dataDirVariable)
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "path of the kubeconfig; the default is kubectl's")
	flags.StringVar(&a.context, "context", "", "the kubeconfig's context to use")
	flags.StringVarP(&a.namespace, "namespace", "n", "", "the TrackedCluster's namespace; for serve, inventoryd's own")
	flags.StringVar(&a.dataDir, "data-dir", "", "the daemon's folder, which holds its store and its socket; the default is $"+dataDirVariable)
	_ = root.MarkPersistentFlagDirname("data-dir") // this fails only for a flag that is not there
	_ = root.RegisterFlagCompletionFunc("context", a.completeContexts)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Ask the daemon", a.clustersCommand(), a.objectsCommand(), a.eventsCommand(), a.planCommand(), a.receiptCommand(), a.whyCommand(), a.leaksCommand(), a.uiCommand())
	group(changing, a.removeCommand(), a.undoCommand(), a.cancelCommand(), a.abandonCommand(), a.recordCommand(), a.claimCommand(), a.releaseCommand(), a.forgetCommand())
	group("Look after the store", a.backupCommand(), a.restoreCommand(), a.verifyCommand(), a.compactCommand())
	root.AddCommand(a.serveCommand(), a.versionCommand(), a.uninstallCommand(), a.scanCommand(), a.presetsCommand())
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
	if clientcmd.IsEmptyConfig(err) && a.kubeconfig != "" {
		return nil, fmt.Errorf("the kubeconfig %s leads to no server: check its current-context, and the name of that context's cluster", a.kubeconfig)
	} else if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no kubeconfig was found: pass --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	return config, nil
}
