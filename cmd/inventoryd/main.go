// Command inventoryd is the daemon and its command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"inventoryd.dev/inventoryd/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(cli.Main(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}
