package discover

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxName lets a TrackedCluster's name serve as a label's value.
const maxName = 63

// freeName names a cluster's TrackedCluster: dev.team-a.vcluster, or
// member1.karmada. A namespace and a preset hold no dot, so no two clusters
// share that name, and it does not depend on which came first. That matters,
// because a TrackedCluster resumes the inventory of its name.
func freeName(f found, taken map[string]bool) string {
	stem := f.cluster.Name
	if f.cluster.Namespace != "" {
		stem += "." + f.cluster.Namespace
	}
	full := stem + "." + f.preset
	name := full
	for attempt := 0; len(name) > maxName || taken[name]; attempt++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", full, attempt))
		suffix := fmt.Sprintf("-%x.%s", sum[:5], f.preset)
		name = strings.TrimRight(stem[:min(len(stem), maxName-len(suffix))], ".-") + suffix
	}
	return name
}
