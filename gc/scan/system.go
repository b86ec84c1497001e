package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/anchor"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// system is what a scan has learnt of one preset's clusters.
type system struct {
	preset.Preset
	census *preset.Census
	// blind says why its anchors cannot be seen, if they cannot.
	blind string
	// absent is true if that is only because none is kept on this API server.
	absent       bool
	attributions map[preset.Attribution]*attribution
	marked       int
}

// attribution is shared by all the objects whose markers say the same.
type attribution struct {
	preset.Attribution
	system *system
	// newest is when the last of its suspects was created, in Unix seconds.
	newest int64
	// managers is filled on first use.
	managers []string
}

func (c *attribution) alive() bool { return c.system.census.Alive(c.Attribution) }

func (c *attribution) String() string { return c.system.Name + "/" + c.Attribution.String() }

// wrote tells whether the attribution's system has itself written to an object.
func (c *attribution) wrote(m *model.Meta) bool {
	if c.managers == nil {
		for _, rule := range c.system.SpecFor(c.Attribution).Match {
			c.managers = append(c.managers, rule.Managers...)
		}
	}
	return slices.ContainsFunc(m.Writers, func(w model.Writer) bool { return slices.Contains(c.managers, w.Manager) })
}

func newSystem(p preset.Preset, catalog *kube.Catalog) *system {
	s := &system{Preset: p, census: p.Census(), attributions: map[preset.Attribution]*attribution{}}
	s.blind, s.absent = s.census.Elsewhere(), p.Member
	for _, kind := range s.census.Kinds() {
		if err := catalog.Broken[kind.Group]; err != nil {
			s.blind = cmp.Or(s.blind, "its anchors cannot be read: "+err.Error())
		} else if catalog.Kind(kind) == nil {
			s.blind, s.absent = cmp.Or(s.blind, "its anchors' kind, "+kind.String()+", is not installed here"), true
		}
	}
	return s
}

func (s *system) attributionFor(found preset.Attribution) *attribution {
	s.marked++
	if s.attributions[found] == nil {
		s.attributions[found] = &attribution{Attribution: found, system: s}
	}
	return s.attributions[found]
}

// settleTime is how long an anchor may come after its cluster's first objects,
// as when both are in one manifest. Timestamps have one-second steps.
const settleTime = 3 * time.Second

func (s *scanner) noteBlindness(system *system) {
	for _, kind := range system.census.Kinds() {
		if err := s.faults[kind]; err != nil {
			system.blind = cmp.Or(system.blind, "its anchors cannot be read: "+err.Error())
		}
	}
	system.blind = cmp.Or(system.blind, system.census.Elsewhere())
}

// settle decides, after the list, whether a missing anchor means anything.
func (s *scanner) settle(ctx context.Context, system *system) {
	s.noteBlindness(system)
	var newest int64
	for _, c := range system.attributions {
		if !c.alive() {
			newest = max(newest, c.newest)
		}
	}
	if system.blind != "" || newest == 0 {
		return
	}
	var err error
	if settled := time.Unix(newest, 0).Add(settleTime); settled.After(s.began) {
		// The lists are not one snapshot: the cluster may have been installed between them.
		pace.Sleep(ctx, min(settleTime, time.Until(settled)))
		err = s.count(ctx, system.census)
	} else {
		err = s.checkCRDs(ctx, system.census)
	}
	if err != nil {
		system.blind = "its anchors cannot be read: " + err.Error()
	}
}

// count adds the anchors, as they are now, to a census.
func (s *scanner) count(ctx context.Context, census *preset.Census) error {
	for _, gk := range slices.Concat(census.Hints(), census.Kinds()) {
		kind := s.catalog.Kind(gk)
		if kind == nil {
			continue // only a hint can be missing, or the system would be blind
		}
		err := list(ctx, s.Conn, kind, census.Selector(gk), func(items []metav1.PartialObjectMetadata) {
			for i := range items {
				census.Add(preset.ObjectOf(gk, &items[i]))
			}
		})
		if err != nil && slices.Contains(census.Kinds(), gk) {
			return err
		}
	}
	return s.checkCRDs(ctx, census)
}

// checkCRDs comes after the list of the anchors, since a CRD is marked as
// terminating before its instances go.
func (s *scanner) checkCRDs(ctx context.Context, census *preset.Census) error {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	for _, gk := range census.Kinds() {
		kind := s.catalog.Kind(gk)
		if kind.Builtin || kind.Aggregated {
			continue
		}
		crd, err := anchor.ReadCRD(ctx, s.Conn, &kube.CatalogCache{Conn: s.Conn}, kind, false)
		if err != nil {
			return err
		}
		if crd.Leaving {
			return fmt.Errorf("the CRD %s is being uninstalled, and takes living clusters' anchors along", kind.Plural())
		}
	}
	return nil
}
