package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatIsNeededStaysWithItsUser(t *testing.T) {
	class := created(model.StorageClass, "", "class")
	claim := created(model.PersistentVolumeClaim, "ns", "claim").needing(class)
	ours, theirs := created(model.Pod, "ns", "ours").needing(claim), foreign(model.Pod, "ns", "theirs").needing(claim)
	in := Input{Policy: Policy{DeleteVolumes: true}}
	assert.Equal(t, [][]string{{"ours"}, {"claim"}, {"class"}}, waves(in, class, claim, ours), "its users go too, and first")

	verdicts := judge(in, class, claim, ours, theirs)
	assert.Equal(t, Keep{model.ReasonInUse, "by Pod/ns/theirs", ForNow}, verdicts["claim"].Keep)
	assert.Equal(t, Keep{model.ReasonInUse, "by PersistentVolumeClaim/ns/claim", ForNow}, verdicts["class"].Keep)
}

func TestAKindThatFailsToListHoldsWhatItCouldBeLinkedTo(t *testing.T) {
	fault := Keep{model.ReasonUnreachable, "500", Blocking}
	failing := func(kind model.GroupKind, namespace string) Input {
		return Input{Unreadable: []UnreadableKind{{live(kind, "ns", "").Kind, namespace, fault}}}
	}
	secret := created(model.Secret, "ns", "o")
	assert.Equal(t, fault, judge(failing(deployment, ""), secret)["o"].Keep, "a Deployment may mount it")
	assert.Equal(t, fault, judge(failing(model.Role, "ns"), secret)["o"].Keep, "a Role may be its dependent")
	assert.Equal(t, model.Delete, judge(failing(model.Role, "other"), secret)["o"].Action)
	assert.Equal(t, model.Delete, judge(failing(widget, ""), secret)["o"].Action, "a custom kind holds only its known owners")
	dependent := foreign(widget, "ns", "w")
	assert.Equal(t, fault, judge(failing(widget, ""), secret.owns(dependent), dependent)["o"].Keep)
}
