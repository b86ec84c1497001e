// Package uninstall takes away what inventoryd has put on clusters: its
// webhook, its policies, its copies of credentials, and its label and finalizer on anchors. It needs no
// daemon and no store, and deletes no object that lacks inventoryd's labels.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/gc/protect"
	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Options say which installation to take away.
type Options struct {
	Home *kube.Conn
	// Namespace is inventoryd's own. Namespaces, if any, are the others that it was limited to.
	Namespace  string
	Namespaces []string
	// Shard, if set, leaves alone what the TrackedClusters of other shards account for.
	Shard  *string
	DryRun bool
	// Done is told of each change, one at a time. A dry run makes none, and tells of it all the same.
	Done func(Change)
}

// Change is one thing that was taken away.
type Change struct {
	// Action is "stop", "delete" or "unmark".
	Action string
	Object model.Ref
	// Cluster is set if the object is on that cluster's remote target.
	Cluster string
}

// Result lists what could not be taken away.
type Result struct {
	// Failed is for inventoryd's own API server, and Unreached for remote
	// targets and for marks that may be another installation's.
	Failed, Unreached []error
}

// parallel is how many clusters or kinds are seen to at once.
const parallel = 8

type run struct {
	Options
	broker   *access.Broker
	catalogs kube.Catalogs
	// homes are the digests of the identities that a daemon may have found for its API server.
	homes []string

	mu   sync.Mutex
	told map[Change]bool
	Result
}

// Run goes on past what fails. An error means that it could not begin.
func Run(ctx context.Context, o Options) (Result, error) {
	r := &run{Options: o, broker: &access.Broker{Home: o.Home, Namespace: o.Namespace}, catalogs: &kube.CatalogCache{Conn: o.Home}, told: map[Change]bool{}}
	if len(r.Namespaces) > 0 {
		r.Namespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{r.Namespace}, r.Namespaces...))))
	}
	if err := r.identify(ctx); err != nil {
		return Result{}, err
	}
	clusters, err := r.clusters(ctx)
	if err != nil {
		return Result{}, err
	}
	shards, err := r.stopDaemons(ctx)
	if err != nil {
		return Result{}, err
	}
	// The statuses are final only now.
	if len(shards) > 0 {
		clusters, err = r.clusters(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	r.fail(r.unregister(ctx, shards))
	var g errgroup.Group
	g.SetLimit(parallel)
	for _, tc := range clusters {
		if !r.handles(tc) {
			continue
		}
		g.Go(func() error {
			r.leaveCluster(ctx, tc)
			r.fail(r.eraseCopy(ctx, tc))
			r.fail(r.handOver(ctx, tc))
			return nil
		})
	}
	_ = g.Wait() // the failures are in the result
	r.sweep(ctx)
	return r.Result, ctx.Err()
}

func (r *run) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	var fault error
	for _, name := range []string{metav1.NamespaceSystem, r.Namespace} {
		if id, err := r.Home.Metadata.Resource(kube.Namespaces).Get(ctx, name, metav1.GetOptions{}); err == nil {
			r.homes = append(r.homes, guard.Digest(name+"/"+string(id.UID)))
		} else {
			fault = err
		}
	}
	if len(r.homes) == 0 {
		return fmt.Errorf("identify the cluster at %s: %w", r.Home.Config.Host, fault)
	}
	return nil
}

// scope returns the namespaces to list in.
func (r *run) scope() []string {
	if len(r.Namespaces) == 0 {
		return []string{metav1.NamespaceAll}
	}
	return r.Namespaces
}

// clusters keeps to inventoryd's own namespace if that is all that may be listed, as a daemon does.
func (r *run) clusters(ctx context.Context) (clusters []*v1alpha1.TrackedCluster, err error) {
	for _, namespace := range r.scope() {
		found, err := r.clustersIn(ctx, namespace)
		switch forbidden := apierrors.IsForbidden(err); {
		case forbidden && namespace == metav1.NamespaceAll:
			r.Namespaces = []string{r.Namespace}
			return r.clusters(ctx)
		case forbidden && namespace != r.Namespace: // a namespace that is deleted takes its Role along
		case err != nil:
			return nil, err
		}
		clusters = append(clusters, found...)
	}
	return clusters, nil
}

func (r *run) clustersIn(ctx context.Context, namespace string) ([]*v1alpha1.TrackedCluster, error) {
	clusters, err := roster.List(ctx, r.Home, namespace)
	if apierrors.IsNotFound(err) {
		return nil, nil // the CRD is gone
	}
	return clusters, err
}

func (r *run) handles(tc *v1alpha1.TrackedCluster) bool {
	ours := tc.Status.Installation == "" || tc.Status.Installation == r.Namespace || tc.Namespace == r.Namespace
	return ours && (r.Shard == nil || tc.Labels[v1alpha1.ShardLabel] == *r.Shard)
}

