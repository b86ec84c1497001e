package show

import (
	"fmt"
	"strings"

	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/model"
)

// Manifests prints objects as one list that kubectl takes.
func (p Printer) Manifests(objects []map[string]any) error {
	return p.Data(map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]map[string]any{}, objects...)})
}

// Restoration prints a row for each item, then the totals and a closing remark, which may be empty. As data, it prints the manifests.
func (p Printer) Restoration(r *undo.Restoration, closing string) error {
	if p.Format == JSON || p.Format == YAML {
		for _, item := range r.Items {
			if item.Failed() {
				p.Remark("%s: %s.", item.Ref, item.Detail)
			}
		}
		return p.Manifests(r.Objects())
	}
	type row = *undo.Item
	var rows []row
	counts := map[undo.Outcome]int{}
	for _, item := range r.Items {
		counts[item.Outcome]++
		if p.Format == Wide || item.Outcome != undo.Skipped || !item.Remade {
			rows = append(rows, item)
		}
	}
	err := about(func(i *row) model.Ref { return (*i).Ref },
		[]column[row]{{"UNDO", false, func(i *row) string { return string((*i).Outcome) }}},
		column[row]{"DETAIL", false, func(i *row) string { return (*i).Detail }},
	).print(p, nil, rows)
	done := fmt.Sprintf("%d restored", counts[undo.Restored])
	if counts[undo.Create] > 0 {
		done = fmt.Sprintf("%d to create", counts[undo.Create])
	}
	p.Say("%s, %d present, %d skipped, %d lost.%s", done, counts[undo.Present], counts[undo.Skipped], counts[undo.Lost], strings.TrimRight(" "+closing, " "))
	return err
}
