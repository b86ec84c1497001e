package access

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestCheckMember(t *testing.T) {
	const uid, other = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
	const target, host = "kube-system/" + uid, "https://a"
	for name, tc := range map[string]struct {
		now, before model.Member
		agrees      bool
	}{
		"an anchor that says nothing":       {agrees: true},
		"its id, by another way":            {now: model.Member{ID: uid, Address: "https://b"}, agrees: true},
		"another's id":                      {now: model.Member{ID: other, Address: "https://b"}},
		"an id of its own at that address":  {now: model.Member{ID: other, Address: host + "/"}, agrees: true},
		"a name for an id, by another way":  {now: model.Member{ID: "eu", Address: "https://b"}, agrees: true},
		"the same id at a new address":      {model.Member{ID: "eu", Address: "https://c"}, model.Member{ID: "eu", Address: "https://b"}, true},
		"a new id, and the old target":      {model.Member{ID: "us", Address: host}, model.Member{ID: "eu", Address: host}, false},
		"a new address, and the old target": {model.Member{Address: "https://b"}, model.Member{Address: host}, false},
	} {
		t.Run(name, func(t *testing.T) {
			var last model.Pin
			if tc.before != (model.Member{}) {
				last = model.Pin{Target: target, Member: tc.before}
			}
			assert.Equal(t, tc.agrees, CheckMember(tc.now, last, target, host) == nil)
		})
	}
}
