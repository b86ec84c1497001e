package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/auth"
	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/socket"
)

func (d *daemon) addAPI() error {
	server := api.New(d.store, d.controller, d.Log)
	// The port opens first, so that it is there once the socket answers.
	if err := d.addPort(server); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	d.always = append(d.always, func(ctx context.Context) error {
		d.beforeAPI(ctx)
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

func (d *daemon) addPort(server *api.Server) error {
	if (d.TLSCertFile == "") != (d.TLSKeyFile == "") || (d.TLSCertFile != "" && d.Listen == "") {
		return errors.New("--tls-cert-file and --tls-key-file need each other, and an address to listen at")
	} else if d.Listen == "" {
		return nil
	}
	self := login.Daemon{Namespace: d.Namespace, Shard: d.Shard}
	certificate, err := d.apiCertificate(self)
	if err != nil {
		return err
	}
	// On a connection of their own, a flood of callers holds up no delete.
	reviews, err := kube.Connect(d.Config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return err
	}
	d.Log.Info("serving the API over TLS", "address", listener.Addr().String())
	d.always = append(d.always, func(ctx context.Context) error {
		return serve(ctx, tls.NewListener(listener, certificate.Config()), server.Handler(auth.New(reviews, self, d.Log).Identify))
	})
	return nil
}

func (d *daemon) apiCertificate(self login.Daemon) (*auth.Certificate, error) {
	if d.TLSCertFile != "" {
		return auth.Load(d.TLSCertFile, d.TLSKeyFile, d.Log)
	}
	host, _, err := net.SplitHostPort(d.Listen)
	if err != nil {
		return nil, err
	}
	service := self.Service() + "." + self.Namespace
	hosts := []string{service + ".svc", service, "localhost", "127.0.0.1", "::1"}
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		hosts = append(hosts, host)
	}
	return auth.SelfSigned(d.DataDir, hosts, d.Log)
}
