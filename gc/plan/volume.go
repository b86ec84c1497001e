package plan

import (
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// keepVolume keeps what holds data, since no redeploy brings that back.
func keepVolume(j *judging, o *Object) (Keep, bool) {
	return Keep{Reason: model.ReasonVolume, Detail: "deleteVolumes is off"}, !j.DeleteVolumes && IsVolume(o.GroupKind())
}

// IsVolume tells whether deleting an object of that kind may destroy data.
func IsVolume(kind model.GroupKind) bool {
	snapshots := strings.HasSuffix(kind.Group, "snapshot.storage.k8s.io") && !strings.HasSuffix(kind.Kind, "Class")
	return snapshots || kind == model.PersistentVolumeClaim || kind == model.PersistentVolume
}
