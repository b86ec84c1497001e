package show

import (
	"maps"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// sayKeptVolumes prints a command for each namespace. Those come before the one for what has none, since a volume waits for its claim.
func (p Printer) sayKeptVolumes(results []wire.Result) {
	byNamespace := map[string][]string{}
	for _, r := range results {
		if r.Outcome == model.OutcomeKept && r.Reason == model.ReasonVolume {
			byNamespace[r.Namespace] = append(byNamespace[r.Namespace], ObjectName(r.Ref))
		}
	}
	if len(byNamespace) > 0 {
		p.Say("To delete the kept volumes for good, on the cluster that holds them:")
	}
	for _, namespace := range slices.Backward(slices.Sorted(maps.Keys(byNamespace))) {
		names := strings.Join(byNamespace[namespace], " ")
		if namespace != "" {
			names = "-n " + namespace + " " + names
		}
		p.Say("  kubectl delete %s", names)
	}
}
