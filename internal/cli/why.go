package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why (KIND/NAME | KIND/NAMESPACE/NAME | UID)",
		Short: "Show one object's whole history: who made it, and why it went or stayed",
		Long:  "Show one object's whole history. Here -n is the object's namespace. If several objects have had the name, this shows the latest and lists the others.",
		Example: `  inventoryd why pc/dev-high
  inventoryd why deployment/coredns -n kube-system`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "prefer no namespace, whatever the kubeconfig says")
	return a.talking(cmd, func(r *request, args []string) error {
		ref, err := parseObject(strings.Join(args, "/"))
		if err != nil {
			return err
		}
		var namesakes []wire.Object
		if ref.UID == "" {
			namesakes, err = r.namesakes(ref, *all)
			if err != nil {
				return err
			}
			ref = namesakes[0].Ref
		}
		history, err := r.History(r.ctx, ref.UID)
		if err != nil {
			return err
		}
		err = r.out.History(history)
		for _, o := range namesakes {
			if o.UID != ref.UID {
				r.out.Remark("Another object of that name, in %s, is %s: inventoryd why %s", o.Cluster, o.State, o.UID)
			}
		}
		return err
	})
}

// namesakes returns the records of all the objects that have had one name, the latest first.
func (r *request) namesakes(ref model.Ref, anywhere bool) ([]wire.Object, error) {
	list, err := r.Find(r.ctx, client.Filter{Kind: ref.Kind, Name: ref.Name, Namespace: unlessEmpty(ref.Namespace)})
	if err != nil {
		return nil, err
	}
	found := list.Items
	if namespace := r.scope(anywhere); namespace != "" && ref.Namespace == "" {
		where := func(test func(wire.Object) bool) []wire.Object {
			return slices.DeleteFunc(slices.Clone(list.Items), func(o wire.Object) bool { return !test(o) })
		}
		// Every other command takes -n for the cluster's namespace, so that is tried too.
		found = where(func(o wire.Object) bool { return o.Namespace == namespace || o.Namespace == "" })
		if len(found) == 0 {
			found = where(func(o wire.Object) bool { return r.namespace == "" || o.Cluster.Namespace == namespace })
		}
	}
	if len(found) == 0 {
		return nil, exitWith(exitNotFound, fmt.Errorf("no cluster has a record of %s", ref))
	}
	slices.SortFunc(found, func(a, b wire.Object) int { return cmp.Or(b.FirstSeen.Compare(a.FirstSeen), a.Compare(b.Ref)) })
	return found, unambiguous(ref, found)
}

// unambiguous refuses a name that stands for objects of several groups or namespaces.
func unambiguous(ref model.Ref, found []wire.Object) error {
	spell := func(r model.Ref) model.Ref {
		r.Kind = r.GroupKind().String()
		return r
	}
	for _, o := range found {
		if o.Named() != found[0].Named() {
			return usage("%s may be %s or %s: name one of them", ref, spell(found[0].Ref), spell(o.Ref))
		}
	}
	return nil
}
