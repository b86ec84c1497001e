package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/sync/preset"
)

func presetNames() (names []string) {
	for _, p := range preset.All() {
		names = append(names, p.Name)
	}
	return names
}

func (a *app) presetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "presets [PRESET [NAMESPACE/CLUSTER]]",
		Aliases: []string{"preset"},
		Short:   "List the known systems, or print what a preset expands to",
		Long: `List the systems that inventoryd knows. Given one, print the TrackedCluster that its preset stands for,
for a cluster named as that system knows it: team-a/dev unless you say otherwise. No cluster is contacted.`,
		Example: `  inventoryd presets
  inventoryd presets vcluster team-a/dev`,
		ValidArgs: presetNames(),
	}
	printer := outputFlags(cmd)
	cluster := cmd.Flags().String("cluster", "", "the same as NAMESPACE/CLUSTER")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 && slices.Contains([]string{"list", "show", "get"}, args[0]) {
			args = args[1:]
		}
		if len(args) == 1 {
			args = strings.SplitN(args[0], "/", 2) // as scan prints a cluster
		}
		switch {
		case len(args) == 0:
			return printer().Presets(preset.All())
		case len(args) == 2 && *cluster == "":
			*cluster = args[1]
		case len(args) > 1:
			return usage("presets takes one preset and one cluster")
		}
		c := preset.Cluster{Namespace: cmp.Or(a.namespace, "team-a"), Name: cmp.Or(*cluster, "dev")}
		if namespace, name, ok := strings.Cut(c.Name, "/"); ok {
			c = preset.Cluster{Namespace: namespace, Name: name}
		}
		return printExpanded(printer(), args[0], c)
	}
	return cmd
}

func printExpanded(out show.Printer, name string, c preset.Cluster) error {
	p, err := preset.Get(name)
	if err != nil {
		return usage("%w", err)
	}
	spec, err := p.Spec(c)
	if err != nil {
		return usage("%w", err)
	}
	if out.Format != show.JSON {
		out.Format = show.YAML
	}
	return out.Data(struct {
		metav1.TypeMeta
		Metadata map[string]string `json:"metadata"`
		Spec     v1alpha1.Spec     `json:"spec"`
	}{
		metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind},
		map[string]string{"namespace": defaultNamespace, "name": c.Name}, spec,
	})
}
