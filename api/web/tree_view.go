package web

import (
	"net/url"
	"slices"
	"time"

	"inventoryd.dev/inventoryd/model"
)

// treeView is the part of a snapshot that a URL asks for.
type treeView struct {
	List    string
	Read    time.Time
	Warning string
	// Empty is true if the list has nothing at all, whatever the filters.
	Empty  bool
	Tiles  []tile
	Search string
	// Kept holds the parameters that a search keeps.
	Kept  url.Values
	Trail []link
	Rows  []*row
	Pager pager
	// FreshURL reads the list again, and WholeURL drops the filters, if there are any.
	FreshURL, WholeURL string
}

// tile counts the objects of one fate, and filters by it.
type tile struct {
	counted
	URL     string
	Current bool
}

// alwaysCounted are the fates for which none is worth saying.
var alwaysCounted = map[string][]fate{planList: {goes, stays, willLeak}, receiptList: {deleted, kept, leaked}, inventoryList: {live, released, leaked}}

func (s *Server) viewOf(snap *snapshot, at place) *treeView {
	v := &treeView{
		List: snap.list, Read: snap.read, Warning: snap.warning, Empty: len(snap.root.children) == 0,
		Search: at.query.Get("q"), FreshURL: at.with("read", "").String(),
	}
	at = at.with("read", snap.id, "view", snap.list)
	whole := at.with("under", "", "kind", "", "page", "")
	v.Kept = whole.with("q", "").query
	show := at.query.Get("show")
	if show+v.Search != "" {
		v.WholeURL = whole.with("show", "", "q", "").String()
	}
	v.Tiles = tilesOf(snap, whole, show)

	matches := matcher(v.Search)
	passes := func(n *node) bool {
		// In a plan, what has gone by itself is only noise unless it is asked for.
		shown := show == fateLooks[n.fate].name || (show == "" && (n.fate != gone || snap.list != planList || v.Search != ""))
		return shown && (v.Search == "" || matches(n.String()+" "+n.UID+" "+string(n.Reason)))
	}
	top, kind := snap.byID[at.query.Get("under")], at.query.Get("kind")
	if top == nil {
		top = snap.root
	}
	v.Trail = trailTo(top, kind, whole)
	var children []*node
	if found := top.filter(passes); found != nil {
		children = slices.DeleteFunc(slices.Clone(found.children), func(n *node) bool { return kind != "" && n.GroupKind().String() != kind })
	}
	v.Rows, v.Pager = paginate(rowsOf(children), rowsPerPage, at, "#objects")
	for _, r := range unfold(v.Rows, false) {
		s.linkRow(r, snap.tree, whole)
	}
	return v
}

func tilesOf(snap *snapshot, whole place, show string) (tiles []tile) {
	shown := slices.Clone(alwaysCounted[snap.list])
	for f := range outside {
		if snap.root.tally[f] > 0 && !slices.Contains(shown, f) {
			shown = append(shown, f)
		}
	}
	for _, f := range shown {
		look := fateLooks[f]
		t := tile{counted{look.badge, int(snap.root.tally[f])}, whole.with("show", look.name).String(), show == look.name}
		if t.Current {
			t.URL = whole.with("show", "").String()
		}
		tiles = append(tiles, t)
	}
	return tiles
}

// trailTo leads from the whole tree down to a branch. It is empty at the top.
func trailTo(top *node, kind string, whole place) (trail []link) {
	if kind != "" {
		trail = append(trail, link{Label: kind})
	}
	for n := top; n.parent != nil && len(trail) < deepest; n = n.parent {
		trail = append(trail, link{Label: n.Kind + " " + n.Name, URL: whole.with("under", n.id()).String() + "#objects"})
	}
	if len(trail) == 0 {
		return nil
	}
	trail[0].Current = true
	trail = append(trail, link{Label: "Everything", URL: whole.String() + "#objects"})
	slices.Reverse(trail)
	return trail
}

func (s *Server) linkRow(r *row, t *tree, whole place) {
	if r.recorded {
		r.URL = s.objectPath(r.UID)
	}
	if r.cause != nil {
		r.CauseURL = s.causeURL(*r.cause, t)
	}
	switch {
	case r.Hidden == 0:
	case !r.Group:
		r.MoreURL = whole.with("under", r.id()).String() + "#objects"
	case r.parent == t.root:
		r.MoreURL = whole.with("kind", r.GroupKind().String()).String() + "#objects"
	default:
		r.MoreURL = whole.with("under", r.parent.id(), "kind", r.GroupKind().String()).String() + "#objects"
	}
}

// causeURL is the object's history if this cluster has it, and else the search for any cluster that does.
func (s *Server) causeURL(cause model.Ref, t *tree) string {
	if n := t.byID[cause.UID]; n != nil && n.recorded {
		return s.objectPath(n.UID)
	}
	return s.byName(cause)
}
