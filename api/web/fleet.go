package web

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

const (
	clustersPerPage = 50
	// concernsShown is for each sort of concern, and leaksNamed for each cluster among them.
	concernsShown = 4
	leaksNamed    = 3
)

// fleetFilter chooses clusters. With no order they go by name.
type fleetFilter struct {
	name, label string
	test        func(standing) bool
	order       func(a, b standing) int
}

func byDue(a, b standing) int     { return a.Due().Compare(b.Due()) }
func byLeakAge(a, b standing) int { return a.OldestLeak.Compare(b.OldestLeak) }

func inPhase(phase model.Phase) func(standing) bool {
	return func(c standing) bool { return c.Tracked && c.Phase == phase }
}

var (
	blockedFilter   = fleetFilter{"blocked", "Blocked", standing.blocked, byDue}
	waitingFilter   = fleetFilter{"waiting", "Awaiting approval", standing.unapproved, byDue}
	leakingFilter   = fleetFilter{"leaking", "With leaks", standing.leaking, byLeakAge}
	unreadyFilter   = fleetFilter{"unready", "Not ready", standing.unready, nil}
	scheduledFilter = fleetFilter{"scheduled", "Scheduled", standing.Counting, byDue}

	fleetFilters = []fleetFilter{
		{"", "All", func(standing) bool { return true }, nil},
		{"active", "Active", inPhase(model.Active), nil},
		{"pending", "Pending", inPhase(model.Pending), nil},
		scheduledFilter, waitingFilter,
		{"collecting", "Collecting", inPhase(model.Collecting), byDue},
		blockedFilter,
		{"ended", "Ended", func(c standing) bool { return c.Phase.Ended() }, nil},
		leakingFilter, unreadyFilter,
		{"untracked", "Untracked", func(c standing) bool { return !c.Tracked }, nil},
	}
)

func (f fleetFilter) apply(clusters []standing) []standing {
	chosen := slices.DeleteFunc(slices.Clone(clusters), func(c standing) bool { return !f.test(c) })
	if f.order != nil {
		slices.SortStableFunc(chosen, f.order)
	}
	return chosen
}

// concerns are the first few clusters of one sort that need a person.
type concerns struct {
	badge
	Items  []concern
	Total  int
	AllURL string
}

type concern struct {
	standing
	Step *step
	// Named are some of its leaks.
	Named []wire.Leak
}

type fleetView struct {
	frame
	Total, Objects                     int
	Blocked, Waiting, Leaking, Unready concerns
	// Braked counts the clusters that the brake on mass removals holds, or will.
	Braked int
	// ApproveAll is set if several removals wait, for an approval or on the brake.
	ApproveAll  *step
	ObserveOnly bool
	Timeline    timeline

	Search, Show string
	Filters      []link
	Clusters     []standing
	Pager        pager
	Start        *command
}

// Calm is true if nothing needs a person.
func (v *fleetView) Calm() bool {
	return v.Blocked.Total+v.Waiting.Total+v.Leaking.Total+v.Unready.Total+v.Braked == 0
}

func (s *Server) fleet(w http.ResponseWriter, r *http.Request) {
	list, err := s.Client.Clusters(r.Context(), client.Filter{})
	if err != nil {
		s.fail(w, err)
		return
	}
	at := s.placeOf(r)
	v := &fleetView{
		frame: frame{Title: "Fleet", Section: "fleet", Poll: at.String(), Seconds: 5},
		Total: len(list.Items), Start: s.Commands.scan(),
	}
	clusters := make([]standing, len(list.Items))
	for i := range list.Items {
		clusters[i] = standing{&list.Items[i]}
		v.Objects += clusters[i].Objects
		v.ObserveOnly = clusters[i].ObserveOnly
		if clusters[i].Braked() {
			v.Braked++
		}
	}
	if v.Total == 0 {
		v.State = "empty"
	}
	v.Blocked = s.concernsOf(clusters, blockedFilter, badge{"Blocked removals", "stop", "red"}, s.Commands.forPhase)
	v.Waiting = s.concernsOf(clusters, waitingFilter, badge{"Awaiting approval", "pause", "violet"}, s.Commands.forPhase)
	v.Leaking = s.concernsOf(clusters, leakingFilter, badge{"Leaks, oldest first", "warn", "amber"}, s.Commands.forLeaks)
	v.Unready = s.concernsOf(clusters, unreadyFilter, badge{"Not ready", "dashed", "amber"}, s.Commands.forPhase)
	if v.Waiting.Total+v.Braked > 1 && !v.ObserveOnly {
		v.ApproveAll = &step{"See the totals of all that wait, and approve them at once", s.Commands.daemon("remove", "--waiting", "-A")}
	}
	if err := s.nameLeaks(r.Context(), v.Leaking.Items); err != nil {
		s.fail(w, err)
		return
	}
	v.Timeline = timelineOf(scheduledFilter.apply(clusters), s.Now())
	v.Timeline.AllURL = s.filterURL(scheduledFilter)
	v.list(clusters, at)
	s.render(w, "fleet", v)
}

func (s *Server) filterURL(f fleetFilter) string { return s.base + "/?show=" + f.name + "#clusters" }

func (s *Server) concernsOf(clusters []standing, f fleetFilter, heading badge, stepsFor func(standing) []step) concerns {
	chosen := f.apply(clusters)
	found := concerns{badge: heading, Total: len(chosen), AllURL: s.filterURL(f)}
	for _, c := range chosen[:min(len(chosen), concernsShown)] {
		item := concern{standing: c}
		if steps := stepsFor(c); len(steps) > 0 {
			item.Step = &steps[0]
		}
		found.Items = append(found.Items, item)
	}
	return found
}

func (s *Server) nameLeaks(ctx context.Context, items []concern) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range items {
		group.Go(func() error {
			leaks, err := s.Client.Leaks(ctx, client.Filter{Cluster: items[i].Key, Limit: leaksNamed})
			if err == nil {
				items[i].Named = leaks.Items
			}
			return err
		})
	}
	return group.Wait()
}

// list fills in the table of every cluster.
func (v *fleetView) list(clusters []standing, at place) {
	v.Search = at.query.Get("q")
	matches := matcher(v.Search)
	found := fleetFilter{test: func(c standing) bool { return matches(c.String() + " " + c.Badge().Label) }}.apply(clusters)
	current := fleetFilters[max(0, slices.IndexFunc(fleetFilters, func(f fleetFilter) bool { return f.name == at.query.Get("show") }))]
	v.Show = current.name
	for _, f := range fleetFilters {
		if n := len(f.apply(found)); n > 0 || f.name == "" || f.name == v.Show {
			v.Filters = append(v.Filters, link{f.label, at.with("show", f.name, "page", "").String() + "#clusters", n, f.name == v.Show})
		}
	}
	v.Clusters, v.Pager = paginate(current.apply(found), clustersPerPage, at, "#clusters")
}
