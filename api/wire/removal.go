package wire

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Plan is what a removal would do. The deletes come first, in the order they would run.
type Plan struct {
	Cluster     model.Key   `json:"cluster"`
	Phase       model.Phase `json:"phase"`
	Incarnation int         `json:"incarnation"`
	Message     string      `json:"message,omitempty" doc:"Why the cluster is in its phase."`
	WayOut      string      `json:"wayOut,omitempty" doc:"What to do about a Blocked removal."`
	RemoveAt    time.Time   `json:"removeAt,omitzero"`
	Policy      string      `json:"policy,omitempty" doc:"The name of the RemovalPolicy that applies."`
	Cancellable bool        `json:"cancellable,omitempty" doc:"True while a removal that someone asked for is under way."`
	Totals      PlanTotals  `json:"totals" doc:"Of the whole plan, whatever the filters."`
	List[Verdict]
}

// Verdict is a line of a plan.
type Verdict struct {
	model.Ref
	Origin model.Origin `json:"origin,omitempty"`
	Action model.Action `json:"action"`
	Reason model.Reason `json:"reason" doc:"Empty unless the action is keep."`
	Detail string       `json:"detail,omitempty"`
	Orphan bool         `json:"orphan,omitempty" doc:"The delete leaves the object's dependents in place."`

	Parent  string     `json:"parent,omitempty" doc:"The UID of the recorded object that it belongs to."`
	TakenBy *model.Ref `json:"takenBy,omitempty" doc:"The nearest object whose delete would take this one along, unless it orphans: an owner, a deployer, its namespace or its CRD."`
	KeptFor *model.Ref `json:"keptFor,omitempty" doc:"On a keep: the object for whose sake it stays."`

	Anchor     bool        `json:"anchor,omitempty" doc:"It is one of the cluster's anchors."`
	TakesAlong []model.Ref `json:"takesAlong,omitempty" doc:"What Kubernetes deletes along with this anchor, and the inventory does not have."`
	GoesWith   *model.Ref  `json:"goesWith,omitempty" doc:"On a keep: the anchor along with which Kubernetes will delete it all the same."`
	Guard      *Guard      `json:"guard,omitempty" doc:"Set if the guard refuses the system's own DELETE of it."`
}

// Guard says why the system may not delete an object.
type Guard struct {
	Reason model.Reason `json:"reason"`
	Detail string       `json:"detail,omitempty" doc:"What the DELETE would take along."`
}

// PlanTotals counts verdicts by action.
type PlanTotals struct {
	Delete int `json:"delete"`
	Keep   int `json:"keep"`
	None   int `json:"none"`
}

// Add counts one.
func (t *PlanTotals) Add(a model.Action) {
	switch a {
	case model.Delete:
		t.Delete++
	case model.Keep:
		t.Keep++
	case model.None:
		t.None++
	}
}

// Receipt is what a removal did.
type Receipt struct {
	Cluster model.Key     `json:"cluster"`
	Phase   model.Phase   `json:"phase" doc:"The cluster's, now."`
	Removal *Removal      `json:"removal,omitempty" doc:"Left out if no removal has begun. There are no items then."`
	Totals  ReceiptTotals `json:"totals" doc:"Of the whole receipt, whatever the filters, as of the first page."`
	List[Result]
}

// Result is a line of a receipt.
type Result struct {
	model.Ref
	Origin  model.Origin  `json:"origin,omitempty"`
	Outcome model.Outcome `json:"outcome"`
	Reason  model.Reason  `json:"reason" doc:"Empty unless the object was kept or leaked."`
	Detail  string        `json:"detail,omitempty"`
	Time    time.Time     `json:"time,omitzero" doc:"Of the object's last event."`
	Parent  string        `json:"parent,omitempty" doc:"The UID of the recorded object that it belongs to."`

	WasToStay model.Reason `json:"wasToStay,omitempty" doc:"On an object that went by another's hand as the cluster did: why inventoryd would have kept it."`
}

// ResultOf converts a record. What went before the cluster began to go, at endingSince, has nothing to do with its removal.
func ResultOf(r *model.Record, endingSince model.Instant) Result {
	result := Result{Ref: r.Ref, Origin: r.Origin, Outcome: r.Outcome(), Time: Time(r.Changed), Parent: r.Parent}
	if r.Stay != nil {
		result.Reason, result.Detail = r.Stay.Reason, r.Stay.Detail
	}
	if result.Outcome == model.OutcomeGone && r.WasToStay != "" && r.Changed >= endingSince {
		result.WasToStay, result.Detail = r.WasToStay, "it was to stay ("+string(r.WasToStay)+"), and something other than inventoryd deleted it"
	}
	return result
}

// ReceiptTotals counts results by outcome.
type ReceiptTotals struct {
	Deleted int `json:"deleted"`
	Gone    int `json:"gone"`
	Kept    int `json:"kept"`
	Leaked  int `json:"leaked"`
	Pending int `json:"pending"`
}

// Add counts one.
func (t *ReceiptTotals) Add(o model.Outcome) {
	switch o {
	case model.OutcomeDeleted:
		t.Deleted++
	case model.OutcomeGone:
		t.Gone++
	case model.OutcomeKept:
		t.Kept++
	case model.OutcomeLeaked:
		t.Leaked++
	case model.OutcomePending:
		t.Pending++
	}
}
