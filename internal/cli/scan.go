package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"inventoryd.dev/inventoryd/api/web"
	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/internal/cli/show"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// scanFlags are those that scan.Options do not hold.
type scanFlags struct {
	clean, yes, dryRun, exitCode bool
	saving                       saveFlags
}

// scanMemory is a soft limit. Without one, the heap of a scan that finds many
// leaks grows to twice what it needs.
const scanMemory = 160 << 20

func (a *app) scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List what has already leaked in this cluster, with no daemon",
		Long: `List what clusters that are gone have left on this API server, with the evidence. It needs no daemon
and no CRD, and only reads. Where it cannot see a system's anchors, it says so and calls nothing a leak.

--clean shows the plan, asks, saves the manifests to a file, and deletes as the daemon would, with every keep rule.
Here --namespace chooses the clusters of one namespace.`,
		Example: `  inventoryd scan
  inventoryd scan -o html > leaks.html
  inventoryd scan --clean --cluster vcluster/team-a/dev
  inventoryd scan --clean --assume-gone helm/shop/web`,
		Args: cobra.NoArgs,
	}
	var o scan.Options
	var f scanFlags
	printer, flags := outputFlags(cmd, show.HTML), cmd.Flags()
	flags.StringSliceVar(&o.Presets, "preset", nil, "report only these systems")
	flags.StringSliceVar(&o.Clusters, "cluster", nil, "report only these clusters, such as vcluster/team-a/dev")
	flags.StringSliceVar(&o.AssumeGone, "assume-gone", nil, "clusters that may be gone, and that you know to be")
	durationVar(flags, &o.MinAge, "min-age", 0, "doubt that a cluster is gone if its system wrote more recently")
	flags.BoolVar(&f.exitCode, "exit-code", false, fmt.Sprintf("exit with %d if anything has leaked", exitLeft))
	flags.BoolVar(&f.clean, "clean", false, "show the plan, ask, and delete")
	flags.BoolVarP(&f.yes, "yes", "y", false, "with --clean, do not ask")
	flags.BoolVar(&f.dryRun, "dry-run", false, "with --clean, only show the plan")
	flags.BoolVar(&o.DeleteVolumes, "delete-volumes", false, "let claims, volumes and snapshots go too")
	flags.BoolVar(&o.DeleteCRDs, "delete-crds", false, "let CRDs go too, if no instance stays")
	durationVar(flags, &o.StuckAfter, "stuck-after", time.Minute, "how long --clean waits for an object to go")
	f.saving.add(flags)
	completeFlag(cmd, "preset", presetNames())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Namespace = a.namespace
		out := printer()
		switch err := o.Validate(); {
		case err != nil:
			return usage("%w", err)
		case (f.yes || f.dryRun || f.saving != saveFlags{}) && !f.clean:
			return usage("--yes, --dry-run, --save-to and --save-secrets go with --clean")
		case f.exitCode && f.clean:
			return usage("--exit-code does not go with --clean, which fails if it cannot finish")
		case out.Format == show.HTML && f.clean:
			return usage("-o html is a report, and does not go with --clean")
		}
		config, err := a.restConfig()
		if err != nil {
			return err
		}
		klog.SetLogger(klog.Logger{}) // client-go would repeat each error
		o.Conn, err = kube.Connect(config)
		if err != nil {
			return err
		}
		if !f.clean && os.Getenv("GOMEMLIMIT") == "" {
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(scanMemory))
		}
		report, err := scan.Run(cmd.Context(), o)
		if errors.As(err, new(scan.NameError)) {
			return exitWith(exitUsage, err)
		} else if err != nil {
			return err
		}
		if f.clean {
			return f.cleanUp(cmd, out, report, config.Host)
		}
		if out.Format == show.HTML {
			commands := web.Commands{Program: cmd.Root().DisplayName(), KubeFlags: a.kubeFlags()}
			err = web.WriteScan(out.Out, web.Scan{Report: report, Source: withoutUser(config.Host), Time: time.Now(), Commands: commands})
		} else {
			err = out.Scan(report)
		}
		out.ScanNotes(report)
		if leaks, _ := report.Leaks(); err == nil && f.exitCode && leaks > 0 {
			return exitWith(exitLeft, fmt.Errorf("leaked objects: %d", leaks))
		}
		return err
	}
	return cmd
}

func (f scanFlags) cleanUp(cmd *cobra.Command, out show.Printer, report *scan.Report, server string) error {
	cleaning, err := report.Plan(cmd.Context())
	if err != nil {
		return err
	}
	defer cleaning.Close()
	preview := out
	if !out.ForPeople() && !f.dryRun {
		preview = show.Printer{Out: out.Err} // a program is reading the other stream
	}
	if err := preview.ScanPlans(report, cleaning.Removals); err != nil {
		return err
	}
	out.ScanNotes(report)
	for _, c := range report.Clusters {
		if c.Doubt != "" && c.Leaks() > 0 {
			out.Remark("Passed over: %s, as %s. If it is gone, add --assume-gone %[1]s.", c, c.Doubt)
		}
	}
	var deletes int
	for _, r := range cleaning.Removals {
		for _, v := range r.Plan {
			if v.Action == model.Delete {
				deletes++
			}
		}
	}
	switch {
	case f.dryRun:
		out.Say("Nothing was changed.")
		return nil
	case deletes == 0:
		out.Remark("Nothing to delete.")
		return out.ScanReceipts(report, nil)
	case !f.yes:
		if err := show.Confirm(cmd.Context(), cmd.InOrStdin(), out.Err, fmt.Sprintf("Delete %d objects from %s?", deletes, server)); err != nil {
			return err
		}
	}
	if err := f.saving.save(cmd.Context(), cleaning, out); err != nil {
		return err
	}
	cleaning.Run(cmd.Context())
	errs := []error{out.ScanReceipts(report, cleaning.Removals)}
	for _, r := range cleaning.Removals {
		if r.Err != nil {
			errs = append(errs, exitWith(exitLeft, fmt.Errorf("%s was not fully cleaned: %w", r.Cluster, r.Err)))
		}
	}
	return errors.Join(errs...)
}
