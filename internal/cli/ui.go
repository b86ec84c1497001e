package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/web"
	"inventoryd.dev/inventoryd/internal/cli/show"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui [CLUSTER]",
		Short: "Show the fleet, each plan and each object's history in a browser",
		Long: `Serve a read-only page on loopback, print its URL, and open it in a browser. It runs until it is interrupted.

The page reaches the daemon as every other command does, with your own rights. Whoever is on this
machine and has the URL sees what you see.`,
		Example: `  inventoryd ui
  inventoryd ui dev
  inventoryd ui --no-open --port 8080`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeClusters,
	}
	noOpen := cmd.Flags().Bool("no-open", false, "only print the URL")
	port := cmd.Flags().Uint16("port", 0, "the port on 127.0.0.1; the default is any that is free")
	a.remote.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd)
		if err != nil {
			return err
		}
		r := &request{a, c, cmd, cmd.Context(), show.Printer{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}}
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
		if err != nil {
			return err
		}
		defer listener.Close()
		page := web.New(web.Options{Client: c, Address: listener.Addr().String(), Source: a.daemonName(cmd), Commands: a.pageCommands(cmd)})
		url, err := r.firstView(page, args)
		if err != nil {
			return err
		}
		r.out.Say("%s", url)
		r.out.Remark("The page only reads. Press Ctrl-C to stop it.")
		if !*noOpen {
			// Some browsers return only when their window is closed, so nothing waits for this.
			go openBrowser(url, r.out)
		}
		return servePage(r.ctx, listener, page)
	}
	return cmd
}

// firstView returns the URL to start at, once the daemon has shown that it will answer.
func (r *request) firstView(page *web.Server, args []string) (string, error) {
	if len(args) == 0 {
		_, err := r.Clusters(r.ctx, client.Filter{Limit: 1})
		return page.FleetURL(r.namespace), err
	}
	key, err := r.locate(args[0])
	if err != nil {
		return "", err
	}
	_, err = r.Cluster(r.ctx, key)
	return page.ClusterURL(key), err
}

func openBrowser(url string, out show.Printer) {
	browser.Stdout, browser.Stderr = nil, nil
	if err := browser.OpenURL(url); err != nil {
		out.Remark("No browser could be started (%s): open the URL yourself.", err)
	}
}

func servePage(ctx context.Context, listener net.Listener, page http.Handler) error {
	server := &http.Server{Handler: page, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
