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
	// takes is for an object that would take another along, and owns for one that would only by an ownerReference.
	takes cause = "takes"
	owns  cause = "owns"
)

var causes = []cause{adopted, released, shared, unproven, takes, owns}

func causeOf(g plan.Guard) cause {
	switch {
	case g.UnlessOrphaning:
		return owns
	case g.Reason == model.ReasonTakesAlong:
		return takes
	case g.Reason == model.ReasonSharedNamespace:
		return shared
	}
	return cause(g.Reason)
}

// ownSake tells whether it is the object itself that has to stay.
func (c cause) ownSake() bool { return c == adopted || c == released || c == unproven }

// guardedObject is an object that the system may not delete, and why.
type guardedObject struct {
	*model.Record
	cause cause
	// live is nil if the object cannot be read.
	live *model.Meta
}

// choose picks what the system may not delete. earlier holds, by UID, what has
// been guarded so far: that stays so while less is known than was then.
// forgetful says that the store has lost some of the operators' releases.
func choose(verdicts []plan.Verdict, earlier map[string]cause, forgetful bool) (guardedObjects []guardedObject) {
	for _, v := range verdicts {
		why, was := causeOf(v.Guard), earlier[v.UID]
		unknown := v.Live == nil || (v.GroupKind() == model.Namespace && !v.Content.Complete)
		switch {
		case v.Action == model.None || (v.Live != nil && v.Live.Terminating):
		case why == released || why == adopted:
		case (was == adopted || was == released) && v.Origin == model.Unproven, was == released && forgetful:
			why = was
		case why == "" && !was.ownSake() && v.State == model.Live && unknown:
			why = was
		}
		if why != "" {
			guardedObjects = append(guardedObjects, guardedObject{v.Record, why, v.Live})
		}
	}
	return guardedObjects
}
