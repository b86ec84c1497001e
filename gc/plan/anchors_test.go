package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatAnAnchorOwns(t *testing.T) {
	anchor := created(model.Service, "ns", "anchor").with(func(o *Object) { o.Anchor, o.Unrecorded = true, true })
	claim, plain := created(model.PersistentVolumeClaim, "ns", "claim"), configMap("plain")
	unrecorded := created(model.Secret, "ns", "unrecorded").with(func(o *Object) { o.Unrecorded = true })
	left := created(widget, "ns", "left")
	anchor.owns(claim).owns(plain).owns(unrecorded).owns(left)
	in := Input{Anchors: []*model.Meta{anchor.Live}, Policy: Policy{Leave: model.ParseKindNames([]string{"widgets"})}}

	verdicts := judge(in, &Object{Live: anchor.Live}, claim, plain, left)
	assert.Equal(t, anchor.Live, verdicts["claim"].GoesWith, "nothing can save a keep from an unprotected anchor")
	assert.Nil(t, verdicts["plain"].GoesWith)

	in.DeleteAnchors = true
	all := ordered(in, anchor, claim, plain, unrecorded, left)
	first := all[0]
	require.Equal(t, []any{"anchor", model.Delete, StageAnchors}, []any{first.UID, first.Action, first.Wave.Stage})
	require.Len(t, first.Cut, 1)
	assert.Equal(t, claim.Live, first.Cut[0].To)
	assert.Equal(t, []*model.Meta{unrecorded.Live}, first.TakesAlong)
	for _, v := range all {
		assert.Equal(t, v.UID == "left", v.GoesWith != nil, "%s: only the system's own kinds are never cut loose", v.UID)
	}
}
