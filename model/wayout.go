package model

import "strings"

// Blocking holds every cause for which a cluster can be Blocked. The runbook has an entry for each.
var Blocking = append([]Cause{CauseStuck, CauseDenied, CauseUnreachable, CauseStillInUse, CauseCannotSave}, Gates...)

// WayOut says what an operator can do about a cluster that is Blocked for this cause.
func (c Cause) WayOut(cluster Key) string {
	advice := map[Cause]string{
		CauseStuck:       "Mend the controller that should let the object go, or skip its clean-up with `inventoryd remove CLUSTER --strip-finalizers`. ",
		CauseDenied:      "The removal goes on once that is mended. To give it up, run `inventoryd abandon CLUSTER`. ",
		CauseUnreachable: "The removal goes on once the server answers. If that is gone for good, run `inventoryd abandon CLUSTER`. ",
	}[c]
	return strings.ReplaceAll(advice, "CLUSTER", cluster.String()) + "See docs/runbook.md#" + strings.ToLower(c.ConditionReason())
}
