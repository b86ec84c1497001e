package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheNamesOfACluster(t *testing.T) {
	dev := SystemName{"vcluster", "team-a", "dev"}
	for _, full := range []string{
		"vcluster/team-a/dev", "team-a/dev", "dev.team-a.vcluster", "inventoryd-system/dev.team-a.vcluster", "dev.team-a.vcluster.untracked", dev.Hashed(MaxTrackedName, 0),
	} {
		assert.True(t, dev.Is(full), full)
	}
	for _, short := range []string{"dev", "dev.team-a", "vcluster/dev"} {
		assert.True(t, dev.Fits(short) && !dev.Is(short), short)
	}
	for _, other := range []string{"", "de", "team-a", "team-b/dev", "helm/team-a/dev", "dev.team-a.helm", "vcluster/team-b/dev"} {
		assert.False(t, dev.Fits(other), other)
	}
	member := SystemName{Preset: "karmada", Name: "member1"}
	assert.True(t, member.Is("member1") && member.Is("karmada/member1") && member.Is("member1.karmada"))
}
