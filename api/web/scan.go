package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/model"
)

// Scan is a report, and where and when it was made.
type Scan struct {
	*scan.Report
	// Source names the API server.
	Source   string
	Time     time.Time
	Commands Commands
}

type scanView struct {
	Scan
	Policy            string
	Style             template.CSS
	Script            template.JS
	Certain, Doubtful int
	Leaking           []scanCluster
}

type scanCluster struct {
	*scan.Cluster
	// commands spells its step.
	commands Commands
}

// WriteScan writes a report as one file that loads nothing.
func WriteScan(w io.Writer, s Scan) error {
	style, err := files.ReadFile("static/page.css")
	if err != nil {
		return err
	}
	script, err := files.ReadFile("static/page.js")
	if err != nil {
		return err
	}
	v := scanView{Scan: s, Style: template.CSS(style), Script: template.JS(script)}
	v.Policy = fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; base-uri 'none'; form-action 'none'", digest(style), digest(script))
	v.Certain, v.Doubtful = s.Leaks()
	for _, c := range s.Clusters {
		if c.Leaks() > 0 {
			v.Leaking = append(v.Leaking, scanCluster{c, s.Commands})
		}
	}
	return execute(w, parseTemplates(func() time.Time { return s.Time }, nil), "scan", v)
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// Step cleans up after this cluster alone.
func (c scanCluster) Step() step {
	// The flags take lists, and a marker may hold a comma.
	var list strings.Builder
	_ = csv.NewWriter(&list).WriteAll([][]string{{c.String()}}) // a Builder takes every write
	name := strings.TrimSuffix(list.String(), "\n")
	if c.Doubt != "" {
		return step{"Only if you know that it is gone, see the plan and confirm it", c.commands.scan("--clean", "--cluster", name, "--assume-gone", name)}
	}
	return step{"See the plan, and confirm it", c.commands.scan("--clean", "--cluster", name)}
}

// Markers lists what ties the findings to the cluster.
func (c scanCluster) Markers() []string {
	markers := map[string]bool{}
	for _, f := range c.Findings {
		markers[f.Marker] = true
	}
	delete(markers, "")
	return slices.Sorted(maps.Keys(markers))
}

// Rows are made as the template comes to them, so that only one cluster's are in memory.
func (c scanCluster) Rows() []*row {
	nodes := make([]*node, len(c.Findings))
	for i, f := range c.Findings {
		n := &node{Ref: f.Ref, fate: leaked, Reason: f.Leak, Detail: f.Evidence, parentUID: f.Parent}
		switch {
		case f.Leak == "":
			n.fate, n.Reason, n.Detail = kept, f.Keep.Reason, f.Keep.Detail
		case f.Leak == f.Keep.Reason:
			n.Detail = f.Keep.Detail
		case f.Keep.Reason == model.ReasonVolume:
			n.Note = "stays without --delete-volumes"
		case f.Keep.Reason == model.ReasonCRD:
			n.Note = "stays without --delete-crds"
		}
		nodes[i] = n
	}
	top := rowsOf(buildTree(nodes).root.children)
	for _, r := range unfold(top, true) {
		r.ID = "" // a file is never refreshed, and two clusters may share a namespace
	}
	return top
}
