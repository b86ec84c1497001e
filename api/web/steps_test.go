package web

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func TestEachStateHasItsCommands(t *testing.T) {
	unapproved := map[model.Reason]int{model.ReasonAwaitingApproval: 2}
	for name, tc := range map[string]struct {
		cluster wire.Cluster
		want    string
	}{
		"a healthy cluster needs nothing": {wire.Cluster{Phase: model.Active, Ready: true}, ""},
		"a request can be called off":     {wire.Cluster{Phase: model.Scheduled, Reason: "Requested"}, "cancel home/dev; remove home/dev --now"},
		"an approval":                     {wire.Cluster{Phase: model.Scheduled, Reason: "AwaitingApproval", Leaks: 2, LeakReasons: unapproved}, "remove home/dev"},
		"an observer would refuse it":     {wire.Cluster{Phase: model.Scheduled, Reason: "AwaitingApproval", ObserveOnly: true}, ""},
		"the brake, before it is due":     {wire.Cluster{Phase: model.Scheduled, Waiting: true}, "remove home/dev"},
		"the brake":                       {wire.Cluster{Phase: model.Blocked, Reason: "mass-removal", Waiting: true}, "remove home/dev"},
		"a refusal":                       {wire.Cluster{Phase: model.Blocked, Reason: "denied"}, "release home/dev --reason denied; abandon home/dev"},
		"what waits after the end":        {wire.Cluster{Phase: model.Removed, Leaks: 2, LeakReasons: unapproved}, "remove home/dev"},
	} {
		tc.cluster.Key, tc.cluster.Tracked = key("dev"), true
		var commands Commands
		var lines []string
		for _, s := range slices.Concat(commands.forLeaks(standing{&tc.cluster}), commands.forPhase(standing{&tc.cluster})) {
			if s.Command != nil {
				lines = append(lines, strings.TrimSpace(s.Command.Line))
			}
		}
		assert.Equal(t, tc.want, strings.Join(lines, "; "), name)
	}
}
