package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

func TestWhyIrreplaceable(t *testing.T) {
	const syncer = v1alpha1.SyncManager
	claim, snapshot := model.PersistentVolumeClaim, model.GroupKind{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}
	for name, tc := range map[string]struct {
		kind                          model.GroupKind
		digest, writer, uid, recorded string
		want                          reason
	}{
		"a changed source replaces":                {widget, "old", syncer, "same", "same", ""},
		"a change on the target does not":          {widget, "new", syncer, "same", "same", conflict},
		"nor does a lost digest":                   {widget, "", "", "same", "same", conflict},
		"nor a digest whose writer is unknown":     {widget, "new", "", "same", "same", conflict},
		"what someone else remade is replaced":     {model.PriorityClass, "new", "kubectl", "same", "same", ""},
		"a claim outlasts a change to its source":  {claim, "old", syncer, "same", "same", immutable},
		"so does a volume":                         {model.PersistentVolume, "old", syncer, "same", "same", immutable},
		"so does a snapshot":                       {snapshot, "old", syncer, "same", "same", immutable},
		"a remade claim stays":                     {claim, "new", "kubectl", "same", "same", immutable},
		"the record stands in for a lost UID":      {claim, "old", syncer, "", "same", immutable},
		"a claim whose source is unknown stays":    {claim, "old", syncer, "", "", immutable},
		"a claim of an earlier source is replaced": {claim, "old", syncer, "earlier", "earlier", ""},
	} {
		t.Run(name, func(t *testing.T) {
			const notes = "annotations: {inventoryd.dev/digest: %q, inventoryd.dev/source-uid: %q}"
			live := parse(t, "metadata: {"+notes+"}", tc.digest, tc.uid)
			if tc.writer != "" {
				entry := parse(t, `manager: %s, fieldsV1: {"f:metadata": {"f:annotations": {"f:inventoryd.dev/digest": {}}}}`, tc.writer)
				live.Object["metadata"].(map[string]any)["managedFields"] = []any{entry.Object}
			}
			var got reason
			if p := whyIrreplaceable(tc.kind.Named("", "copy"), parse(t, "metadata: {"+notes+"}", "new", "same"), live, tc.recorded); p != nil {
				got = p.reason
			}
			assert.Equal(t, tc.want, got)
		})
	}
}
