package plan

import "inventoryd.dev/inventoryd/model"

// keepCRD keeps CRDs unless told otherwise: deleting one deletes every instance.
func keepCRD(j *judging, o *Object) (Keep, bool) {
	return Keep{Reason: model.ReasonCRD, Detail: "deleteCRDs is off"}, !j.DeleteCRDs && o.GroupKind() == model.CRD
}

// linkCRDs keeps a CRD unless all its instances are known to be leaving.
func linkCRDs(j *judging) {
	for v := range j.deleting {
		if v.GroupKind() == model.CRD {
			j.keepWithContent(v, model.ReasonCRD, "has the instance ", func(*model.Meta) bool { return true })
		}
	}
}
