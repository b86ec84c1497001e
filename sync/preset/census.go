package preset

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// Attribution is what an object's own markers say about its cluster. It proves
// nothing about who made the object. Attributions are comparable.
type Attribution struct {
	// Cluster is as much of the name as the markers give. Namespace, or both
	// parts, may be missing.
	Cluster Cluster
	// Marker is the label value that stands for the cluster, where that is not its name.
	Marker string
	// OwnerUID is the anchor's UID, for a rule with OwnedByAnchor to accept.
	OwnerUID string

	// keys name every cluster that the object may belong to.
	keys [3]key
	// clusterScoped attributions get only the rules for cluster-scoped kinds.
	clusterScoped bool
}

func (c Attribution) String() string { return cmp.Or(c.Cluster.String(), c.Marker) }

// key stands for one cluster, for its namesakes in any namespace, or for all
// that write a marker. The zero key stands for none.
type key struct{ namespace, name, marker string }

func exactly(c Cluster) key     { return key{namespace: c.Namespace, name: c.Name} }
func anyNamed(name string) key  { return key{name: name} }
func writing(marker string) key { return key{marker: marker} }

// voucher says that a key is alive, outright or if another one is, or that its
// end is on record.
type voucher struct{ alive, provided, ended key }

// Scannable tells whether the system's markers name their cluster, so that
// Attribution can find anything.
func (p Preset) Scannable() bool { return p.attribution != nil }

// Attribution tells whether an object carries the system's marker, and whose.
func (p Preset) Attribution(o Object) (Attribution, bool) {
	if p.attribution == nil {
		return Attribution{}, false
	}
	return p.attribution(o)
}

// SpecFor returns the rules and removal settings for an attribution, to apply on the
// API server where its object was found. It has anchors only if the attribution names
// its cluster in full.
//
// Apply it only to objects whose own attribution is dead: the same rules can match an
// object that a living cluster may have made. A fresh Census, not the anchors,
// is the test to repeat before deleting.
func (p Preset) SpecFor(c Attribution) v1alpha1.Spec {
	spec := p.spec(c.Cluster)
	spec.Target, spec.Sync = nil, nil
	if p.check(c.Cluster) != nil {
		spec.Anchors = nil
	}
	if c.clusterScoped {
		spec.Match = slices.DeleteFunc(spec.Match, func(r v1alpha1.Rule) bool { return r.Scope != v1alpha1.ScopeCluster })
	}
	if p.scanRules != nil {
		spec.Match = p.scanRules(c)
	}
	return spec
}

// Census learns from an API server's objects which clusters may be alive. It
// is not safe for concurrent use.
type Census struct {
	preset Preset
	alive  map[key]bool
	// ended holds when an end was recorded, in Unix seconds.
	ended     map[key]int64
	provided  map[key][]key
	elsewhere string
}

// Census returns an empty census of the system's clusters.
func (p Preset) Census() *Census {
	c := &Census{preset: p, alive: map[key]bool{}, ended: map[key]int64{}, provided: map[key][]key{}}
	if p.Member {
		c.elsewhere = "its anchors are on another API server than its objects"
	}
	return c
}

// Kinds returns the kinds that must be added in full, from every namespace,
// before a no from Alive means anything. Where one cannot be listed or is not
// served, nothing is known to be dead.
func (c *Census) Kinds() []model.GroupKind {
	var kinds []model.GroupKind
	spec := c.preset.spec(Cluster{})
	for _, a := range append(spec.Anchors, spec.Policy().WaitFor...) {
		kinds = union(kinds, []model.GroupKind{model.GroupKind(a.GroupKind())})
	}
	return slices.DeleteFunc(kinds, func(kind model.GroupKind) bool { return slices.Contains(c.preset.hints, kind) })
}

// Hints returns more kinds that are worth adding if they can be listed.
func (c *Census) Hints() []model.GroupKind { return c.preset.hints }

// Selector returns a label selector for the objects of a kind that matter, or "" if all do.
func (c *Census) Selector(kind model.GroupKind) string { return c.preset.selectors[kind] }

// Elsewhere says why the system's anchors are not on this API server, if they
// are not. A no from Alive then means nothing.
func (c *Census) Elsewhere() string { return c.elsewhere }

// Doubt says how a cluster that is not Alive here may yet live, or returns "".
// written is its system's latest write, in Unix seconds: an end that is older was an earlier life's.
func (c *Census) Doubt(attribution Attribution, written int64) string {
	if at, ok := c.ended[attribution.keys[0]]; ok && at >= written {
		return ""
	}
	if c.alive[anyNamed(attribution.Cluster.Name)] {
		return cmp.Or(c.preset.namesakeDoubt, c.preset.doubt)
	}
	return c.preset.doubt
}

// Signs are what one object shows of a system's clusters. They hold little of it but names.
type Signs struct {
	vouchers  []voucher
	written   int64
	elsewhere string
}

// Empty tells whether the object shows nothing.
func (s Signs) Empty() bool { return len(s.vouchers) == 0 && s.elsewhere == "" }

// Signs reads an object of any kind.
func (p Preset) Signs(o Object) (s Signs) {
	if p.elsewhere != nil {
		s.elsewhere = p.elsewhere(o)
	}
	if p.vouch != nil {
		s.vouchers = p.vouch(o)
	} else if o.GroupKind == p.Anchor.GroupKind {
		s.vouchers = []voucher{{alive: exactly(Cluster{o.Namespace, o.Name})}, {alive: anyNamed(o.Name)}}
	}
	if len(s.vouchers) > 0 {
		s.written = o.written()
	}
	return s
}

// Add counts an object. A caller may add all that it sees.
func (c *Census) Add(o Object) { c.AddSigns(c.preset.Signs(o)) }

// AddSigns is Add for an object that was read earlier.
func (c *Census) AddSigns(s Signs) {
	c.elsewhere = cmp.Or(c.elsewhere, s.elsewhere)
	for _, v := range s.vouchers {
		switch {
		case v.ended != key{}:
			c.ended[v.ended] = max(c.ended[v.ended], s.written)
		case v.provided == key{}:
			c.alive[v.alive] = true
		default:
			c.provided[v.alive] = union(c.provided[v.alive], []key{v.provided})
		}
	}
}

// Alive tells whether any cluster that the attribution may stand for exists. It errs
// towards yes.
func (c *Census) Alive(attribution Attribution) bool {
	if attribution.keys[0] == (key{}) {
		return true
	}
	outright := func(k key) bool { return k != (key{}) && c.alive[k] }
	return slices.ContainsFunc(attribution.keys[:], func(k key) bool {
		return outright(k) || slices.ContainsFunc(c.provided[k], outright)
	})
}

// attributionOf returns the attribution of markers that name their cluster in full.
func attributionOf(c Cluster) (Attribution, bool) {
	if c.Name == "" {
		return Attribution{}, false
	}
	return Attribution{Cluster: c, keys: [3]key{exactly(c)}}, true
}
