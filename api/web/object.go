package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

const (
	eventsPerPage = 100
	objectsFound  = 100
)

// record is what one cluster knows of an object.
type record struct {
	wire.Object
	Badge badge
	Steps []step
	// Why is the reason for which it stayed, as a tree shows it.
	Why *row
	// MadeFrom is its parent, unless that has no history that the user may see.
	MadeFrom *model.Ref
}

func (s *Server) recordOf(o wire.Object) record {
	r := record{Object: o, Badge: fateLooks[fateOf(&o)].badge, Steps: s.Commands.forObject(o), Why: s.whyOf(o)}
	if o.State == model.Gone {
		r.Badge.Label = "Gone"
	}
	if o.Outcome == model.OutcomeDeleted {
		r.Badge.Label = "Gone: inventoryd deleted it"
	}
	return r
}

func (s *Server) whyOf(o wire.Object) *row {
	why := &row{node: &node{Reason: o.Reason}}
	if o.Detail != o.Evidence {
		why.Detail, why.cause = o.Detail, namedIn(o.Detail)
	}
	why.label()
	if why.cause != nil {
		why.CauseURL = s.byName(*why.cause)
	}
	return why
}

type event struct {
	wire.Event
	Look badge
}

var eventLooks = map[model.EventType]badge{
	model.EventCreated: {Icon: "plus", Tone: "blue"}, model.EventDerived: {Icon: "plus", Tone: "blue"},
	model.EventKept: {Icon: "shield", Tone: "green"}, model.EventReleased: {Icon: "shield", Tone: "green"},
	model.EventLeaked: {Icon: "warn", Tone: "amber"}, model.EventDeleteFailed: {Icon: "warn", Tone: "amber"},
	model.EventDeleted: {Icon: "minus", Tone: "red"},
}

type objectView struct {
	frame
	record
	Records []record
	Events  []event
	Pager   pager
	Warning string
}

func (s *Server) object(w http.ResponseWriter, r *http.Request) {
	history, err := s.Client.History(r.Context(), chi.URLParam(r, "uid"))
	if err != nil {
		s.fail(w, err)
		return
	}
	v := &objectView{frame: frame{Title: history.String(), Section: "objects"}, record: s.recordOf(history.Object), Warning: history.Warning}
	for _, o := range history.Records {
		record := s.recordOf(o)
		if o.Parent != "" {
			// Without the parent's name, the view still has its UID.
			if parent, err := s.Client.History(r.Context(), o.Parent); err == nil {
				record.MadeFrom = &parent.Ref
			}
		}
		v.Records = append(v.Records, record)
	}
	slices.Reverse(history.Items)
	var page []wire.Event
	page, v.Pager = paginate(history.Items, eventsPerPage, s.placeOf(r), "#events")
	for _, e := range page {
		look, special := eventLooks[e.Type]
		if !special {
			look = badge{Icon: "dot", Tone: "grey"}
		}
		v.Events = append(v.Events, event{e, look})
	}
	s.render(w, "object", v)
}

type findView struct {
	frame
	Sought  model.Ref
	Found   []record
	NextURL string
}

// find looks objects up by name, and goes straight to one that is alone.
func (s *Server) find(w http.ResponseWriter, r *http.Request) {
	at := s.placeOf(r)
	field := func(name string) string { return strings.TrimSpace(at.query.Get(name)) }
	v := &findView{frame: frame{Title: "Find an object", Section: "objects"}, Sought: model.Ref{Kind: field("kind"), Namespace: field("namespace"), Name: field("name")}}
	if v.Sought.Name == "" {
		s.render(w, "find", v)
		return
	}
	f := client.Filter{Kind: v.Sought.Kind, Name: v.Sought.Name, Limit: objectsFound, Continue: field("continue")}
	if v.Sought.Namespace != "" {
		f.Namespace = &v.Sought.Namespace
	}
	list, err := s.Client.Find(r.Context(), f)
	if err != nil {
		s.fail(w, err)
		return
	}
	if len(list.Items) == 1 && f.Continue == "" {
		http.Redirect(w, r, s.objectPath(list.Items[0].UID), http.StatusSeeOther)
		return
	}
	for _, o := range list.Items {
		v.Found = append(v.Found, s.recordOf(o))
	}
	if list.Continue != "" {
		v.NextURL = at.with("continue", list.Continue).String()
	}
	s.render(w, "find", v)
}
