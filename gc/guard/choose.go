package guard

import (
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
)

// cause is why an object is guarded. It names the policy's variables.
type cause string

const (
	adopted  cause = "adopted"
	released cause = "released"
	shared   cause = "shared"
	unproven cause = "unproven"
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
	for _, v := range verdicts {
		var why cause
		switch was := earlier[v.UID]; {
		case v.Action == model.None:
		case v.ReleasedBy != "":
			why = released
		case v.Origin == model.Adopted:
			why = adopted
		case v.Action == model.Keep && v.State == model.Live && (v.Shared || v.Reason == model.ReasonSharedNamespace):
			why = shared
		case was == shared && v.State == model.Live && (v.Live == nil || !v.Content.Complete):
			why = was
		case (was == adopted || was == released) && v.Origin == model.Unproven, was == released && forgetful:
			why = was
		case v.Origin == model.Unproven && v.State == model.Live && !v.Born:
			why = unproven // a list found it, so it may well be someone else's
		}
		if why != "" {
			guardedObjects = append(guardedObjects, guardedObject{v.Record, why})
		}
	}
	return guardedObjects
}
