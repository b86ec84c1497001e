package guard

import (
	"slices"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

// cause is why an object is guarded. It names the policy's variables.
type cause string

const (
	adopted  cause = "adopted"
	released cause = "released"
	shared   cause = "shared"
)

// guardedObject is an object that the system may not delete, and why.
type guardedObject struct {
	*model.Record
	cause cause
}

// choose picks what the system may not delete. earlier holds, by UID, what has
// been guarded so far: that stays so while less is known than was then.
// forgetful says that the store has lost some of the operators' releases.
func choose(verdicts []plan.Verdict, earlier map[string]cause, forgetful bool) (guardedObjects []guardedObject) {
	leaving := map[string]bool{}
	for _, v := range verdicts {
		leaving[v.UID] = v.Action == model.Delete
	}
	for _, v := range verdicts {
		var why cause
		switch was := earlier[v.UID]; {
		case v.Action == model.None:
		case v.ReleasedBy != "":
			why = released
		case v.Origin == model.Adopted:
			why = adopted
		case isShared(v, leaving):
			why = shared
		case was == shared && v.State == model.Live && (v.Live == nil || !v.Content.Complete):
			why = was
		case was != shared && v.Origin == model.Unproven, was == released && forgetful:
			why = was
		}
		if why != "" {
			guardedObjects = append(guardedObjects, guardedObject{v.Record, why})
		}
	}
	return guardedObjects
}

// isShared is also true for a namespace that the plan keeps for an earlier
// reason, such as unproven: the system deletes it all the same.
func isShared(v plan.Verdict, leaving map[string]bool) bool {
	if v.GroupKind() != model.Namespace || v.Action != model.Keep || v.State != model.Live {
		return false
	}
	if v.Reason == model.ReasonSharedNamespace {
		return true
	}
	content := v.Content
	content.Objects = slices.DeleteFunc(slices.Clone(content.Objects), func(m *model.Meta) bool { return leaving[m.UID] })
	created := &model.Record{Ref: v.Ref, Facts: model.Facts{Origin: model.Created}, State: model.Live}
	return plan.Make(plan.Input{Objects: []plan.Object{{Record: created, Live: v.Live, Content: content}}})[0].Reason == model.ReasonSharedNamespace
}
