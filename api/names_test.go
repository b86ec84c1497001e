package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestAClusterThatWasNeverTrackedHasItsSystemsName(t *testing.T) {
	for _, want := range []model.SystemName{
		{Preset: "vcluster", Namespace: "team-a", Name: "dev"}, {Preset: "helm", Namespace: "shop", Name: "web.v2"},
		{Preset: "karmada", Name: "eu.member1"}, {Preset: "vcluster", Name: "a-cut-marker"},
	} {
		assert.Equal(t, &want, systemName(&model.Cluster{Key: model.Key{Name: want.Dotted() + model.UntrackedSuffix}}))
	}
	assert.Nil(t, systemName(&model.Cluster{Key: model.Key{Name: "dev.untracked"}}))
}
