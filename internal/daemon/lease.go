package daemon

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
)

// holder names this daemon by its host and its folder. The folder's lock admits
// one process, so a restart may take the Lease over without waiting it out.
func (d *daemon) holder() (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(d.DataDir)
	return fmt.Sprintf("%s_%.4x", host, sha256.Sum256([]byte(dir))), err
}

// lead starts the leading parts once it holds the shard's Lease. While it has
// lost that, as when the API server is away, it suspends them: recording goes on.
func (d *daemon) lead(ctx context.Context) error {
	holder, err := d.holder()
	if err != nil {
		return err
	}
	// A connection of its own, so that a renewal never queues behind other requests.
	conn, err := kube.Connect(d.Config)
	if err != nil {
		return err
	}
	name := strings.TrimSuffix(v1alpha1.AppName+"-"+d.Shard, "-")
	if _, err := conn.Typed().CoordinationV1().Leases(d.Namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsForbidden(err) {
		return fmt.Errorf("read the Lease %s/%s: %w", d.Namespace, name, err)
	}

	held, once := make(chan struct{}), sync.Once{}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name}, Client: conn.Typed().CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: holder}, Labels: map[string]string{v1alpha1.NameLabel: v1alpha1.AppName},
		},
		LeaseDuration: 12 * time.Second, RenewDeadline: 8 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {
				d.controller.Suspend(false)
				once.Do(func() { close(held) })
			},
			OnStoppedLeading: func() { d.controller.Suspend(true) },
			OnNewLeader: func(identity string) {
				if identity != holder && identity != "" {
					d.Log.Info("another daemon holds the Lease, so this one waits", "lease", name, "holder", identity)
				}
			},
		},
	})
	if err != nil {
		return err
	}

	// The Lease is given up only after the last delete.
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	var g errgroup.Group
	g.Go(func() error {
		for electing.Err() == nil {
			elector.Run(electing)
		}
		return nil
	})
	g.Go(func() error {
		defer resign()
		select {
		case <-held:
			return runAll(ctx, d.leading)
		case <-ctx.Done():
			return nil
		}
	})
	return g.Wait()
}
