package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestEveryOwnerAboveWhatStaysOrphans(t *testing.T) {
	top, other := configMap("top"), configMap("other")
	middle := configMap("middle").derivedFrom(top)
	sibling := configMap("sibling").derivedFrom(top)
	theirs := foreign(model.Secret, "ns", "foreign")
	middle.owns(theirs)
	verdicts := judge(Input{}, top, middle, sibling, other, theirs)
	for uid, want := range map[string]bool{"top": true, "middle": true, "sibling": false, "other": false} {
		assert.Equal(t, model.Delete, verdicts[uid].Action, uid)
		assert.Equal(t, want, verdicts[uid].Orphan, uid)
	}
}

func TestAChildThatCannotBeReadIsOrphaned(t *testing.T) {
	parent := configMap("parent")
	child := created(widget, "ns", "child").with(func(o *Object) { o.Origin, o.Parent = model.Derived, "parent" }).unread()
	assert.True(t, judge(Input{}, parent, child)["parent"].Orphan)
}
