package plan

import "inventoryd.dev/inventoryd/model"

// keepMarked keeps what someone has asked to be kept, in any tool's words.
func keepMarked(_ *judging, o *Object) (Keep, bool) {
	return Keep{Reason: model.ReasonKeepMarker, Detail: o.KeepMarker}, o.KeepMarker != ""
}
