package phase

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// The terms of a mass removal.
const (
	// BrakeGrace is the shortest grace period that counts. Whoever chose less expects clusters to come and go.
	BrakeGrace = time.Hour
	// BrakeWindow is the time within which losses count together.
	BrakeWindow = 10 * time.Minute
	// So many losses are a mass removal in any fleet, and fewest are if they are most of it.
	brakeAlways, brakeFewest = 25, 10
)

// BrakeEngaged says what to do about a mass removal.
const BrakeEngaged = "many clusters lost their anchors within ten minutes, which may be a mistake. " +
	"If it is, put the anchors back. If it is not, check the plans and run `inventoryd remove --waiting -A`"

// Standing is what the brake knows of a cluster.
type Standing struct {
	// Active is true of an Active cluster whose grace period is at least BrakeGrace.
	Active bool
	// LostAt is the state's.
	LostAt model.Instant
}

// MassRemoval returns the clusters that lost their anchors in the ten minutes
// up to the fleet's latest loss, if they are too many.
func MassRemoval(fleet map[model.Key]Standing) (lost []model.Key) {
	var latest model.Instant
	for _, s := range fleet {
		latest = max(latest, s.LostAt)
	}
	others := 0
	for key, s := range fleet {
		if s.LostAt != 0 && s.LostAt >= latest.Add(-BrakeWindow) {
			lost = append(lost, key)
		} else if s.Active {
			others++
		}
	}
	if len(lost) >= brakeAlways || (len(lost) >= brakeFewest && len(lost) > others) {
		return lost
	}
	return nil
}
