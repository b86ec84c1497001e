package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// undoFlags are those that the filter does not hold.
type undoFlags struct {
	yes, dryRun                     bool
	targetKubeconfig, targetContext string
}

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo CLUSTER",
		Short: "Put back what inventoryd deleted for a cluster",
		Long: `Show what inventoryd deleted for a cluster and still has the manifests of, ask, and create it again with your own
kubeconfig. Nothing that exists is changed, so it is safe to repeat. What comes back is released, and no removal deletes it again.

Without --yes, -o yaml and -o json only print the manifests, as kubectl apply takes them.`,
		Example: `  inventoryd undo dev
  inventoryd undo dev --kind secrets --object-namespace shop --dry-run
  inventoryd undo member-1 --target-kubeconfig member-1.yaml --yes`,
	}
	var f undoFlags
	filter, flags := filterFlags(cmd, "listSaved"), cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only show what would be created")
	flags.StringVar(&f.targetKubeconfig, "target-kubeconfig", "", "your kubeconfig for the cluster's target, if that is not inventoryd's own API server")
	flags.StringVar(&f.targetContext, "target-context", "", "the context for the target; without --target-kubeconfig, it is one of your usual kubeconfig")
	return a.onCluster(cmd, func(r *request, key model.Key, _ []string) error {
		saved, err := r.Saved(r.ctx, key, *filter)
		switch {
		case err != nil:
			return err
		case len(saved.Items) == 0 && saved.Warning != "":
			return exitWith(exitLeft, errors.New(saved.Warning))
		case len(saved.Items) == 0:
			return exitWith(exitNotFound, fmt.Errorf("no such manifest is saved for %s: inventoryd has not deleted it, or removal.undoFor has passed", key))
		}
		return r.undo(saved, f)
	})
}

func (r *request) undo(saved *wire.List[wire.Saved], f undoFlags) error {
	restoration, missing := prepareUndo(saved)
	onlyPrints := (r.out.Format == show.YAML || r.out.Format == show.JSON) && (!f.yes || f.dryRun)
	if onlyPrints {
		return errors.Join(r.out.Restoration(restoration, ""), missing)
	}
	servers, err := r.serversOf(saved.Items, f)
	if err != nil {
		return err
	}
	restoration.Check(r.ctx, servers)
	if f.dryRun {
		return errors.Join(r.out.Restoration(restoration, "Nothing was changed."), missing)
	}
	creates := len(restoration.Objects())
	if creates > 0 && !f.yes {
		if err := r.preview().Restoration(restoration, ""); err != nil {
			return err
		}
		if err := show.Confirm(r.ctx, r.cmd.InOrStdin(), r.out.Err, fmt.Sprintf("Create %d objects?", creates)); err != nil {
			return err
		}
	}
	restoration.Run(r.ctx, servers)
	err = errors.Join(r.out.Restoration(restoration, ""), missing, r.ctx.Err())
	failed := slices.DeleteFunc(slices.Clone(restoration.Items), func(i *undo.Item) bool { return !i.Failed() })
	if len(failed) > 0 {
		return errors.Join(exitWith(exitLeft, fmt.Errorf("%d could not be restored, or not wholly, such as %s: %s", len(failed), failed[0].Ref, failed[0].Detail)), err)
	}
	return err
}

// prepareUndo also returns an error if some manifests are not to be had.
func prepareUndo(saved *wire.List[wire.Saved]) (_ *undo.Restoration, missing error) {
	if saved.Warning != "" {
		missing = exitWith(exitLeft, errors.New(saved.Warning))
	}
	manifests := make([]undo.Manifest, len(saved.Items))
	for i, s := range saved.Items {
		manifests[i] = undo.Manifest{Ref: s.Ref, Version: s.Version, Resource: s.Resource, Server: s.Server, Remade: s.Remade, Body: s.Manifest}
		if s.Withheld != "" && missing == nil {
			missing = exitWith(exitLeft, fmt.Errorf("the manifest of %s is withheld: %s", s.Ref, s.Withheld))
		}
	}
	return undo.Prepare(manifests), missing
}

// serversOf connects to the servers that the objects were deleted from, and refuses any other.
func (r *request) serversOf(saved []wire.Saved, f undoFlags) (undo.Servers, error) {
	servers := undo.Servers{}
	for _, s := range saved {
		if servers[s.Server] != nil {
			continue
		}
		flags, advice := r.app, "name inventoryd's own API server with --kubeconfig or --context"
		if s.Remote {
			advice = "name the cluster's target with --target-kubeconfig or --target-context"
		}
		if s.Remote && f.targetKubeconfig+f.targetContext != "" {
			flags = &app{kubeconfig: cmp.Or(f.targetKubeconfig, r.kubeconfig), context: f.targetContext}
		}
		conn, err := flags.connectToServer()
		if err == nil {
			err = conn.Verify(r.ctx, s.Server)
		}
		if errors.Is(err, kube.ErrOtherCluster) {
			err = exitWith(exitRefused, fmt.Errorf("it was not deleted from %s, which is another cluster", conn.Config.Host))
		}
		if err != nil {
			return nil, fmt.Errorf("put %s back: %w; %s", s.Ref, err, advice)
		}
		servers[s.Server] = conn
	}
	return servers, nil
}

// connectToServer is for a command that acts with the user's own rights.
func (a *app) connectToServer() (*kube.Conn, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return kube.Connect(config)
}
