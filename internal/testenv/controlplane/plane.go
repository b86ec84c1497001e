// Package controlplane runs a real Kubernetes control plane, without nodes, for
// the tests and the demo. It listens on loopback only, keeps its state in a
// temporary folder, and never reads or writes the user's kubeconfig.
package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/testenv/programs"
)

// startTimeout is generous because tests share their cores with compilers.
const startTimeout = 3 * time.Minute

// Options vary a control plane. The zero value runs all three programs.
type Options struct {
	// NoControllers leaves out kube-controller-manager, and with it garbage
	// collection, namespace deletion and default service accounts.
	NoControllers bool
	// APIServerFlags follow kube-apiserver's own flags, and so override those
	// that take one value.
	APIServerFlags []string
}

// Plane is a running control plane.
type Plane struct {
	// Dir holds all state, and a log per program.
	Dir string
	// Kubeconfig is the path of a self-contained kubeconfig for the admin.
	Kubeconfig string
	// Config is the admin's, with no client-side rate limit.
	Config *rest.Config

	authority *tls.Certificate
	token     string
	etcdDir   string
	processes []*process
	stop      sync.Once
}

// Start returns a control plane that is ready for use. ctx bounds only the
// start: the plane runs until Stop.
func Start(ctx context.Context, o Options) (*Plane, error) {
	// kube-apiserver is the hardest to come by, so its error is the one to show.
	names := []string{apiServer, etcd}
	if !o.NoControllers {
		names = append(names, controllerManager)
	}
	paths := map[string]string{}
	for _, name := range names {
		path, err := programs.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		paths[name] = path
	}

	dir, err := os.MkdirTemp("", "inventoryd-plane-")
	if err != nil {
		return nil, fmt.Errorf("make the control plane's folder: %w", err)
	}
	p := &Plane{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := p.start(ctx, o, paths); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context, o Options, paths map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	if err := p.writeCredentials(); err != nil {
		return fmt.Errorf("write the control plane's credentials: %w", err)
	}
	var etcdURL string
	err := retryOnPortClash(func() (err error) {
		etcdURL, err = p.startEtcd(ctx, paths[etcd])
		return err
	})
	if err != nil {
		return err
	}
	err = retryOnPortClash(func() error { return p.startAPIServer(ctx, paths[apiServer], etcdURL, o.APIServerFlags) })
	if err != nil || o.NoControllers {
		return err
	}
	return p.startControllerManager(ctx, paths[controllerManager])
}

// retryOnPortClash covers the gap between choosing a port and binding it.
func retryOnPortClash(start func() error) error {
	for attempt := 1; ; attempt++ {
		if err := start(); !errors.Is(err, errPortTaken) || attempt == 5 {
			return err
		}
	}
}

// Stop kills the programs, waits for them and removes Dir. Further calls do
// nothing.
func (p *Plane) Stop() {
	p.stop.Do(func() {
		for _, proc := range slices.Backward(p.processes) {
			proc.kill()
		}
		if err := os.RemoveAll(p.Dir); err != nil {
			slog.Warn("the control plane's folder was not removed", "error", err)
		}
	})
}

func (p *Plane) file(name string) string { return filepath.Join(p.Dir, name) }
