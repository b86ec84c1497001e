package observe

import (
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/origin"
)

// JudgeListed returns, in the same order, the records that a tracker would make
// of objects that a list has found. One that nothing ties to the cluster gets
// nil. It needs neither a watch nor a store.
func JudgeListed(objects []*model.Meta, rules *match.Rules) []*model.Record {
	view := graph.NewIndex(objects...)
	judged := make(map[string]*model.Record, len(objects))
	var recordOf func(uid string) *model.Record
	recordOf = func(uid string) *model.Record {
		m := view.Object(uid)
		if r, done := judged[uid]; done || m == nil {
			return r
		}
		judged[uid] = nil // which ends a cycle of owners
		s := sighting{rules: rules, meta: m}
		if p := origin.ChooseParent(m, sourcesOf(view, m), recordOf); p != nil || rules.Matches(m) {
			verdict := origin.Judge(origin.Sighting{Meta: m, Rules: rules, Parent: p})
			judged[uid] = &model.Record{Ref: m.Ref(), Facts: *s.facts(verdict, p), State: model.Live, Written: origin.LastWrite(m, rules.Managers)}
			if Restored(m) {
				judged[uid].State, judged[uid].ReleasedBy, judged[uid].Disowned = model.Released, restorer, true
			}
		}
		return judged[uid]
	}
	records := make([]*model.Record, len(objects))
	for i, m := range objects {
		records[i] = recordOf(m.UID)
	}
	return records
}
