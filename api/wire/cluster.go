package wire

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Cluster is one cluster.
type Cluster struct {
	model.Key
	System *model.SystemName `json:"system,omitempty" doc:"The cluster as its own system knows it, if it has a preset."`

	Phase       model.Phase `json:"phase"`
	Incarnation int         `json:"incarnation"`
	Reason      string      `json:"reason,omitempty" doc:"Why it is in its phase, as one word."`
	Message     string      `json:"message,omitempty" doc:"Why it is in its phase."`
	WayOut      string      `json:"wayOut,omitempty" doc:"What to do about a Blocked removal."`
	Ready       bool        `json:"ready"`
	Tracked     bool        `json:"tracked" doc:"False once its TrackedCluster is deleted or belongs to another shard."`
	Home        bool        `json:"home" doc:"It is in inventoryd's own namespace, and not in a tenant's."`
	Protected   bool        `json:"protected,omitempty"`
	Policy      string      `json:"policy,omitempty" doc:"The name of the RemovalPolicy that applies."`
	GracePeriod string      `json:"gracePeriod,omitempty"`
	RemoveAt    time.Time   `json:"removeAt,omitzero" doc:"When the grace period ends."`
	RequestedBy string      `json:"requestedBy,omitempty" doc:"Who asked for the removal."`
	Waiting     bool        `json:"waiting,omitempty" doc:"Its removal waits for an approval: it is due and Manual, or one of a mass removal."`
	ObserveOnly bool        `json:"observeOnly,omitempty" doc:"The daemon only observes, and refuses to remove."`

	Objects  int                  `json:"objects" doc:"The number of live objects."`
	Origins  map[model.Origin]int `json:"origins,omitempty" doc:"The live objects by origin."`
	Released int                  `json:"released"`
	Leaks    int                  `json:"leaks"`

	LeakReasons map[model.Reason]int `json:"leakReasons,omitempty" doc:"The leaks by reason."`
	OldestLeak  time.Time            `json:"oldestLeak,omitzero" doc:"Since when the oldest has been a leak."`

	Anchors    []Anchor    `json:"anchors,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Removals   []Removal   `json:"removals,omitempty" doc:"One for each receipt."`
}

// Anchor is one of a cluster's.
type Anchor struct {
	Group     string            `json:"group"`
	Kind      string            `json:"kind"`
	Namespace string            `json:"namespace"`
	Name      string            `json:"name,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
}

// Condition is one of a TrackedCluster's.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

// Removal is one incarnation's.
type Removal struct {
	Incarnation int         `json:"incarnation"`
	Phase       model.Phase `json:"phase" doc:"The last phase that the removal had."`
	StartedAt   time.Time   `json:"startedAt,omitzero"`
	EndedAt     time.Time   `json:"endedAt,omitzero"`
	UndoUntil   time.Time   `json:"undoUntil,omitzero" doc:"In a receipt: until when inventoryd undo can put back what was deleted. Left out if it cannot."`
}

// RemovalOf converts one.
func RemovalOf(r model.Removal) Removal {
	return Removal{Incarnation: r.Incarnation, Phase: r.Phase, StartedAt: Time(r.StartedAt), EndedAt: Time(r.EndedAt)}
}

// Remove is the body of a call to remove a cluster.
type Remove struct {
	Now             bool `json:"now,omitempty" doc:"Skip the grace period."`
	StripFinalizers bool `json:"stripFinalizers,omitempty" doc:"Take third parties' finalizers off what is stuck."`
}

// Forgotten is what forgetting a cluster drops.
type Forgotten struct {
	Cluster    model.Key `json:"cluster"`
	Objects    int       `json:"objects" doc:"The number of records, all of objects that are gone."`
	Receipts   int       `json:"receipts"`
	SavedBytes int       `json:"savedBytes" doc:"The size of the manifests that undo could still put back."`
	Tracked    bool      `json:"tracked" doc:"It has a TrackedCluster, and stays listed until that is deleted and it is forgotten again."`
}
