package plan

import (
	"inventoryd.dev/inventoryd/model"
)

// keepVolume keeps what holds data, since no redeploy brings that back.
func keepVolume(j *judging, o *Object) (Keep, bool) {
	return Keep{Reason: model.ReasonVolume, Detail: "deleteVolumes is off"}, !j.DeleteVolumes && o.GroupKind().IsVolume()
}
