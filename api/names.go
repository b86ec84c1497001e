package api

import (
	"encoding/json"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// systemName returns nil for a cluster with no preset. It reads only the store, so a name outlives the TrackedCluster.
func systemName(c *model.Cluster) *model.SystemName {
	if dotted, untracked := strings.CutSuffix(c.Name, model.UntrackedSuffix); untracked && c.Resource == "" {
		return parseDotted(dotted)
	}
	var spec struct{ Preset *v1alpha1.Preset }
	if json.Unmarshal([]byte(c.LastSpec), &spec) != nil || spec.Preset == nil {
		return nil
	}
	name := &model.SystemName{Preset: spec.Preset.Name, Name: spec.Preset.Cluster}
	if p, err := preset.Get(name.Preset); err == nil && p.Anchor.Namespaced {
		name.Namespace = spec.Preset.Namespace
	}
	return name
}

// parseDotted reads dev.team-a.vcluster from its end, since only the first part may hold dots.
func parseDotted(dotted string) *model.SystemName {
	parts := strings.Split(dotted, ".")
	last := len(parts) - 1
	p, err := preset.Get(parts[last])
	if err != nil {
		return nil
	}
	if p.Anchor.Namespaced && last > 1 {
		return &model.SystemName{Preset: p.Name, Namespace: parts[last-1], Name: strings.Join(parts[:last-1], ".")}
	}
	return &model.SystemName{Preset: p.Name, Name: strings.Join(parts[:last], ".")}
}

// isCalled applies the filter of that name.
func (q *query) isCalled(c *model.Cluster) bool {
	if q.called == "" || q.called == c.Name {
		return true
	}
	name := systemName(c)
	return name != nil && name.Fits(q.called)
}
