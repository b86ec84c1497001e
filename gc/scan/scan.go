// Package scan finds what has already leaked on one API server, with no daemon
// and no history. Run only reads. A Cleaning deletes, through gc/collect. A
// Monitor is the same search within the daemon, which only reports.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Options say where to look, and what to report. The zero value of each but Conn serves.
type Options struct {
	Conn *kube.Conn
	// Presets, Namespace and Clusters narrow the report. What they leave out can still keep an object.
	Presets   []string
	Namespace string
	Clusters  []string
	// AssumeGone names the clusters in doubt that the operator knows to be gone.
	AssumeGone []string
	// MinAge puts a cluster in doubt if its system wrote more recently.
	MinAge time.Duration

	DeleteVolumes, DeleteCRDs bool
	// StuckAfter is how long a Cleaning waits for an object to go.
	StuckAfter time.Duration
}

// Validate makes no request.
func (o *Options) Validate() error {
	for _, name := range o.Presets {
		if _, err := preset.Get(name); err != nil {
			return err
		}
	}
	if faults := validation.IsDNS1123Label(o.Namespace); o.Namespace != "" && len(faults) > 0 {
		return fmt.Errorf("%q is no namespace: %s", o.Namespace, faults[0])
	}
	if o.MinAge < 0 || o.StuckAfter < 0 {
		return errors.New("--min-age and --stuck-after cannot be negative")
	}
	return nil
}

// Report is what a scan found.
type Report struct {
	// Objects counts all that was listed.
	Objects int
	// Covered is what is a TrackedCluster's business.
	Covered []Covered
	// Judged are the systems whose anchors were looked for.
	Judged []string
	// Clusters have left objects behind, and have no anchor.
	Clusters []*Cluster
	// Unjudged are the systems whose anchors cannot be seen.
	Unjudged []Unjudged
	// Warnings say what else could not be read.
	Warnings []string

	scanner *scanner
}

// Leaks counts those of the clusters that are gone, and of those in doubt.
func (r *Report) Leaks() (certain, doubtful int) {
	for _, c := range r.Clusters {
		if c.Doubt == "" {
			certain += c.Leaks()
		} else {
			doubtful += c.Leaks()
		}
	}
	return certain, doubtful
}

// Unjudged is a system of which nothing is called a leak.
type Unjudged struct {
	Preset string `json:"preset"`
	Reason string `json:"reason"`
	// Objects counts those that carry its markers.
	Objects int `json:"objects"`
	// NoSign is true if nothing failed, nothing here is the system's, and nobody asked about it.
	NoSign bool `json:"-"`
}

// Doubts returns those of Unjudged that a person has to hear of.
func (r *Report) Doubts() []Unjudged {
	return slices.DeleteFunc(slices.Clone(r.Unjudged), func(u Unjudged) bool { return u.NoSign })
}

// Covered counts what a cluster with no anchor has left, and a TrackedCluster accounts for.
type Covered struct {
	Cluster model.SystemName
	By      model.Key
	Phase   model.Phase
	Objects int
}

// Command names the one that says what becomes of the objects, and why.
func (c Covered) Command() string {
	if c.Phase.Ended() {
		return "receipt"
	}
	return "plan"
}

// Cluster is one that markers name, and no anchor does.
type Cluster struct {
	// Its Namespace is empty if the markers do not give it. Its Name is the marker itself if they give neither.
	model.SystemName
	// Evidence says what was looked for.
	Evidence string
	// Doubt, if set, says how it may yet be alive. Nothing of it is then deleted.
	Doubt    string
	Findings []Finding

	assumedGone  bool
	system       *system
	attributions []*attribution
	objects      []*model.Meta
}

// Leaks counts its findings that are.
func (c *Cluster) Leaks() (n int) {
	for i := range c.Findings {
		if c.Findings[i].Leak != "" {
			n++
		}
	}
	return n
}

// Finding is one object that a cluster has left.
type Finding struct {
	*model.Record
	// Marker is the labels or annotations that tie it to the cluster.
	Marker string
	// Leak is empty if the object is kept on purpose.
	Leak model.Reason
	// Keep is set if a rule that needs no other object keeps it. A Cleaning applies the rest too.
	Keep plan.Keep
}

// scanner is the state of one scan.
type scanner struct {
	Options
	began   time.Time
	catalog *kube.Catalog
	// id is the server's identity, unless idErr says why that is not known.
	id    string
	idErr error

	systems []*system
	listed  int
	// suspects carry markers, and none of a cluster known to be alive.
	suspects []suspect
	// standing holds, by UID, an attribution on the object by a cluster that may be alive.
	standing map[string]*attribution
	faults   map[model.GroupKind]error
}

func newScanner(o Options, catalog *kube.Catalog) *scanner {
	s := &scanner{Options: o, catalog: catalog, began: time.Now(), standing: map[string]*attribution{}, faults: map[model.GroupKind]error{}}
	for _, p := range presets {
		s.systems = append(s.systems, newSystem(p, catalog))
	}
	return s
}

// Run lists the metadata of every object once, and sends nothing but GETs.
func Run(ctx context.Context, o Options) (*Report, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	catalog, err := o.Conn.Discover(ctx, nil)
	if err != nil {
		return nil, err
	}
	s := newScanner(o, catalog)
	s.id, s.idErr = o.Conn.Identify(ctx, nil)
	if s.idErr != nil && !kube.Denied(s.idErr) {
		return nil, s.idErr
	}
	s.listAll(ctx)
	for _, system := range s.systems {
		s.settle(ctx, system)
	}
	report := &Report{Objects: s.listed, Warnings: s.warnings(), scanner: s}
	tracked, err := s.trackedClusters(ctx)
	if err != nil {
		report.Warnings = append(report.Warnings, err.Error()+"; a daemon may be looking after what is listed here")
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return report, s.fill(report, tracked)
}

func (s *scanner) wants(name string) bool {
	return len(s.Presets) == 0 || slices.Contains(s.Presets, name)
}

func (s *scanner) fill(report *Report, tracked *tracking) error {
	clusters, covered := s.group(tracked)
	if err := s.narrow(report, clusters, covered); err != nil {
		return err
	}
	slices.SortFunc(report.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.String(), b.String()) })
	for _, system := range s.systems {
		switch {
		case !s.wants(system.Name):
		case system.blind == "":
			report.Judged = append(report.Judged, system.Name)
		default:
			noSign := system.absent && system.marked == 0 && len(s.Presets) == 0
			report.Unjudged = append(report.Unjudged, Unjudged{system.Name, system.blind, system.marked, noSign})
		}
	}
	return nil
}
