package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"inventoryd.dev/inventoryd/api"
)

func (d *daemon) addAPI() error {
	d.always = append(d.always, d.serveSocket)
	return nil
}

func (d *daemon) serveSocket(ctx context.Context) error {
	path := filepath.Join(d.DataDir, "inventoryd.sock")
	// The folder's lock is held, so a socket that is there is a dead daemon's.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return fmt.Errorf("serve the API: %w", err)
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return errors.Join(err, listener.Close())
	}
	return serve(ctx, listener, (&api.Server{Store: d.store, Controller: d.controller}).Handler())
}
