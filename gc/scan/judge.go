package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// group gives each suspect to the cluster that left it, unless something still stands for it.
func (s *scanner) group(tracked *tracking) (clusters []*Cluster, covered []Covered) {
	byName, counts := map[string]*Cluster{}, map[Covered]int{}
	for _, o := range s.suspects {
		own, other := o.sortAttributions()
		if other != nil {
			s.standing[o.UID] = other
			continue
		}
		name := own.String()
		cluster := model.SystemName{Preset: own.system.Name, Namespace: own.Cluster.Namespace, Name: cmp.Or(own.Cluster.Name, own.Marker)}
		if key, isCovered := tracked.covering(name, o.Meta); isCovered {
			counts[Covered{Cluster: cluster, By: key, Phase: tracked.phases[key]}]++
			continue
		}
		c := byName[name]
		if c == nil {
			c = &Cluster{SystemName: cluster, system: own.system}
			byName[name], clusters = c, append(clusters, c)
		}
		c.objects = append(c.objects, o.Meta)
		if !slices.Contains(c.attributions, own) {
			c.attributions = append(c.attributions, own)
		}
	}
	s.suspects = nil
	for c, objects := range counts {
		c.Objects = objects
		covered = append(covered, c)
	}
	slices.SortFunc(covered, func(a, b Covered) int { return cmp.Compare(a.By.String(), b.By.String()) })
	return clusters, covered
}

// sortAttributions picks the attribution of the system that wrote the object. A marker that
// was only copied from elsewhere counts only if its cluster is seen to live.
func (o suspect) sortAttributions() (own, other *attribution) {
	own = o.attributions[max(0, slices.IndexFunc(o.attributions, func(c *attribution) bool { return c.wrote(o.Meta) }))]
	for _, c := range o.attributions {
		blind := c.system.blind != ""
		inDoubt := blind || c.system.census.Doubt(c.Attribution, o.Created) != ""
		if c.alive() || (c == own && blind) || (c != own && inDoubt && c.wrote(o.Meta)) {
			return own, c
		}
	}
	return own, nil
}

// spec joins what the preset says of each of the cluster's attributions.
func (c *Cluster) spec() (v1alpha1.Spec, *match.Rules) {
	var spec v1alpha1.Spec
	var anchors []string
	for _, attribution := range c.attributions {
		own := c.system.SpecFor(attribution.Attribution)
		own.Match = append(spec.Match, own.Match...)
		spec = own
		if attribution.OwnerUID != "" {
			anchors = append(anchors, attribution.OwnerUID)
		}
	}
	return spec, match.Compile(c.key(), &spec, anchors)
}

// key stands for the cluster in a store. Its name will not do, as an annotation can hold any text.
func (c *Cluster) key() model.Key { return model.Key{Namespace: c.Preset, Name: c.objects[0].UID} }

func (s *scanner) removal(spec *v1alpha1.Spec) v1alpha1.Removal {
	removal := spec.Policy()
	removal.DeleteVolumes, removal.DeleteCRDs = &s.DeleteVolumes, &s.DeleteCRDs
	return removal
}

// judge fills a cluster in, and tells whether it is worth reporting.
func (s *scanner) judge(c *Cluster) bool {
	spec, rules := c.spec()
	in := plan.Input{Policy: collect.PolicyOf(s.removal(&spec)), Objects: make([]plan.Object, 0, len(c.objects))}
	var written int64
	var made bool
	for i, record := range observe.JudgeListed(c.objects, rules) {
		if record == nil {
			continue
		}
		// What holds a namespace or a CRD is not known without its content, and is left to a Cleaning.
		o := plan.Object{Record: record, Live: c.objects[i], Own: collect.IsOwn(c.objects[i], ""), Content: plan.Content{Complete: true}}
		o.KeepMarker, _ = rules.KeepMarker(o.Live)
		in.Objects = append(in.Objects, o)
		written, made = max(written, record.Written), made || record.Origin == model.Created
	}
	for _, attribution := range c.attributions {
		c.Doubt = cmp.Or(c.Doubt, c.system.census.Doubt(attribution.Attribution, written))
	}
	if len(in.Objects) == 0 || (c.Doubt != "" && !made) {
		return false // the markers were rendered or copied, and the cluster may never have been here
	}
	if c.assumedGone {
		c.Doubt = ""
	} else if age := time.Since(time.Unix(written, 0)); s.MinAge > 0 && age < s.MinAge {
		c.Doubt = cmp.Or(c.Doubt, fmt.Sprintf("its system last wrote only %s ago", max(0, age).Round(time.Second)))
	}
	c.Evidence = absence(c.system.Preset, spec.Anchors)

	var markers []string
	for _, rule := range rules.All {
		markers = append(markers, labels.Merge(rule.Labels, rule.Annotations).String())
	}
	c.Findings = make([]Finding, 0, len(in.Objects))
	for _, v := range plan.Make(in) {
		f := Finding{Record: v.Record, Keep: v.Keep}
		if i := slices.IndexFunc(rules.All, func(r *match.Rule) bool { return r.Matches(v.Live, &v.Live.Sight) }); i >= 0 {
			f.Marker = markers[i]
		}
		switch {
		// Nobody has chosen to keep a volume or a CRD: a default only spares it.
		case v.Action == model.Delete, v.Reason == model.ReasonVolume, v.Reason == model.ReasonCRD:
			f.Leak = model.ReasonUntracked
		case v.Reason.Leak():
			f.Leak = v.Reason
		}
		c.Findings = append(c.Findings, f)
	}
	slices.SortFunc(c.Findings, func(a, b Finding) int { return a.Compare(b.Ref) })
	return true
}

// absence says which anchors are missing.
func absence(p preset.Preset, anchors []v1alpha1.Anchor) string {
	if len(anchors) == 0 {
		return "no " + p.Anchor.String() + " in any namespace belongs to a cluster that writes this marker"
	}
	last := anchors[len(anchors)-1]
	var kinds []string
	for _, a := range anchors {
		kinds = append(kinds, a.Kind)
	}
	which := strings.Join(slices.Compact(kinds), " or ")
	if last.Name == "" {
		return fmt.Sprintf("no living %s in %s has the labels %s", which, last.Namespace, labels.Set(last.Labels))
	}
	return fmt.Sprintf("no %s is named %s", which, preset.Cluster{Namespace: last.Namespace, Name: last.Name})
}
