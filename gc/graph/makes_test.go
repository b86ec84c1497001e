package graph

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatAClaimOrAVolumeWasMadeFrom(t *testing.T) {
	object := func(kind model.GroupKind, name string, templates ...string) *model.Meta {
		return &model.Meta{Kind: &model.Kind{GroupKind: kind}, UID: name, Namespace: "ns", Name: name, ClaimTemplates: templates}
	}
	x := NewIndex(object(model.StatefulSet, "redis", "data", "logs-old"), object(model.StatefulSet, "app-redis", "data"), object(model.StatefulSet, "old-redis", "logs"))
	sourcesOf := func(m *model.Meta) (uids string) {
		for _, source := range x.Sources(m) {
			uids += source.UID
		}
		return uids
	}
	for claim, want := range map[string]string{
		"data-redis-0": "redis", "data-app-redis-12": "app-redis",
		"data-gone-redis-0": "", "cache-redis-0": "", "data-redis": "", "data-redis-": "", "logs-old-redis-0": "",
	} {
		assert.Equal(t, want, sourcesOf(object(model.PersistentVolumeClaim, claim)), claim)
	}

	volume, gone := object(model.PersistentVolume, "volume"), object(model.PersistentVolumeClaim, "gone").Ref()
	volume.Provisioned = true
	mention(volume, gone, "", 0)
	x.Add(volume)
	assert.Equal(t, "gone", sourcesOf(volume))
	assert.Equal(t, []*model.Meta{volume}, x.Survivors(gone))
}
