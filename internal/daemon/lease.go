package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

const (
	// leaseDuration is how long another daemon waits for a holder that has fallen silent.
	leaseDuration = 12 * time.Second
	// A holder acts for trustedFor after it sent a renewal. The rest is for its deletes to end.
	trustedFor = 8 * time.Second
	renewEvery = 2 * time.Second
)

// holder names this daemon by its kernel, host and folder. The folder's lock
// admits one process, so a restart may take the Lease over without waiting it out.
func (d *daemon) holder() (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(d.DataDir)
	// A pod that is replaced while its node is cut off has the same name and folder.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has it
	return fmt.Sprintf("%s_%.4x", host, sha256.Sum256(append(boot, dir...))), err
}

// lead starts the leading parts once it holds the shard's Lease. While it cannot
// renew that, as when the API server is away, it suspends them: recording goes
// on. If another daemon has led meanwhile it fails, since only a fresh start
// holds the store against what that one did.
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
	name := v1alpha1.ShardName(d.Shard)
	lease := &tenure{leadUntil: d.controller.LeadUntil, held: make(chan struct{}), failed: make(chan error, 1), Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name}, Client: conn.Typed().CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: holder}, Labels: map[string]string{v1alpha1.NameLabel: v1alpha1.AppName},
	}}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lease, LeaseDuration: leaseDuration, RenewDeadline: trustedFor, RetryPeriod: renewEvery, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() {},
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
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		for electing.Err() == nil {
			elector.Run(electing)
		}
		return nil
	})
	g.Go(func() error {
		select {
		case err := <-lease.failed:
			return err
		case <-electing.Done():
			return nil
		}
	})
	g.Go(func() error {
		defer resign()
		select {
		case <-lease.held:
			if err := runAll(ctx, d.leading); !errors.Is(err, errStoodDown) {
				return err
			}
			return nil
		case <-ctx.Done():
			return nil
		}
	})
	return g.Wait()
}

// tenure follows the elector's reads and writes of the Lease. The elector's own
// callbacks come too late: it goes on trying for seconds after it has seen
// another holder, and counts them from when a stalled process wakes.
type tenure struct {
	resourcelock.Interface
	leadUntil func(time.Time)
	// held is closed when the Lease is first held.
	held   chan struct{}
	failed chan error

	mu sync.Mutex
	// led is true from then on.
	led bool
	// transitions is the Lease's count as this daemon last wrote it.
	transitions int
	err         error
}

func (t *tenure) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, trustedFor)
	defer cancel()
	record, raw, err := t.Interface.Get(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		return nil, nil, t.checked(err)
	}
	releasedByUs := record.HolderIdentity == "" && record.LeaderTransitions == t.transitions
	if t.led && record.HolderIdentity != t.Identity() && !releasedByUs {
		t.fail(fmt.Errorf("another daemon has taken the Lease %s: run one daemon for each shard", t.Describe()))
	}
	return record, raw, t.err
}

func (t *tenure) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(ctx, record, t.Interface.Create)
}

func (t *tenure) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(ctx, record, t.Interface.Update)
}

func (t *tenure) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	until, releasing := time.Now().Add(trustedFor), record.HolderIdentity == ""
	if releasing {
		t.leadUntil(time.Time{})
	}
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	err := send(ctx, record)
	t.mu.Lock()
	defer t.mu.Unlock()
	err = errors.Join(t.checked(err), t.err)
	if err != nil || releasing {
		return err
	}
	t.transitions = record.LeaderTransitions
	t.leadUntil(until)
	if !t.led {
		t.led = true
		close(t.held)
	}
	return nil
}

// checked ends a daemon that lacks the right to its Lease from the start: it would wait in silence.
func (t *tenure) checked(err error) error {
	if !t.led && apierrors.IsForbidden(err) {
		t.fail(fmt.Errorf("take the Lease %s: %w", t.Describe(), err))
	}
	return err
}

func (t *tenure) fail(err error) {
	if t.err == nil {
		t.err = err
		t.leadUntil(time.Time{})
		t.failed <- err
	}
}
