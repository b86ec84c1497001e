package main

import (
	"inventoryd.dev/inventoryd/api/metrics"
	"inventoryd.dev/inventoryd/model"
)

func reasons(p *page) error {
	list := func(leak bool) {
		p.table("Reason", "Meaning")
		for _, r := range model.Reasons {
			if r.Leak == leak {
				p.row(code(r.Reason), r.Meaning)
			}
		}
	}
	p.block("# Reasons and event types")
	p.block("## Kept on purpose")
	p.block("An object that stays for one of these has the outcome `kept` in a receipt.")
	list(false)
	p.block("## Leaked")
	p.block("An object that a removal leaves for one of these has the outcome `leaked`, and counts in `inventoryd leaks` and `inventoryd_leaked_objects`.")
	list(true)
	p.block("## Event types")
	p.table("Type", "Meaning")
	for _, e := range model.EventTypes {
		p.row(code(e.Type), e.Meaning)
	}
	return nil
}

func metricsPage(p *page) error {
	p.block("# Metrics")
	p.block("`--metrics-listen` serves these, beside the usual `go_` and `process_` ones. [Operations](../operations.md#metrics) covers alerts and probes.")
	p.table("Metric", "Type", "Labels", "Meaning")
	for _, d := range metrics.Catalog {
		p.row(code(d.Name), string(d.Type), code(d.Labels...), d.Help)
	}
	return nil
}
