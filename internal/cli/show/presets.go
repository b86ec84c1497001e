package show

import (
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Presets prints a row for each.
func (p Printer) Presets(presets []preset.Preset) error {
	type row struct {
		Name    string `json:"name"`
		Anchor  string `json:"anchor"`
		Target  string `json:"target"`
		Scan    bool   `json:"scan"`
		Summary string `json:"summary"`
	}
	var list wire.List[row]
	for _, system := range presets {
		target := map[bool]string{false: "local", true: "member"}[system.Member]
		list.Items = append(list.Items, row{system.Name, system.Anchor.String(), target, system.Scannable() && !system.Member, system.Summary})
	}
	return listing[row]{name: func(r *row) string { return r.Name }, columns: []column[row]{
		{"NAME", false, func(r *row) string { return r.Name }},
		{"ANCHOR", true, func(r *row) string { return r.Anchor }},
		{"TARGET", false, func(r *row) string { return r.Target }},
		{"SCAN", false, func(r *row) string { return map[bool]string{false: "no", true: "yes"}[r.Scan] }},
		{"TRACKS", false, func(r *row) string { return r.Summary }},
	}}.page(p, &list, &list)
}
