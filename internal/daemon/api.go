package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/internal/socket"
)

func (d *daemon) addAPI() error {
	server := api.New(d.store, d.controller, d.Log)
	d.always = append(d.always, func(ctx context.Context) error {
		listener, err := socket.Listen(d.DataDir)
		if err != nil {
			return fmt.Errorf("serve the API on its socket: %w", err)
		}
		return serve(ctx, listener, server.Handler(func(r *http.Request) (*api.Caller, error) {
			local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
			return &api.Caller{Name: socket.User(local), Owner: true}, nil
		}))
	})
	return nil
}
