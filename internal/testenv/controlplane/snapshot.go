package controlplane

import (
	"context"
	"errors"
	"os"
	"slices"
)

// Snapshot copies etcd's data. It restarts the programs, at the same addresses.
func (p *Plane) Snapshot(ctx context.Context) error {
	return p.whileStopped(ctx, func() error { return os.CopyFS(p.file("snapshot"), os.DirFS(p.etcdDir)) })
}

// Restore takes the plane back to its snapshot, with no bump of etcd's revision.
func (p *Plane) Restore(ctx context.Context) error {
	return p.whileStopped(ctx, func() error { return errors.Join(os.RemoveAll(p.etcdDir), os.Rename(p.file("snapshot"), p.etcdDir)) })
}

func (p *Plane) whileStopped(ctx context.Context, do func() error) error {
	stopped := p.processes
	p.processes = nil
	for _, proc := range slices.Backward(stopped) {
		proc.kill()
	}
	if err := do(); err != nil {
		return err
	}
	for _, proc := range stopped {
		if err := p.run(ctx, proc.command); err != nil {
			return err
		}
	}
	return nil
}
