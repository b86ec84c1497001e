package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// place is a view's URL. All of a view's state is in it.
type place struct {
	path  string
	query url.Values
}

func (s *Server) placeOf(r *http.Request) place {
	return place{s.base + r.URL.EscapedPath(), r.URL.Query()}
}

// with returns a copy with parameters set, given as name and value in turn. An empty value drops one.
func (p place) with(pairs ...string) place {
	query := url.Values{}
	for name := range p.query {
		query.Set(name, p.query.Get(name))
	}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return place{p.path, query}
}

func (p place) String() string { return strings.TrimSuffix(p.path+"?"+p.query.Encode(), "?") }

// byName is the search for the objects that have had a name.
func (s *Server) byName(r model.Ref) string {
	return place{path: s.base + "/objects"}.with("kind", r.Kind, "namespace", r.Namespace, "name", r.Name).String()
}

// link is a tab, a filter or a step of a trail.
type link struct {
	Label, URL string
	Count      int
	Current    bool
}

// pager leads through a list that is in memory as a whole.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate returns the page that the URL asks for, or the nearest that there is.
func paginate[T any](items []T, size int, at place, fragment string) ([]T, pager) {
	pages := max(1, (len(items)+size-1)/size)
	page, _ := strconv.Atoi(at.query.Get("page")) // anything but a number is the first
	page = min(max(page, 1), pages)
	from, to := (page-1)*size, min(page*size, len(items))
	p := pager{First: from + 1, Last: to, Total: len(items)}
	if page > 1 {
		p.Previous = at.with("page", strconv.Itoa(page-1)).String() + fragment
	}
	if page < pages {
		p.Next = at.with("page", strconv.Itoa(page+1)).String() + fragment
	}
	return items[from:to], p
}

// matcher returns a test for the texts that hold every word of a search, in any case.
func matcher(search string) func(text string) bool {
	words := strings.Fields(strings.ToLower(search))
	return func(text string) bool {
		text = strings.ToLower(text)
		for _, word := range words {
			if !strings.Contains(text, word) {
				return false
			}
		}
		return true
	}
}
