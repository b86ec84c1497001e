package collect

import (
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// Settle records why each object that the verdicts keep has stayed, where that is news.
func Settle(tx *store.Tx, cluster model.Key, verdicts []plan.Verdict) {
	for _, v := range verdicts {
		if v.Action != model.Keep {
			continue
		}
		r, revisit := tx.Record(cluster, v.UID), v.Term == plan.ForNow
		if r == nil || r.State == model.Gone || (r.Stay != nil && r.Stay.Reason == v.Reason && r.Stay.Revisit == revisit) {
			continue
		}
		if r.ReleasedBy != v.ReleasedBy {
			continue // an operator has spoken since
		}
		e := model.Event{Type: model.EventKept, Cluster: cluster, Object: v.Ref, Reason: v.Reason, Detail: v.Detail, Revisit: revisit}
		if v.Reason.Leak() {
			e.Type = model.EventLeaked
		}
		tx.Append(e)
	}
}

// MarkLeaked turns the deletes among the verdicts into keeps, for a removal that cannot go on.
func MarkLeaked(verdicts []plan.Verdict, why func(plan.Verdict) plan.Keep) []plan.Verdict {
	for i, v := range verdicts {
		if v.Action == model.Delete {
			verdicts[i].Action, verdicts[i].Keep = model.Keep, why(v)
		}
	}
	return verdicts
}
