package lifecycle

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
)

// handledElsewhere tells whether an inventoryd of another namespace has the
// cluster. Their Leases do not exclude each other, so the one that the status
// names keeps it for as long as its Lease may exist. Each keeps its own namespace's.
func (r *runner) handledElsewhere(ctx context.Context) bool {
	other := r.tc.Status.Installation
	if other == "" || other == r.Namespace {
		return false
	}
	if !r.trusted() {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		lease := v1alpha1.ShardName(r.Shard)
		if _, err := r.Home.Typed().CoordinationV1().Leases(other).Get(ctx, lease, metav1.GetOptions{}); !kube.Absent(err) {
			if r.within(30 * time.Second); r.leftTo != other && other != r.key.Namespace {
				message := fmt.Sprintf("the inventoryd in %s leaves this cluster to the one in %s. If that is gone for good, remove status.installation", r.Namespace, other)
				r.log.Warn(message)
				r.events.Event(r.tc, corev1.EventTypeWarning, "OtherInstallation", message)
			}
			r.leftTo = other
			return true
		}
	}
	if r.published != nil {
		r.published.Installation = other // so that the status is written again
	}
	return false
}

// doubtBackup is for a restored store. Only a cluster's status shows what was
// released since the backup, and that went with its TrackedCluster.
func (r *runner) doubtBackup(ctx context.Context) error {
	if r.doubted || r.life.Resource == "" {
		r.doubted = true
		return nil
	}
	if !r.life.HandedOff && (r.tc == nil || string(r.tc.UID) != r.life.Resource) && r.Store.Restored() {
		cluster, err := r.stored()
		if err != nil {
			return err
		}
		r.life.Unconfirmed = r.life.Unconfirmed || cluster.Remaining() > 0
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	r.doubted = true
	r.checkedOne()
	return nil
}

func (c *Controller) checkedOne() {
	if c.unchecked.Add(-1) == 0 {
		c.Store.CaughtUp()
	}
}
