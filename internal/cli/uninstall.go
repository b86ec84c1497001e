package cli

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"inventoryd.dev/inventoryd/gc/uninstall"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/internal/kube"
)

func (a *app) uninstallCommand() *cobra.Command {
	var o uninstall.Options
	var shard string
	var ignoreUnreachable bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Take away inventoryd's webhook, policies, labels and finalizers",
		Long: `Take away inventoryd's webhook, its policies on every target, and its label and finalizer on anchors.
It deletes no tracked object, no TrackedCluster and no inventory, and is safe to repeat.

It needs only a kubeconfig. A daemon that still runs is told to stand down first.
Run it before you delete the TrackedClusters and their Secrets, which lead to remote targets.`,
		Example: `  inventoryd uninstall --dry-run
  inventoryd uninstall --namespace inventoryd-system`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Namespace = a.ownNamespace()
			for _, namespace := range append([]string{o.Namespace}, o.Namespaces...) {
				if faults := validation.IsDNS1123Label(namespace); len(faults) > 0 {
					return usage("%q is no namespace: %s", namespace, faults[0])
				}
			}
			if faults := validation.IsDNS1123Label(shard); shard != "" && len(faults) > 0 {
				return usage("--shard %q: %s", shard, faults[0])
			}
			if cmd.Flags().Changed("shard") {
				o.Shard = &shard
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			o.Home, err = kube.Connect(config)
			if err != nil {
				return err
			}
			klog.SetSlogLogger(slog.New(slog.DiscardHandler))
			return runUninstall(cmd, o, ignoreUnreachable)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "say what would be taken away, and change nothing")
	flags.StringSliceVar(&o.Namespaces, "namespaces", nil, "look only in these namespaces and inventoryd's own, as serve did")
	flags.StringVar(&shard, "shard", "", `take away only this shard ("" is the one without a name) and what no TrackedCluster accounts for; by default, all`)
	flags.BoolVar(&ignoreUnreachable, "ignore-unreachable", false, "only warn of a policy that has to stay on a remote target, and of a mark that may be another installation's")
	flags.BoolP("yes", "y", false, "has no effect: uninstall never asks")
	return cmd
}

func runUninstall(cmd *cobra.Command, o uninstall.Options, ignoreUnreachable bool) error {
	out, changes := cmd.OutOrStdout(), 0
	o.Done = func(c uninstall.Change) {
		var where string
		changes++
		if c.Cluster != "" {
			where = " on the target of " + c.Cluster
		}
		_, _ = fmt.Fprintf(out, "%-7s %s%s\n", c.Action, show.Text(c.Object.String()), where)
	}
	result, err := uninstall.Run(cmd.Context(), o)
	left := slices.Concat(result.Failed, result.Unreached)
	for _, fault := range left {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "left:", oneLine(fault))
	}
	switch {
	case err != nil:
		return err
	case len(result.Failed) > 0 || (len(left) > 0 && !ignoreUnreachable):
		return fmt.Errorf("the uninstall is not complete: mend what is listed above, and run it again")
	case o.DryRun:
		_, err = fmt.Fprintln(out, "Nothing was changed: this was a dry run.")
	case changes == 0:
		_, err = fmt.Fprintf(out, "Found nothing to take away for the inventoryd in %s.\n", o.Namespace)
	default:
		_, err = fmt.Fprintln(out, "Done. No tracked object was deleted.")
	}
	return err
}
