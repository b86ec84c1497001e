package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatIsNeededStaysWithItsUser(t *testing.T) {
	class, claim := created(model.StorageClass, "", "class"), created(model.PersistentVolumeClaim, "ns", "claim")
	ours, theirs := created(model.Pod, "ns", "ours"), live(model.Pod, "ns", "theirs")
	needs := func(user *model.Meta, o *Object) User { return User{user, []model.Ref{o.Named()}} }
	in := Input{Policy: Policy{DeleteVolumes: true}, Users: []User{needs(claim.Live, class), needs(ours.Live, claim)}}

	assert.Equal(t, model.Delete, judge(in, class, claim, ours)["class"].Action, "its users go too")

	in.Users = append(in.Users, needs(theirs, claim))
	verdicts := judge(in, class, claim, ours)
	assert.Equal(t, Keep{model.ReasonInUse, "by Pod/ns/theirs", ForNow}, verdicts["claim"].Keep)
	assert.Equal(t, Keep{model.ReasonInUse, "by PersistentVolumeClaim/ns/claim", ForNow}, verdicts["class"].Keep)
}
