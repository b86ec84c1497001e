package discover

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/sync/preset"
)

func of(system, namespace, name string) found {
	return found{system, preset.Cluster{Namespace: namespace, Name: name}}
}

func TestNamesCanBeTyped(t *testing.T) {
	assert.Equal(t, "dev.team-a.vcluster", freeName(of("vcluster", "team-a", "dev"), nil))
	assert.Equal(t, "member1.karmada", freeName(of("karmada", "", "member1"), nil))
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	all := []found{
		of("vcluster", "team-a", "dev"), of("vcluster", "team-b", "dev"), of("helm", "team-a", "dev"),
		of("helm", "a", "b-c"), of("helm", "c", "a-b"), of("helm", "a-b", "c"), of("helm", "c", "a.b"),
		of("karmada", "", strings.Repeat("c", 253)),
	}
	// Every length, so that a cut lands on each dot and dash.
	for n := 1; n < 70; n++ {
		for _, namespace := range []string{"platform-engineering-1", "platform-engineering-2"} {
			all = append(all, of("cluster-api", namespace, strings.Repeat("c", n)))
		}
	}
	seen := map[string]bool{}
	for _, f := range all {
		name := freeName(f, nil)
		assert.Empty(t, validation.IsDNS1123Subdomain(name), name)
		assert.Empty(t, validation.IsValidLabelValue(name), name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
}

func TestATakenNameIsAvoided(t *testing.T) {
	f := of("vcluster", "team-a", "dev")
	taken := map[string]bool{"dev.team-a.vcluster": true}
	second := freeName(f, taken)
	assert.Regexp(t, `^dev\.team-a-[0-9a-f]{10}\.vcluster$`, second)
	taken[second] = true
	assert.False(t, taken[freeName(f, taken)])
}
