// Package graph knows how Kubernetes objects depend on each other: what a
// delete takes along, what an object needs, and what it was made from. The
// edges are declared in links.go. It uses no network, disk or clock.
package graph

import (
	"iter"

	"inventoryd.dev/inventoryd/model"
)

// Edge joins two live objects.
type Edge struct {
	*Link
	From, To *model.Meta
}

// Graph is the part of a target's graph that bears on some objects. It never
// changes. Nil has no edges.
type Graph struct {
	out, in map[string][]Edge
}

// Known is what edges are found in.
type Known struct {
	*Index
	// Bodies holds, by UID, those that were read. An object without one needs nothing by name.
	Bodies map[string]*Body
	// Records holds a cluster's, by UID. It may include those of objects that have gone.
	Records map[string]*model.Record

	// volumes holds, by UID, the recorded volumes that descend from an object.
	volumes map[string][]*model.Meta
}

// Around returns all that the roots take along at any depth, their owners, and
// whatever needs any of these.
func Around(k Known, roots []*model.Meta) *Graph {
	g := &Graph{out: map[string][]Edge{}, in: map[string][]Edge{}}
	k.indexVolumes(roots)
	reached := make(map[string]*model.Meta, len(roots))
	var queue []*model.Meta
	reach := func(m *model.Meta) {
		if reached[m.UID] == nil {
			reached[m.UID] = m
			queue = append(queue, m)
		}
	}
	for _, m := range roots {
		reach(m)
	}
	for i := 0; i < len(queue); i++ {
		for _, e := range k.edges(queue[i], takes) {
			g.add(e)
			reach(e.To)
		}
	}
	for _, m := range queue {
		for _, ref := range m.Owners {
			if owner := k.Object(ref.UID); owner != nil && reached[ref.UID] == nil {
				g.add(Edge{Owner, owner, m})
			}
		}
	}
	addNeeds := func(user *model.Meta) {
		for _, e := range k.edges(user, needs) {
			if reached[e.To.UID] != nil {
				g.add(e)
			}
		}
	}
	for _, m := range queue {
		addNeeds(m)
		for _, part := range k.partsOf(m) {
			g.add(Edge{Release, part, m})
		}
	}
	for uid := range k.Bodies {
		if m := k.Object(uid); m != nil && reached[uid] == nil {
			addNeeds(m)
		}
	}
	return g
}

// Taken returns the objects that deleting m would take along directly, as the index has them now.
func (k Known) Taken(m *model.Meta) []Edge { return k.edges(m, takes) }

func (k Known) edges(from *model.Meta, links []*Link) (edges []Edge) {
	for _, link := range links {
		if !link.from(from) {
			continue
		}
		for _, to := range link.to(k, from) {
			if to != nil && to.UID != from.UID {
				edges = append(edges, Edge{link, from, to})
			}
		}
	}
	return edges
}

// indexVolumes goes by the records, since what lay between a volume and its ancestor may have gone.
func (k *Known) indexVolumes(roots []*model.Meta) {
	k.volumes = map[string][]*model.Meta{}
	for _, m := range roots {
		if !m.Kind.IsVolume() {
			continue
		}
		seen := map[string]bool{}
		for r := k.Records[m.UID]; r != nil && r.Parent != "" && !seen[r.Parent]; r = k.Records[r.Parent] {
			seen[r.Parent] = true
			k.volumes[r.Parent] = append(k.volumes[r.Parent], m)
		}
	}
}

func (g *Graph) add(e Edge) {
	g.out[e.From.UID] = append(g.out[e.From.UID], e)
	g.in[e.To.UID] = append(g.in[e.To.UID], e)
}

// From yields the edges of one sort that start at an object.
func (g *Graph) From(uid string, sort Sort) iter.Seq[Edge] {
	if g == nil {
		return ofSort(nil, sort)
	}
	return ofSort(g.out[uid], sort)
}

// To yields the edges of one sort that end at an object.
func (g *Graph) To(uid string, sort Sort) iter.Seq[Edge] {
	if g == nil {
		return ofSort(nil, sort)
	}
	return ofSort(g.in[uid], sort)
}

func ofSort(edges []Edge, sort Sort) iter.Seq[Edge] {
	return func(yield func(Edge) bool) {
		for _, e := range edges {
			if e.Sort == sort && !yield(e) {
				return
			}
		}
	}
}