// eraseCopy comes after the last use of the cluster's credential.
func (r *run) eraseCopy(ctx context.Context, tc *v1alpha1.TrackedCluster) error {
	if tc.Namespace != r.Namespace {
		return nil
	}
	name := access.CopyOf(roster.KeyOf(tc))
	if _, err := observe.Get(ctx, r.Home, owned.Secret, name.Namespace, name.Name); kube.Absent(err) {
		return nil
	} else if err != nil {
		return ignoreDenied(err)
	}
	return r.change(Change{Action: "delete", Object: name}, func() error { return owned.DeleteIn(ctx, r.Home, owned.Secret, name.Namespace, name.Name) })
}

// handOver lets an installation in another namespace take the cluster up.
func (r *run) handOver(ctx context.Context, tc *v1alpha1.TrackedCluster) error {
	if tc.Status.Installation == "" || r.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	_, err := r.Home.Dynamic.Resource(kube.TrackedClusters).Namespace(tc.Namespace).
		Patch(ctx, tc.Name, types.MergePatchType, []byte(`{"status":{"installation":null}}`), metav1.PatchOptions{}, "status")
	if err != nil && !kube.Absent(err) {
		return fmt.Errorf("clear status.installation of %s/%s: %w", tc.Namespace, tc.Name, err)
	}
	return nil
}

// unregister goes by the shards' names if it may not list.
func (r *run) unregister(ctx context.Context, shards []string) error {
	if r.Shard == nil {
		err := r.deleteAll(ctx, r.Home, owned.Registration, owned.Labels(r.Namespace), "")
		if !kube.Denied(err) {
			return err
		}
		shards = append(shards, "")
	} else {
		shards = []string{*r.Shard}
	}
	var err error
	for _, shard := range shards {
		// An identity that may not read it has not made it.
		if m, failure := observe.Get(ctx, r.Home, owned.Registration, "", protect.RegistrationName(r.Namespace, shard)); failure == nil {
			err = errors.Join(err, r.delete(ctx, r.Home, owned.Registration, m.Name, ""))
		} else if !kube.Absent(failure) {
			err = errors.Join(err, ignoreDenied(failure))
		}
	}
	return err
}

func (r *run) leaveCluster(ctx context.Context, tc *v1alpha1.TrackedCluster) {
	key, visit := roster.KeyOf(tc), r.visit(tc)
	defer visit.grants.Close()
	if err := r.unmarkAnchors(ctx, visit); err != nil {
		r.fail(fmt.Errorf("the anchors of %s: %w", key, err))
	}
	spec, _ := preset.Resolve(tc) // the status may show a policy from before the spec was spoilt
	standing := guard.Standing(tc.Status.Conditions)
	if !standing && len(spec.Policy().Guard) == 0 {
		return
	}
	remote := ""
	if spec.Remote() {
		remote = key.String()
	} else if r.deletePolicies(ctx, r.Home, key, "") == nil {
		return
	}
	conn, err := visit.target(ctx)
	if err == nil {
		err = r.deletePolicies(ctx, conn, key, remote)
	}
	if err == nil || !standing {
		return
	}
	err = fmt.Errorf("the guard's policy of %s is still on its target: %w; there, run `kubectl delete %s,%s -l %s=%s`",
		key, err, owned.Binding.Resource, owned.Policy.Resource, guard.ClusterLabel, guard.Digest(key.String()))
	if remote == "" {
		r.fail(err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Unreached = append(r.Unreached, err)
}

func (r *run) deletePolicies(ctx context.Context, conn *kube.Conn, key model.Key, remote string) error {
	for _, home := range r.homes {
		selector := r.policyLabels(home)
		selector[guard.ClusterLabel] = guard.Digest(key.String())
		for _, kind := range []*model.Kind{owned.Binding, owned.Policy} {
			if err := r.deleteAll(ctx, conn, kind, selector, remote); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) policyLabels(home string) labels.Set {
	return labels.Merge(owned.Labels(r.Namespace), labels.Set{guard.HomeLabel: home})
}

func (r *run) deleteAll(ctx context.Context, conn *kube.Conn, kind *model.Kind, selector labels.Set, remote string) error {
	found, err := list(ctx, conn, kind, "", selector.String())
	for _, m := range found {
		err = errors.Join(err, r.delete(ctx, conn, kind, m.Name, remote))
	}
	return err
}

func (r *run) delete(ctx context.Context, conn *kube.Conn, kind *model.Kind, name, remote string) error {
	return r.change(Change{"delete", kind.Named("", name), remote}, func() error { return owned.Delete(ctx, conn, kind, name) })
}

// list finds nothing of a kind that is not served.
func list(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, selector string) ([]*model.Meta, error) {
	found, _, err := observe.List(ctx, conn, kind, namespace, selector)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// change makes one, unless this is a dry run, and tells of it once.
func (r *run) change(c Change, do func() error) error {
	if !r.DryRun {
		if err := do(); err != nil {
			// The cause is cut off, so that a refused write is not taken for a kind that may not be read.
			return errors.New(err.Error())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.told[c] {
		r.told[c] = true
		r.Done(c)
	}
	return nil
}

func (r *run) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.Failed = append(r.Failed, err)
	}
}

func ignoreDenied(err error) error {
	if kube.Denied(err) {
		return nil
	}
	return err
}
