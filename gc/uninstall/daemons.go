package uninstall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// A daemon that runs would put back whatever is taken away. It is asked to stand
// down by this annotation on its Lease, and answers by giving the Lease up.
const annotation = "inventoryd.dev/uninstall"

const (
	// listenEvery is how often a daemon looks for the request.
	listenEvery = 2 * time.Second
	// silence is how long a Lease goes unrenewed before its holder is taken for dead. A daemon renews every two seconds.
	silence = 6 * time.Second
	// abandoned is the age at which a Lease is not worth that wait, whatever the clocks' skew.
	abandoned = 5 * time.Minute
	patience  = time.Minute
)

// stopDaemons returns, once none of their daemons writes any more, the shards that have a Lease.
func (r *run) stopDaemons(ctx context.Context) (shards []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	leases := r.Home.Typed().CoordinationV1().Leases(r.Namespace)
	list, err := leases.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.NameLabel + "=" + v1alpha1.AppName})
	if err != nil {
		return nil, fmt.Errorf("look for running daemons: %w", err)
	}
	var g errgroup.Group
	for _, lease := range list.Items {
		shard := strings.TrimPrefix(strings.TrimPrefix(lease.Name, v1alpha1.AppName), "-")
		if lease.Name != v1alpha1.ShardName(shard) || (r.Shard != nil && shard != *r.Shard) {
			continue
		}
		shards = append(shards, shard)
		if !mayRun(&lease) {
			continue
		}
		g.Go(func() error {
			return r.change(Change{Action: "stop", Object: model.Lease.Named(lease.Namespace, lease.Name)}, func() error { return stop(ctx, leases, lease.Name) })
		})
	}
	return shards, g.Wait()
}

func mayRun(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < abandoned
}

// stop leaves the request in place, for a daemon that was only frozen.
func stop(ctx context.Context, leases coordination.LeaseInterface, name string) error {
	var renewed, noticed time.Time
	var holder string
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if kube.Absent(err) || (err == nil && !mayRun(lease)) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		holder = *lease.Spec.HolderIdentity
		if !lease.Spec.RenewTime.Time.Equal(renewed) {
			renewed, noticed = lease.Spec.RenewTime.Time, time.Now()
		}
		if lease.Annotations[annotation] == "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, "requested")
			if _, err := leases.Update(ctx, lease, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
				return false, err
			}
			return false, nil
		}
		return time.Since(noticed) > silence, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the daemon %s holds the Lease %s and does not stand down: stop it, and run this again", holder, name)
	} else if err != nil {
		return fmt.Errorf("ask the daemon to stand down, on the Lease %s: %w", name, err)
	}
	return nil
}

// Await is a daemon's side. It returns true at a request to stand down, and false
// once ctx has ended. A request from before the daemon's start is dropped: to
// start it again is to install it again.
func Await(ctx context.Context, home *kube.Conn, namespace, shard string) bool {
	leases, name, fresh := home.Typed().CoordinationV1().Leases(namespace), v1alpha1.ShardName(shard), false
	return wait.PollUntilContextCancel(ctx, listenEvery, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil: // the Lease's renewal deals with that
		case lease.Annotations[annotation] == "":
			fresh = true
		case fresh:
			return true, nil
		default:
			delete(lease.Annotations, annotation)
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
			fresh = err == nil
		}
		return false, nil
	}) == nil
}
