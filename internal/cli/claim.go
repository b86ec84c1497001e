package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) claimCommand() *cobra.Command {
	return a.amending(&cobra.Command{
		Use:   "claim CLUSTER [KIND/NAME | KIND/NAMESPACE/NAME | UID]...",
		Short: "Declare recorded objects the cluster's creations, so that they go with it",
		Long:  "Declare recorded objects the cluster's creations, by name or by filter. If its removal has ended, they stay as `late` until `inventoryd remove`.",
		Example: `  inventoryd claim dev pc/dev-high
  inventoryd claim dev --kind cm --origin unproven --dry-run`,
	}, "claimed", (*client.Client).ClaimMany)
}

func (a *app) releaseCommand() *cobra.Command {
	return a.amending(&cobra.Command{
		Use:   "release CLUSTER [KIND/NAME | KIND/NAMESPACE/NAME | UID]...",
		Short: "Make recorded objects stay when the cluster goes",
		Long:  "Make recorded objects stay, by name or by filter, until they are claimed. Nothing is written to them, unless you give --unmark.",
		Example: `  inventoryd release dev deploy/kube-system/coredns
  inventoryd release dev --object-namespace shared
  inventoryd release member1.karmada deploy/kube-system/coredns --unmark`,
	}, "released", (*client.Client).ReleaseMany)
}

type amend func(*client.Client, context.Context, model.Key, wire.Selection) (*wire.List[wire.Object], error)

func (a *app) amending(cmd *cobra.Command, done string, send amend) *cobra.Command {
	cmd.Args = cobra.ArbitraryArgs
	f, s := filterFlags(cmd, "claimMany"), wire.Selection{}
	cmd.Flags().BoolVar(&s.All, "all", false, "choose every object that is not gone")
	cmd.Flags().BoolVar(&s.DryRun, "dry-run", false, "only list the objects")
	if cmd.Name() == "release" {
		cmd.Flags().BoolVar(&s.Unmark, "unmark", false, "also take the system's marker off, so that the system lets go")
	}
	uids := cmd.Flags().StringArray("uid", nil, "an object's UID")
	acceptYes(cmd)
	return a.onCluster(cmd, func(r *request, key model.Key, args []string) error {
		args = append(args, *uids...)
		if s.All && len(args) > 0 {
			return usage("give either objects or --all")
		} else if !s.All && len(args) == 0 && *f == (client.Filter{}) {
			return usage("%s needs objects, a filter or --all", cmd.Name())
		}
		s.Kind, s.Group, s.Namespace, s.Name, s.Origin, s.State, s.Reason = f.Kind, f.Group, f.Namespace, f.Name, f.Origin, f.State, f.Reason
		for _, arg := range args {
			uid, err := r.uidOf(key, arg, f)
			if err != nil {
				return err
			}
			s.UIDs = append(s.UIDs, uid)
		}
		list, err := send(r.Client, r.ctx, key, s)
		if err != nil {
			return err
		} else if len(list.Items) == 0 {
			r.out.Warn(list.Warning)
			return exitWith(exitNotFound, fmt.Errorf("%s has no such object, or it is gone", key))
		}
		err = r.out.Objects(list, false)
		if s.Unmark {
			done += " and unmarked"
		}
		if s.DryRun {
			r.out.Say("%d would be %s. Nothing was changed.", len(list.Items), done)
		} else {
			r.out.Say("%d %s.", len(list.Items), done)
			if cmd.Name() == "claim" {
				r.noteLate(key)
			}
		}
		return err
	})
}

// noteLate says that no removal is coming for what was claimed. The claim stands even if that cannot be learned.
func (r *request) noteLate(key model.Key) {
	if c, err := r.Cluster(r.ctx, key); err == nil && c.Phase.Ended() {
		r.out.Remark("%s is %s, so what was claimed stays until: inventoryd remove %s", key, c.Phase, key)
	}
}

// uidOf finds the one object of a cluster that an argument names, and that is not gone.
func (r *request) uidOf(key model.Key, arg string, f *client.Filter) (string, error) {
	ref, err := parseObject(arg)
	if err != nil || ref.UID != "" {
		return ref.UID, err
	}
	list, err := r.Objects(r.ctx, key, client.Filter{Kind: ref.Kind, Group: f.Group, Name: ref.Name, Namespace: cmp.Or(unlessEmpty(ref.Namespace), f.Namespace)})
	if err != nil {
		return "", err
	}
	found := slices.DeleteFunc(list.Items, func(o wire.Object) bool { return o.State == model.Gone })
	if len(found) == 0 {
		return "", exitWith(exitNotFound, fmt.Errorf("%s has no record of %s, or it is gone", key, ref))
	} else if err := unambiguous(ref, found); err != nil {
		return "", err
	} else if len(found) > 1 {
		return "", usage("%s may be the UID %s or %s: name one of them", ref, found[0].UID, found[1].UID)
	}
	return found[0].UID, nil
}
