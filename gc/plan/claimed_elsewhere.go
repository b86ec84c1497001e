package plan

import (
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/origin"
)

// OtherOwner is another live cluster, or whatever else has a say in an object. The zero value is none.
type OtherOwner struct {
	Name string
	// Unchecked is true if it may have no right to the object.
	Unchecked bool
}

// TakeOver is another deployer's mark on an object.
type TakeOver struct {
	origin.Mark
	// Deployers are the live objects that the mark may mean.
	Deployers []*model.Meta
}

// keepClaimedElsewhere keeps an object until the last cluster that matches it has gone.
func keepClaimedElsewhere(_ *judging, o *Object) (Keep, bool) {
	if o.OtherOwner.Unchecked {
		return Keep{model.ReasonUnverified, "claimed by " + o.OtherOwner.Name + ", a tenant of another shard whose rights cannot be checked here", ForNow}, true
	}
	return Keep{model.ReasonClaimedElsewhere, "by " + o.OtherOwner.Name, ForNow}, o.OtherOwner.Name != ""
}

// linkTakenOver keeps what another deployer has taken over, unless that deployer goes with the cluster.
func linkTakenOver(j *judging, v *Verdict) {
	for _, t := range v.TakeOvers {
		// A mark that is taken off again may mean one more hand-over, so it is not waited for.
		term := ForGood
		if t.WhileItLives {
			term = ForNow
		}
		if len(t.Deployers) == 0 {
			j.propose(v, Keep{model.ReasonClaimedElsewhere, "taken over by the " + t.String(), term})
		}
		for _, deployer := range t.Deployers {
			j.keepWith(deployer, v, func(Keep) Keep {
				return Keep{model.ReasonClaimedElsewhere, "taken over by " + deployer.Ref().String(), term}
			})
		}
	}
}
