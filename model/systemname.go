package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// SystemName names a cluster as its own system does. Namespace is empty if the system has none.
type SystemName struct {
	Preset    string `json:"preset"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// UntrackedSuffix ends the name of the inventory of a cluster that never had a TrackedCluster.
const UntrackedSuffix = ".untracked"

// String is vcluster/team-a/dev, or karmada/member1.
func (n SystemName) String() string { return n.Preset + "/" + n.Local() }

// Local is team-a/dev, or member1.
func (n SystemName) Local() string { return strings.TrimPrefix(n.Namespace+"/"+n.Name, "/") }

func (n SystemName) stem() string { return strings.TrimSuffix(n.Name+"."+n.Namespace, ".") }

// Dotted is dev.team-a.vcluster, or member1.karmada. A namespace and a preset hold no dot, so no two clusters share it.
func (n SystemName) Dotted() string { return n.stem() + "." + n.Preset }

// Hashed stands in for Dotted where that is longer than limit, or taken. Each attempt gives another.
func (n SystemName) Hashed(limit, attempt int) string {
	stem, sum := n.stem(), sha256.Sum256(fmt.Appendf(nil, "%s/%d", n.Dotted(), attempt))
	suffix := fmt.Sprintf("-%x.%s", sum[:5], n.Preset)
	return strings.TrimRight(stem[:min(len(stem), limit-len(suffix))], ".-") + suffix
}

// MaxTrackedName lets the name of a TrackedCluster that discovery makes serve as a label's value.
const MaxTrackedName = 63

// Is tells whether text names this cluster in full, in one of the forms that inventoryd prints.
func (n SystemName) Is(text string) bool {
	// A TrackedCluster's name may have its namespace before it.
	tracked := strings.TrimSuffix(text[strings.Index(text, "/")+1:], UntrackedSuffix)
	return text == n.String() || text == n.Local() || tracked == n.Dotted() || tracked == n.Hashed(MaxTrackedName, 0)
}

// Fits is Is, and also takes the short forms, which other clusters may share.
func (n SystemName) Fits(text string) bool {
	return n.Is(text) || slices.Contains([]string{n.Name, n.stem(), n.Preset + "/" + n.Name}, text)
}
