package web

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// fate is what becomes, or became, of an object. The ones that most need a look come first.
type fate int

const (
	leaked fate = iota
	willLeak
	withAnchor
	wasToStay
	pending
	kept
	stays
	released
	goes
	deleted
	live
	gone
	// outside is for an object that is in the tree only because others hang from it.
	outside
	fates
)

// fateLooks has each fate's name in a URL, and its badge.
var fateLooks = [fates]struct {
	name string
	badge
}{
	leaked:     {"leaked", badge{"Leaked", "warn", "amber"}},
	willLeak:   {"leak", badge{"Would leak", "warn", "amber"}},
	withAnchor: {"anchor", badge{"Goes with the anchor", "anchor", "violet"}},
	wasToStay:  {"was-to-stay", badge{"Gone, but was to stay", "cross", "violet"}},
	pending:    {"pending", badge{"Pending", "clock", "blue"}},
	kept:       {"kept", badge{"Kept", "shield", "green"}},
	stays:      {"keep", badge{"To keep", "shield", "green"}},
	released:   {"released", badge{"Released", "shield", "green"}},
	goes:       {"delete", badge{"To delete", "minus", "red"}},
	deleted:    {"deleted", badge{"Deleted", "minus", "red"}},
	live:       {"live", badge{"Live", "dot", "blue"}},
	gone:       {"gone", badge{"Already gone", "dashed", "grey"}},
}

// node is an object in a tree. Once the tree is built, it never changes.
type node struct {
	model.Ref
	fate   fate
	Reason model.Reason
	Detail string
	// Note is a word on its part in the removal.
	Note string
	// cause is the object for whose sake it stays. It has no UID if only its name is known.
	cause *model.Ref
	// recorded is true if it has a history to link to.
	recorded bool

	// takenBy and parentUID say where it belongs.
	takenBy   *model.Ref
	parentUID string

	parent   *node
	children []*node
	// tally counts the object and all below it.
	tally tally
}

type tally [fates]int32

func (t *tally) add(other *tally) {
	for f, n := range other {
		t[f] += n
	}
}

// worst is the fate in it that most needs a look.
func (t *tally) worst() fate {
	return fate(slices.IndexFunc(t[:], func(n int32) bool { return n > 0 }))
}

// id names a node in a URL. Only a namespace that is not recorded has no UID.
func (n *node) id() string { return cmp.Or(n.UID, "namespace:"+n.Name) }

// tree is a plan, a receipt or an inventory.
type tree struct {
	root *node
	byID map[string]*node
}

// buildTree hangs each object from what would take it along, what it was made from, or else its namespace.
func buildTree(nodes []*node) *tree {
	b := builder{tree: &tree{&node{fate: outside}, make(map[string]*node, len(nodes))}, namespaces: map[string]*node{}}
	for _, n := range nodes {
		b.add(n)
	}
	// parentOf may add to the list.
	for i := 0; i < len(b.nodes); i++ {
		b.nodes[i].parent = b.parentOf(b.nodes[i])
	}
	b.cutCycles()
	for _, n := range b.nodes {
		n.parent.children = append(n.parent.children, n)
	}
	b.root.settle()
	return b.tree
}

type builder struct {
	*tree
	nodes      []*node
	namespaces map[string]*node
}

// add returns the node that stands for the object.
func (b *builder) add(n *node) *node {
	if known := b.byID[n.id()]; known != nil {
		return known
	}
	b.byID[n.id()], b.nodes = n, append(b.nodes, n)
	if other := b.namespaces[n.Name]; n.GroupKind() == model.Namespace && (other == nil || other.fate == gone) {
		b.namespaces[n.Name] = n
	}
	return n
}

func (b *builder) parentOf(n *node) *node {
	switch {
	case n.takenBy != nil && !n.takenBy.GroupKind().IsContainer():
		return b.add(&node{Ref: *n.takenBy, fate: outside})
	case b.byID[n.parentUID] != nil:
		return b.byID[n.parentUID]
	case n.takenBy != nil && b.byID[n.takenBy.UID] != nil:
		return b.byID[n.takenBy.UID]
	case b.namespaces[n.Namespace] != nil:
		return b.namespaces[n.Namespace]
	case n.Namespace != "":
		return b.add(&node{Ref: model.Namespace.Named("", n.Namespace), fate: outside})
	}
	return b.root
}

// cutCycles moves one object of each cycle of owners to the top.
func (b *builder) cutCycles() {
	reachedFrom := make(map[*node]*node, len(b.nodes))
	for _, start := range b.nodes {
		n := start
		for n != b.root && reachedFrom[n] == nil {
			reachedFrom[n] = start
			n = n.parent
		}
		if reachedFrom[n] == start {
			n.parent = b.root
		}
	}
}

// settle counts what is below a node, and sorts it.
func (n *node) settle() {
	n.tally[n.fate]++
	for _, child := range n.children {
		child.settle()
		n.tally.add(&child.tally)
	}
	slices.SortFunc(n.children, func(a, b *node) int {
		if order := cmp.Compare(a.tally.worst(), b.tally.worst()); order != 0 {
			return order
		}
		return a.Compare(b.Ref)
	})
}

// filter returns the branch with only the objects that pass and the way to each, or nil if none does.
// Only those that pass are counted. It copies what it has to change.
func (n *node) filter(passes func(*node) bool) *node {
	var children []*node
	var counted tally
	for _, child := range n.children {
		if found := child.filter(passes); found != nil {
			children = append(children, found)
			counted.add(&found.tally)
		}
	}
	if n.fate != outside && passes(n) {
		counted[n.fate]++
	} else if children == nil {
		return nil
	}
	if slices.Equal(counted[:outside], n.tally[:outside]) {
		return n
	}
	found := *n
	found.children, found.tally = children, counted
	return &found
}
