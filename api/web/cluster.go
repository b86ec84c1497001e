package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-chi/chi/v5"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

type clusterView struct {
	frame
	standing
	Stages     []link
	Steps      []step
	Plain      []condition
	Progress   *wire.ReceiptTotals
	Tabs       []link
	List       string
	Tree       *treeView
	Failure    *failure
	AllOrigins []model.Origin
}

// cluster sends the cluster's state at once, and its list once that has been read.
func (s *Server) cluster(w http.ResponseWriter, r *http.Request) {
	key := model.Key{Namespace: chi.URLParam(r, "namespace"), Name: chi.URLParam(r, "name")}
	found, err := s.Client.Cluster(r.Context(), key)
	if err != nil {
		s.fail(w, err)
		return
	}
	c, at := standing{found}, s.placeOf(r)
	of := subjectOf(c, at)
	v := &clusterView{
		frame:    frame{Title: key.String(), Section: "fleet", Poll: at.with("only", "state").String(), Seconds: 3},
		standing: c, List: of.list, Stages: stagesOf(c), Tabs: tabsOf(c, of, at), AllOrigins: model.Origins, Plain: conditionsOf(c),
		Steps: slices.Concat(s.Commands.forLeaks(c), s.Commands.forPhase(c)),
	}
	v.State = fmt.Sprint(c.Phase, c.Incarnation)
	var receipt *wire.Receipt
	if c.running() || c.Phase.Ended() {
		receipt, err = s.Client.Receipt(r.Context(), key, client.Filter{Limit: 1})
	}
	switch {
	case err != nil:
		s.fail(w, err)
		return
	case c.Phase.Ended():
		v.Steps = append(v.Steps, s.Commands.forReceipt(receipt)...)
	case c.running():
		// A removal may go back and forth between Collecting and Blocked, which calls for no reload.
		v.Progress, v.Seconds, v.State = &receipt.Totals, 1, fmt.Sprint("running", c.Incarnation)
		// A plan reads the target, so it is never polled. A receipt reads only the store.
		if of.list == receiptList {
			v.Poll = at.with("read", "").String()
		}
	}
	s.render(w, "cluster", v)
	if at.query.Get("only") == "state" {
		return
	}
	_ = http.NewResponseController(w).Flush() // a browser that has left cancels the read below
	snap, err := s.snapshotOf(r.Context(), of, at.query.Get("read"))
	if err != nil {
		v.Failure = failureOf(err)
	} else {
		v.Tree = s.viewOf(snap, at)
	}
	s.render(w, "cluster-list", v)
}

// Unsettled counts the objects that a running removal has yet to delete or keep.
func (v *clusterView) Unsettled() int { return v.Progress.Pending + v.Progress.Leaked }

// Work is the end of the progress bar.
func (v *clusterView) Work() int { return v.Progress.Deleted + v.Unsettled() }

// conditionsOf leaves Ready out where it only repeats the phase or another condition.
func conditionsOf(c standing) (conditions []condition) {
	for _, this := range c.Conditions {
		repeats := this.Message == c.Message || slices.ContainsFunc(c.Conditions, func(other wire.Condition) bool {
			return other.Type != this.Type && (other.Message == this.Message || other.Type == this.Reason)
		})
		if this.Type != v1alpha1.ConditionReady || !repeats {
			conditions = append(conditions, conditionOf(this))
		}
	}
	return conditions
}

// subjectOf returns the list that the URL asks for, or else the one that matters in the cluster's phase.
func subjectOf(c standing, at place) subject {
	of := subject{cluster: c.Key, list: at.query.Get("view")}
	switch {
	case of.list == planList || of.list == receiptList || of.list == inventoryList:
	case c.Removal() != nil && (c.running() || c.Phase.Ended()):
		of.list = receiptList
	case c.Tracked:
		of.list = planList
	default:
		of.list = inventoryList
	}
	if of.list == receiptList && len(c.Removals) > 0 {
		of.incarnation = c.Removals[len(c.Removals)-1].Incarnation
		if asked, err := strconv.Atoi(at.query.Get("incarnation")); err == nil {
			of.incarnation = asked
		}
	}
	return of
}

func tabsOf(c standing, of subject, at place) (tabs []link) {
	bare := place{path: at.path}
	if c.Tracked {
		tabs = append(tabs, link{Label: "Plan", URL: bare.with("view", planList).String(), Current: of.list == planList})
	}
	for _, removal := range slices.Backward(c.Removals) {
		tab := link{Label: "Receipt", Current: of.incarnation == removal.Incarnation}
		tab.URL = bare.with("view", receiptList, "incarnation", strconv.Itoa(removal.Incarnation)).String()
		if removal.Incarnation != c.Incarnation {
			tab.Label = fmt.Sprint("Receipt of incarnation ", removal.Incarnation)
		}
		tabs = append(tabs, tab)
	}
	return append(tabs, link{Label: "Inventory", URL: bare.with("view", inventoryList).String(), Current: of.list == inventoryList})
}

// stagesOf shows where on the way from Active to Removed a cluster is. Each other phase stands in for one of those four.
func stagesOf(c standing) []link {
	if !c.Tracked {
		return nil
	}
	stages := []link{{Label: "Active"}, {Label: "Scheduled"}, {Label: "Collecting"}, {Label: "Removed"}}
	here := map[model.Phase]int{model.Scheduled: 1, model.Collecting: 2, model.Blocked: 2, model.Removed: 3, model.Abandoned: 3}[c.Phase]
	stages[here] = link{Label: string(c.Phase), Current: true}
	return stages
}
