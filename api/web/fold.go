package web

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// The bounds on what one view shows of a tree. Links lead to the rest.
const (
	rowsPerPage = 100
	// rowsNested is for one list below the top, and rowsInAll for all of them.
	rowsNested = 20
	rowsInAll  = 400
	// rowsUnfolded is about how many are in sight at first.
	rowsUnfolded = 45
	// deepest keeps the names within the window.
	deepest = 8
	// More siblings of one kind than groupAbove fold into one row.
	groupAbove = 6
)

// row is a line of a tree as it is shown: an object, or siblings of one kind.
type row struct {
	*node
	Group bool
	// ID lets the browser keep the row unfolded when the tree is refreshed.
	ID   string
	Open bool
	Rows []*row
	// Hidden counts the children that have no row, and MoreURL leads to them all.
	Hidden  int
	MoreURL string

	URL string
	// Prefix is the namespace, if the rows above do not give it.
	Prefix string
	// Before, Cause and After are the detail, cut around the object that it names.
	Before, Cause, CauseURL, After string

	above *row
	depth int
}

// Badge is nil for an object that is not in the list, and for a group whose members do not fare alike.
func (r *row) Badge() *badge {
	if r.Group {
		if below := r.Below(); len(below) == 1 && !slices.ContainsFunc(r.children, func(n *node) bool { return fateLooks[n.fate].badge != below[0].badge }) {
			return &below[0].badge
		}
	}
	if r.fate == outside {
		return nil
	}
	return &fateLooks[r.fate].badge
}

// Size counts a group's members.
func (r *row) Size() int { return len(r.children) }

// counted is a number of objects with one fate.
type counted struct {
	badge
	Count int
}

// Below counts what hangs from the row.
func (r *row) Below() (counts []counted) {
	var below tally
	for _, child := range r.children {
		below.add(&child.tally)
	}
	for f, n := range below[:outside] {
		if n > 0 {
			counts = append(counts, counted{fateLooks[f].badge, int(n)})
		}
	}
	return counts
}

// rowsOf returns the rows for siblings. It leaves them whole if they are all of one kind.
func rowsOf(siblings []*node) []*row {
	sizes := map[model.GroupKind]int{}
	for _, n := range siblings {
		sizes[n.GroupKind()]++
	}
	var rows []*row
	groups := map[model.GroupKind]*node{}
	for _, n := range siblings {
		kind := n.GroupKind()
		if len(sizes) == 1 || sizes[kind] <= groupAbove {
			rows = append(rows, &row{node: n, ID: n.id()})
			continue
		}
		if groups[kind] == nil {
			groups[kind] = &node{Ref: kind.Named("", ""), fate: outside, parent: n.parent}
			rows = append(rows, &row{node: groups[kind], Group: true, ID: n.parent.id() + ":" + kind.String()})
		}
		groups[kind].children = append(groups[kind].children, n)
	}
	return rows
}

// unfold fills in what lies below some rows, level by level, and returns every row.
// If whole is true it leaves nothing out, as a file must not.
func unfold(top []*row, whole bool) []*row {
	all, inSight := append([]*row{}, top...), len(top)
	for i := 0; i < len(all); i++ {
		r := all[i]
		r.Hidden = len(r.children)
		if !whole && (len(all) >= rowsInAll || r.depth == deepest) {
			continue
		}
		r.Rows = rowsOf(r.children)
		if !whole {
			r.Rows = r.Rows[:min(len(r.Rows), rowsNested)]
		}
		for _, below := range r.Rows {
			below.above, below.depth = r, r.depth+1
			if below.Group {
				r.Hidden -= below.Size()
			} else {
				r.Hidden--
			}
		}
		all = append(all, r.Rows...)
		// A group of objects that all fare alike says enough while it is folded.
		telling := !r.Group || r.Badge() == nil
		if telling && (r.above == nil || r.above.Open) && inSight+len(r.Rows) <= max(rowsUnfolded, len(top)) {
			r.Open, inSight = true, inSight+len(r.Rows)
		}
	}
	for _, r := range all {
		r.label()
	}
	return all
}

func (r *row) label() {
	r.Before = r.Detail
	if r.cause != nil {
		before, after, found := strings.Cut(r.Detail, r.cause.String())
		if !found {
			before += ", for "
		}
		r.Before, r.Cause, r.After = before, r.cause.String(), after
	}
	if r.Namespace == "" {
		return
	}
	above := r.above
	if above != nil && above.Group {
		above = above.above
	}
	if above == nil || (above.Namespace != r.Namespace && above.Named() != model.Namespace.Named("", r.Namespace)) {
		r.Prefix = r.Namespace + "/"
	}
}
