package plan

import "inventoryd.dev/inventoryd/model"

// keepCRD keeps CRDs unless told otherwise: deleting one deletes every instance.
func keepCRD(j *judging, o *Object) (Keep, bool) {
	return Keep{Reason: model.ReasonCRD, Detail: "deleteCRDs is off"}, !j.DeleteCRDs && o.GroupKind() == model.CRD
}
