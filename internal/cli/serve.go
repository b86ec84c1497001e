package cli

import (
	"cmp"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"inventoryd.dev/inventoryd/internal/daemon"
	"inventoryd.dev/inventoryd/store"
)

// defaultNamespace is inventoryd's own, outside a pod.
const defaultNamespace = "inventoryd-system"

// ownNamespace is the one that inventoryd is installed in.
func (a *app) ownNamespace() string {
	pods, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // there is none outside a pod
	return cmp.Or(a.namespace, strings.TrimSpace(string(pods)), defaultNamespace)
}

func (a *app) serveCommand() *cobra.Command {
	var o daemon.Options
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long:  "Run the daemon. It creates its CRD if that is missing, and opens no TCP port unless asked.",
		Example: `  inventoryd serve --data-dir /var/lib/inventoryd
  inventoryd serve --data-dir ./data --discover vcluster --metrics-listen 127.0.0.1:9090`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if a.dataDir == "" {
				return usage("serve needs --data-dir: a folder that outlives the process, for the inventory")
			} else if o.Retention.Age < 0 {
				return usage("--retain %s is negative", o.Retention.Age)
			}
			o.DataDir, o.Namespace = a.dataDir, a.ownNamespace()
			if err := o.Validate(); err != nil {
				return exitWith(exitUsage, err)
			}
			o.Config, err = a.restConfig()
			if err != nil {
				return err
			}
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			o.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			// client-go narrates every retry. The conditions say what matters, and its debug levels print bodies.
			klog.SetSlogLogger(slog.New(slog.DiscardHandler))
			if verbose {
				klog.SetSlogLogger(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			}
			return daemon.Run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.ObserveOnly, "observe-only", false, "record, plan and report, and delete nothing: every removal waits for an approval that is given later")
	flags.StringSliceVar(&o.Namespaces, "namespaces", nil, "work only in these namespaces and inventoryd's own, on fixed Roles")
	flags.StringVar(&o.Shard, "shard", "", "handle the TrackedClusters whose label inventoryd.dev/shard has this value; by default, those without the label")
	flags.StringSliceVar(&o.Discover, "discover", nil, "make a TrackedCluster for each cluster of these presets' systems")
	durationVar(flags, &o.Retention.Age, "retain", store.DefaultRetention.Age, "keep history that no plan, receipt or leak needs for this long")
	flags.Uint64Var(&o.Retention.Events, "retain-events", store.DefaultRetention.Events, "and for at most this many events")
	flags.StringVar(&o.Listen, "listen", "", "serve the API over TLS at this address too, to those whom Kubernetes authorizes")
	flags.StringVar(&o.TLSCertFile, "tls-cert-file", "", "the certificate for --listen, read again when it changes; the default is self-signed")
	flags.StringVar(&o.TLSKeyFile, "tls-key-file", "", "the key of --tls-cert-file")
	flags.StringVar(&o.MetricsListen, "metrics-listen", "", "serve /metrics, /healthz and /readyz at this address")
	flags.StringVar(&o.WebhookListen, "webhook-listen", "", "serve admission at this address, which removal.protect needs")
	flags.StringVar(&o.WebhookURL, "webhook-url", "", "where the API server reaches --webhook-listen, if the daemon runs outside the cluster")
	flags.BoolVarP(&verbose, "verbose", "v", false, "log more, client-go's retries too")
	return cmd
}
