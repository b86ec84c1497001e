package plan

import "inventoryd.dev/inventoryd/model"

// keepClaimedElsewhere keeps an object until the last cluster that claims it has gone.
func keepClaimedElsewhere(_ *judging, o *Object) (Keep, bool) {
	return Keep{model.ReasonClaimedElsewhere, "by " + o.Rival, ForNow}, o.Rival != ""
}
