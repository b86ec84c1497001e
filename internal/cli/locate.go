package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// locate finds the cluster that an argument names. A TrackedCluster's own name
// comes first, and then the name that the cluster's system knows it by.
func (r *request) locate(arg string) (model.Key, error) {
	parts := strings.Split(arg, "/")
	switch {
	case slices.Contains(parts, ""):
		return model.Key{}, usage("%q is no cluster: give NAME, NAMESPACE/NAME or PRESET/NAMESPACE/NAME", arg)
	case len(parts) == 1 && r.namespace == "":
		return r.locateAnywhere(arg)
	}
	key := model.Key{Namespace: r.namespace, Name: arg}
	if len(parts) > 1 {
		key.Namespace, key.Name, _ = strings.Cut(arg, "/")
	}
	inScope := r.namespace == "" || r.namespace == key.Namespace
	if inScope && len(parts) <= 2 {
		_, err := r.Cluster(r.ctx, key)
		if status := client.Status(err); status != http.StatusNotFound && status != http.StatusForbidden {
			return key, err
		}
	}
	fitting, err := r.calledWithin(arg, key)
	switch {
	case err != nil && client.Status(err) != http.StatusForbidden:
		return key, err
	case len(fitting) > 0:
		return r.pick(arg, fitting)
	case !inScope:
		return key, usage("%s is not in the namespace %s", arg, r.namespace)
	}
	return key, nil // the command's own request says that it is missing, or forbidden
}

// calledWithin returns the clusters that a name with a namespace fits. That may be the TrackedCluster's, or the system's.
func (r *request) calledWithin(arg string, key model.Key) ([]wire.Cluster, error) {
	found, err := r.Clusters(r.ctx, client.Filter{Called: arg[strings.LastIndex(arg, "/")+1:]})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(found.Items, func(c wire.Cluster) bool {
		if c.System == nil {
			return true
		}
		fits := c.System.Fits(arg) || (c.Namespace == key.Namespace && c.System.Fits(key.Name))
		return !fits || !isIn(c, r.namespace)
	}), nil
}

// isIn tells whether a namespace, which may be unset, is that of a cluster's TrackedCluster or the one that its system knows it in.
func isIn(c wire.Cluster, namespace string) bool {
	return namespace == "" || c.Namespace == namespace || (c.System != nil && c.System.Namespace == namespace)
}

func (r *request) locateAnywhere(name string) (model.Key, error) {
	key := model.Key{Namespace: r.contextNamespace(), Name: name}
	found, err := r.Clusters(r.ctx, client.Filter{Name: name})
	if err == nil && len(found.Items) == 0 {
		found, err = r.Clusters(r.ctx, client.Filter{Called: name})
	}
	switch {
	case client.Status(err) == http.StatusForbidden && key.Namespace != "":
		return key, nil // one may have the right to get a cluster, and not to list any
	case err != nil:
		return key, err
	case len(found.Items) == 0:
		return key, exitWith(exitNotFound, fmt.Errorf("there is no cluster named %q: `inventoryd clusters -A` lists them", name))
	}
	return r.pick(name, found.Items)
}

// pick takes the one cluster that is meant among those that an argument fits. A command that changes
// something enters a tenant's namespace only if that is the one that was named, or the context's.
func (r *request) pick(arg string, fitting []wire.Cluster) (model.Key, error) {
	parts := strings.Split(arg, "/")
	context := r.contextNamespace()
	fitting = withoutPredecessors(fitting)
	nearby := slices.DeleteFunc(slices.Clone(fitting), func(c wire.Cluster) bool { return !isIn(c, context) })
	if len(nearby) == 1 {
		fitting = nearby
	}
	first := fitting[0]
	if len(fitting) > 1 {
		return first.Key, usage("%d clusters are named %s, such as %s and %s: name one in full, or choose one with -n", len(fitting), arg, first.Key, fitting[1].Key)
	}
	named := slices.Concat(parts[:len(parts)-1], []string{r.namespace, r.kubeconfigNamespace()})
	if r.cmd.GroupID == changing && !first.Home && !slices.Contains(named, first.Namespace) {
		where := strings.TrimPrefix(cmp.Or(r.namespace, context)+" or in inventoryd's own namespace", " or in ")
		return first.Key, exitWith(exitNotFound, fmt.Errorf("there is no cluster named %q in %s: if you mean %s, name it in full", arg, where, first.Key))
	}
	return first.Key, nil
}

// withoutPredecessors drops an inventory with no TrackedCluster if another in its namespace now tracks the same cluster.
func withoutPredecessors(clusters []wire.Cluster) []wire.Cluster {
	return slices.DeleteFunc(slices.Clone(clusters), func(old wire.Cluster) bool {
		return !old.Tracked && old.System != nil && slices.ContainsFunc(clusters, func(c wire.Cluster) bool {
			return c.Tracked && c.Namespace == old.Namespace && c.System != nil && *c.System == *old.System
		})
	})
}
