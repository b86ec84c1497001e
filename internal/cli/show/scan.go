package show

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/model"
)

// scanLeak is a leak, and what only a scan says of one.
type scanLeak struct {
	wire.Leak
	Preset string       `json:"preset"`
	Marker string       `json:"marker,omitempty"`
	Keep   model.Reason `json:"keep,omitempty"`
	Doubt  string       `json:"doubt,omitempty"`
}

// ofCluster goes with each line of a plan or a receipt, as a scan has many clusters.
type ofCluster struct {
	Cluster model.Key `json:"cluster"`
	Preset  string    `json:"preset"`
}

func clusterOf(c *scan.Cluster) ofCluster {
	return ofCluster{model.Key{Namespace: c.Namespace, Name: c.Name}, c.Preset}
}

// Scan prints the leaks, by cluster.
func (p Printer) Scan(report *scan.Report) error {
	if !p.ForPeople() {
		return scanList(p, report, func(l scanLeak) model.Ref { return l.Ref }, func(yield func(scanLeak) bool) {
			for _, c := range report.Clusters {
				for _, f := range c.Findings {
					leak := wire.Leak{Ref: f.Ref, Cluster: clusterOf(c).Cluster, Origin: f.Origin, Reason: f.Leak, Detail: c.Evidence + "; " + f.Evidence}
					if f.Leak != "" && !yield(scanLeak{leak, c.Preset, f.Marker, f.Keep.Reason, c.Doubt}) {
						return
					}
				}
			}
		})
	}
	type row = scan.Finding
	findings := about(func(f *row) model.Ref { return f.Ref }, nil,
		column[row]{"ORIGIN", true, func(f *row) string { return string(f.Origin) }},
		column[row]{"LEAK", false, func(f *row) string { return string(f.Leak) }},
		column[row]{"EVIDENCE", false, func(f *row) string {
			switch f.Leak {
			case "":
				return "kept as " + because(f.Keep.Reason, f.Keep.Detail)
			case f.Keep.Reason:
				return f.Keep.Detail
			case model.ReasonUntracked:
				if f.Keep.Reason != "" {
					return f.Evidence + "; stays without " + map[model.Reason]string{model.ReasonVolume: "--delete-volumes", model.ReasonCRD: "--delete-crds"}[f.Keep.Reason]
				}
			}
			return f.Evidence
		}},
	)
	for _, c := range report.Clusters {
		if c.Leaks() == 0 {
			continue
		}
		if c.Doubt == "" {
			p.Say("%s is gone: %s.", c, c.Evidence)
		} else {
			p.Say("%s may be gone: %s, but %s.", c, c.Evidence, c.Doubt)
		}
		markers := map[string]bool{}
		for _, f := range c.Findings {
			markers[f.Marker] = true
		}
		delete(markers, "")
		p.Say("These carry %s:", strings.Join(slices.Sorted(maps.Keys(markers)), " or "))
		if err := findings.print(p, nil, c.Findings); err != nil {
			return err
		}
		p.Say("")
	}
	certain, doubtful := report.Leaks()
	summary := fmt.Sprintf("Of %d objects, %d leaked", report.Objects, certain)
	if doubtful > 0 {
		summary += fmt.Sprintf(" and %d may have", doubtful)
	}
	summary += ". Nothing was changed."
	if certain > 0 {
		summary += " To see a plan and confirm it, add --clean."
	}
	p.Say("%s", summary)
	return nil
}

// ScanNotes says what a scan could not see, or leaves to others.
func (p Printer) ScanNotes(report *scan.Report) {
	if len(report.Judged) > 0 {
		p.Remark("Looked for what these systems leave: %s.", strings.Join(report.Judged, ", "))
	}
	for _, u := range report.Doubts() {
		p.Remark("Not judged: %s, whose markers are on %d objects: %s.", u.Preset, u.Objects, u.Reason)
	}
	for _, c := range report.Covered {
		p.Remark("Left to a TrackedCluster: %d of %s. To see what becomes of them and why: inventoryd %s %s", c.Objects, c.Cluster, c.Command(), c.By)
	}
	for _, warning := range report.Warnings {
		p.Remark("Warning: %s.", warning)
	}
}

// ScanPlans prints what a clean would do.
func (p Printer) ScanPlans(report *scan.Report, removals []*scan.Removal) error {
	p.ShowGone = true // no later command can list them
	type item struct {
		wire.Verdict
		ofCluster
	}
	var items []item
	for _, r := range removals {
		var plan wire.Plan
		for _, v := range r.Plan {
			verdict := api.VerdictOf(v)
			plan.Items, items = append(plan.Items, verdict), append(items, item{verdict, clusterOf(r.Cluster)})
			plan.Totals.Add(v.Action)
		}
		if p.ForPeople() {
			p.Say("%s is gone: %s.", r.Cluster, r.Cluster.Evidence)
			if err := p.Plan(&plan, ""); err != nil {
				return err
			}
			p.Say("")
		}
	}
	return scanList(p, report, func(i item) model.Ref { return i.Ref }, slices.Values(items))
}

// ScanReceipts prints what a clean did.
func (p Printer) ScanReceipts(report *scan.Report, removals []*scan.Removal) error {
	p.ShowGone = true // no later command can list them
	type item struct {
		wire.Result
		ofCluster
	}
	var items []item
	for _, r := range removals {
		var receipt wire.Receipt
		for _, record := range r.Receipt {
			result := wire.ResultOf(record, 0)
			receipt.Items, items = append(receipt.Items, result), append(items, item{result, clusterOf(r.Cluster)})
			receipt.Totals.Add(result.Outcome)
		}
		if p.ForPeople() {
			p.Say("%s:", r.Cluster)
			if err := p.Receipt(&receipt); err != nil {
				return err
			}
		}
	}
	return scanList(p, report, func(i item) model.Ref { return i.Ref }, slices.Values(items))
}

// scanList prints a list in a format for programs, and nothing in any other.
// JSON goes out an item a line, so that it is never in memory as a whole.
func scanList[T any](p Printer, report *scan.Report, ref func(T) model.Ref, items iter.Seq[T]) error {
	type notes struct {
		Unjudged []scan.Unjudged `json:"unjudged"`
		Warnings []string        `json:"warnings,omitempty"`
	}
	rest := notes{append([]scan.Unjudged{}, report.Unjudged...), report.Warnings}
	if p.ForPeople() {
		return nil
	} else if p.Format != JSON {
		list := wire.List[T]{Items: slices.AppendSeq([]T{}, items)}
		return listing[T]{name: func(t *T) string { return ObjectName(ref(*t)) }}.print(p, struct {
			wire.List[T]
			notes
		}{list, rest}, list.Items)
	}
	var line bytes.Buffer
	out, encoder, separator := bufio.NewWriter(p.Out), Printer{Out: &line}, "\n"
	_, _ = out.WriteString(`{"items":[`) // Flush reports the errors of all writes
	for item := range items {
		line.Reset()
		if err := encoder.data(item, ""); err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		_, _ = out.Write(bytes.TrimSpace(line.Bytes()))
		separator = ",\n"
	}
	line.Reset()
	if err := encoder.data(rest, ""); err != nil {
		return err
	}
	_, _ = out.WriteString("\n],\"continue\":\"\"," + strings.TrimPrefix(line.String(), "{"))
	return out.Flush()
}
