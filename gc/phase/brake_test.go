package phase

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func TestWhatIsAMassRemoval(t *testing.T) {
	active, lost := Standing{Active: true}, Standing{LostAt: now}
	before := func(d time.Duration) Standing { return Standing{LostAt: now.Add(-d)} }
	for name, tc := range map[string]struct {
		fleet map[Standing]int
		held  int
	}{
		"no loss":                       {map[Standing]int{active: 30}, 0},
		"25 of a thousand":              {map[Standing]int{lost: 25, active: 975}, 25},
		"24 of a thousand":              {map[Standing]int{lost: 24, active: 976}, 0},
		"10 of 19":                      {map[Standing]int{lost: 10, active: 9}, 10},
		"10 of 20":                      {map[Standing]int{lost: 10, active: 10}, 0},
		"9 of 9":                        {map[Standing]int{lost: 9}, 0},
		"short grace periods are apart": {map[Standing]int{lost: 10, {}: 100}, 10},
		"spread over ten minutes":       {map[Standing]int{lost: 1, before(10 * time.Minute): 24, active: 100}, 25},
		"spread over eleven":            {map[Standing]int{lost: 1, before(11 * time.Minute): 24, active: 100}, 0},
		"some are back already":         {map[Standing]int{lost: 5, {Active: true, LostAt: now}: 20, active: 100}, 25},
	} {
		fleet := map[model.Key]Standing{}
		for standing, n := range tc.fleet {
			for range n {
				fleet[model.Key{Name: fmt.Sprint(len(fleet))}] = standing
			}
		}
		assert.Len(t, MassRemoval(fleet), tc.held, name)
	}
}
