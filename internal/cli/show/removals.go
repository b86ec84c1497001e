package show

import (
	"strconv"
	"strings"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// RemovalTotals stands for one cluster's plan, among several.
type RemovalTotals struct {
	Cluster model.Key       `json:"cluster"`
	Phase   model.Phase     `json:"phase"`
	Totals  wire.PlanTotals `json:"totals"`
}

// RemovalTotals prints a row for each, then their sum and a closing remark, which may be empty.
func (p Printer) RemovalTotals(all []RemovalTotals, closing string) error {
	type row = RemovalTotals
	list := &wire.List[row]{Items: all}
	err := listing[row]{name: func(r *row) string { return r.Cluster.String() }, columns: []column[row]{
		{"CLUSTER", false, func(r *row) string { return r.Cluster.String() }},
		{"PHASE", false, func(r *row) string { return string(r.Phase) }},
		{"DELETE", false, func(r *row) string { return strconv.Itoa(r.Totals.Delete) }},
		{"KEEP", false, func(r *row) string { return strconv.Itoa(r.Totals.Keep) }},
	}}.page(p, list, list)
	var sum wire.PlanTotals
	for _, r := range all {
		sum.Delete, sum.Keep = sum.Delete+r.Totals.Delete, sum.Keep+r.Totals.Keep
	}
	p.Say("%d clusters: %d to delete, %d to keep.%s", len(all), sum.Delete, sum.Keep, strings.TrimRight(" "+closing, " "))
	return err
}

// Changes is Changed for several.
func (p Printer) Changes(clusters []*wire.Cluster) error {
	list := &wire.List[wire.Cluster]{}
	for _, c := range clusters {
		p.Say("%s", p.Standing(c))
		list.Items = append(list.Items, *c)
	}
	if p.ForPeople() {
		return nil
	}
	return p.Clusters(list)
}

// Forgotten prints a row for each cluster, and a closing remark, which may be empty.
func (p Printer) Forgotten(all []wire.Forgotten, closing string) error {
	type row = wire.Forgotten
	list := &wire.List[row]{Items: all}
	err := listing[row]{name: func(r *row) string { return r.Cluster.String() }, none: "No cluster to forget.", columns: []column[row]{
		{"CLUSTER", false, func(r *row) string { return r.Cluster.String() }},
		{"RECORDS", false, func(r *row) string { return strconv.Itoa(r.Objects) }},
		{"RECEIPTS", false, func(r *row) string { return strconv.Itoa(r.Receipts) }},
		{"UNDO", false, func(r *row) string { return map[bool]string{true: "possible until now", false: "-"}[r.SavedBytes > 0] }},
		{"TRACKEDCLUSTER", false, func(r *row) string {
			return map[bool]string{true: "stays, and keeps it listed", false: "gone"}[r.Tracked]
		}},
	}}.page(p, list, list)
	if closing != "" {
		p.Say("%s", closing)
	}
	return err
}
