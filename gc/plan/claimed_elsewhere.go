package plan

import "inventoryd.dev/inventoryd/model"

// Rival is another live cluster, or whatever else has a say in an object. The zero value is none.
type Rival struct {
	Name string
	// Unchecked is true if it may have no right to the object.
	Unchecked bool
}

// keepClaimedElsewhere keeps an object until the last cluster that claims it has gone.
func keepClaimedElsewhere(_ *judging, o *Object) (Keep, bool) {
	if o.Rival.Unchecked {
		return Keep{model.ReasonUnverified, "claimed by " + o.Rival.Name + ", a tenant of another shard whose rights cannot be checked here", ForNow}, true
	}
	return Keep{model.ReasonClaimedElsewhere, "by " + o.Rival.Name, ForNow}, o.Rival.Name != ""
}
